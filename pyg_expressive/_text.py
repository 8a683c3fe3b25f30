"""Reads the lines of a text file that hold data, and lays out tables."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path


def data_lines(
    path: str | os.PathLike, comments: tuple[str, ...] = ("#",)
) -> list[tuple[int, str]]:
    """Returns each stripped line with its number, leaving out blank lines and comments."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: not UTF-8 text ({error.reason}); save it as UTF-8") from None
    lines = enumerate((line.strip() for line in text.split("\n")), start=1)
    return [(number, line) for number, line in lines if line and not line.startswith(comments)]


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligns the first column to the left and the others to the right."""
    cells = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()
        for first, *others in cells
    )
