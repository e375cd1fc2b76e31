"""What a file's name says about its format."""

from pathlib import Path
from typing import Literal, NamedTuple

Compression = Literal["gzip", "zstd"]

KINDS = {
    ".csv": "CSV",
    ".txt": "CSV",
    ".tsv": "TSV",
    ".tab": "TSV",
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".arrow": "Arrow",
    ".ipc": "Arrow",
    ".feather": "Arrow",
    ".ndjson": "NDJSON",
    ".jsonl": "NDJSON",
    ".xlsx": "Excel",
}
_COMPRESSIONS: dict[str, Compression] = {".gz": "gzip", ".zst": "zstd"}


class Format(NamedTuple):
    kind: str
    compression: Compression | None = None


def format_of(path: Path) -> Format | None:
    """None if the name ends in nothing that is known."""
    compression = _COMPRESSIONS.get(path.suffix.lower())
    kind = KINDS.get((Path(path.stem) if compression else path).suffix.lower())
    if kind is None or (compression and kind not in ("CSV", "TSV", "NDJSON")):
        return None
    return Format(kind, compression)


def known_endings(*, writing: bool = False) -> str:
    endings = ", ".join(end for end, kind in KINDS.items() if not (writing and kind == "Excel"))
    return f"{endings} (text formats may add .gz or .zst)"
