"""A run as Markdown tables, and as a chart. Every ratio is a peer's time over fastclean's."""

from functools import partial

from matplotlib.figure import Figure

from benchmarks.case import is_ours

_WAYS = ["DataFrame", "LazyFrame", "expression", "pandas", "file", "CLI"]


def _our_seconds(result):
    return next(iter(result["tools"].values()))["seconds"]


def _is_peer(tool):
    return not is_ours(tool) and tool != "copy"


def _ratios(result):
    return {
        tool: found["seconds"] / _our_seconds(result) for tool, found in result["tools"].items()
    }


def _fastest_peer(result):
    ratios = {tool: ratio for tool, ratio in _ratios(result).items() if _is_peer(tool)}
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
    _show_detail(results)
    if ways := {name: result for name, result in results.items() if result["feature"]}:
        _show_ways("Against pandas / Polars", ways, _against_peers)
        if earlier is not None:
            both = {name: result for name, result in ways.items() if name in earlier}
            _show_ways("Time for each row, over the earlier run's", both, partial(_growth, earlier))
            _show_ways("Peak MB, earlier and now", both, partial(_peaks, earlier))
    if rest := {name: result for name, result in results.items() if not result["feature"]}:
        _show_summary(rest, earlier)


def _show_ways(title, results, cell):
    table = {}
    for name, result in results.items():
        for tool in filter(is_ours, result["tools"]):
            way = tool.removeprefix("fastclean ")
            table.setdefault(result["feature"], {})[way] = cell(name, result, tool)
    rows = [[name, *(cells.get(way, "") for way in _WAYS)] for name, cells in table.items()]
    _print_table([title, *_WAYS], rows)


def _against_peers(_, result, tool):
    """In bold if it is slower than pandas, or takes twice as long on a small table."""
    seconds = {tool: found["seconds"] for tool, found in result["tools"].items()}
    pandas, polars = (seconds.get(peer, 0) / seconds[tool] for peer in ["pandas", "polars"])
    target = 1 if result["bytes"] > 10**6 else 1 / 2
    cell = f"**{pandas:.2f}**" if 0 < pandas < target else _short(pandas)
    return f"{cell} / {_short(polars)}" if polars and tool != "fastclean pandas" else cell


def _growth(earlier, name, result, tool):
    now, then = (run["tools"][tool]["seconds"] / run["rows"] for run in [result, earlier[name]])
    return _short(now / then)


def _peaks(earlier, name, result, tool):
    peaks = (run["tools"][tool]["peak_bytes"] / 1e6 for run in [earlier[name], result])
    return " / ".join(f"{peak:,.0f}" for peak in peaks)


def _short(ratio):
    return f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.{1 if ratio >= 1 else 2}f}" if ratio else ""


def _show_detail(results):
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


def _show_summary(results, earlier):
    summary = []
    for name, result in results.items():
        peer, ratio = _fastest_peer(result)
        target, pandas_target, _ = result["targets"]
        summary.append([
            name, f"{result['rows']:,}", _time(_our_seconds(result)), peer,
            _beside(ratio, target), _beside(_ratios(result).get("pandas"), pandas_target),
        ])  # fmt: skip
        if earlier is not None:
            before = earlier.get(name)
            was = before and f"{_time(_our_seconds(before))}, {before['rows']:,} rows"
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
            if not is_ours(tool):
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
