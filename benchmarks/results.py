"""A run as Markdown tables, and as a chart. Every ratio is a peer's time over fastclean's."""

from matplotlib.figure import Figure

_NOT_PEERS = ("fastclean", "copy")


def _ratios(result):
    ours = result["tools"]["fastclean"]["seconds"]
    return {tool: found["seconds"] / ours for tool, found in result["tools"].items()}


def _fastest_peer(result):
    ratios = {tool: ratio for tool, ratio in _ratios(result).items() if tool not in _NOT_PEERS}
    return min(ratios.items(), key=lambda item: item[1], default=("", None))


def _beside(ratio, target):
    if ratio is None or target is None:
        return "" if ratio is None else f"{ratio:.3g}×"
    return f"{ratio:.3g}× ({target:.3g}×{'' if ratio >= target else ', missed'})"


def _time(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _print_table(header, rows):
    rows = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    print()
    for row in rows:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")


def show(results, earlier=None):
    detail = []
    for name, result in results.items():
        for tool, found in result["tools"].items():
            seconds, peak, most = found["seconds"], found["peak_bytes"], result["targets"][2]
            over = ", over the limit" if tool == "fastclean" and most and peak > most else ""
            detail.append([
                name, tool, _time(seconds), f"{result['rows'] / seconds / 1e6:.3g}M",
                f"{result['bytes'] / seconds / 1e6:,.0f}", f"{peak / 1e6:,.0f}{over}",
                f"{_ratios(result)[tool]:.3g}×",
            ])  # fmt: skip
    _print_table(["Case", "Tool", "Time", "Rows/s", "MB/s", "Peak MB", "Ratio"], detail)
    summary = []
    for name, result in results.items():
        peer, ratio = _fastest_peer(result)
        target, pandas_target, _ = result["targets"]
        summary.append([
            name, f"{result['rows']:,}", _time(result["tools"]["fastclean"]["seconds"]), peer,
            _beside(ratio, target), _beside(_ratios(result).get("pandas"), pandas_target),
        ])  # fmt: skip
        if earlier is not None:
            before = earlier.get(name)
            was = (
                before
                and f"{_time(before['tools']['fastclean']['seconds'])}, {before['rows']:,} rows"
            )
            summary[-1] += [was or "", _beside(_fastest_peer(before)[1], None) if before else ""]
    header = [
        "Case",
        "Rows",
        "fastclean",
        "Fastest peer",
        "Against it (target)",
        "Against pandas (target)",
    ]
    _print_table(header + ([] if earlier is None else ["Earlier", "Earlier ratio"]), summary)


def draw(results, path):
    figure = Figure(figsize=(9, 1.4 + 0.32 * len(results)), layout="constrained")
    axes = figure.subplots()
    points = {}
    for row, result in enumerate(results.values()):
        for tool, ratio in _ratios(result).items():
            if tool != "fastclean":
                points.setdefault(tool, []).append((ratio, row))
    for index, (tool, found) in enumerate(points.items()):
        axes.scatter(*zip(*found), label=tool, marker="osD^vP*X"[index % 8], zorder=3)
    axes.axvline(1, color="black", label="fastclean")
    axes.set(
        xscale="log", xlabel="Time, as a multiple of fastclean's", ylim=(len(results) - 0.5, -0.5)
    )
    axes.set_yticks(range(len(results)), list(results), parse_math=False)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=120)
