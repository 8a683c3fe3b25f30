"""Cuts the lines of an edge list into fields."""

import csv
import re
from typing import NamedTuple

from pyg_expressive._cli.edge_list.values import NUMBER, NUMBER_LIKE

DELIMITERS = "\t;,|"
COMMENT_MARKS = ("#", "%", "//")
QUOTED = re.compile(r'"[^"]*"')
DICTIONARY = re.compile(r"(?<=[\s;,|])\{\s*(\}|['\"]|\d+:)")
HASH = re.compile(r"\s#")


class Row(NamedTuple):
    number: int
    text: str
    #: Without the empty ones at the end, which ``width`` still counts.
    fields: list[str]
    width: int
    #: The attributes with which networkx ends a line, if any.
    dictionary: str

    def field(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


class Table(NamedTuple):
    rows: list[Row]
    comments: list[tuple[int, str]]
    delimiter: str


def split_table(lines: list[tuple[int, str]]) -> Table:
    comments = [(n, line.strip()) for n, line in lines if line.lstrip().startswith(COMMENT_MARKS)]
    lines = [(n, line) for n, line in lines if not line.lstrip().startswith(COMMENT_MARKS)]
    if lines and re.fullmatch(r'"?sep=."?', lines[0][1]):  # A hint for Excel.
        del lines[0]
    delimiter = _delimiter([_bare(line) for _, line in lines])
    rows = [split_row(number, line, delimiter) for number, line in lines]
    return Table([row for row in rows if row.fields], comments, delimiter)


def split_row(number: int, text: str, delimiter: str) -> Row:
    line, dictionary = text, ""
    if start := DICTIONARY.search(_masked(line)):
        line, dictionary = line[: start.start()], line[start.start() :].strip()
    line = line[: _comment_start(number, _masked(line), delimiter)]
    line = " ".join(line.split()) if delimiter == " " else line
    try:
        cells = next(csv.reader([line + "\n"], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(
            f"line {number}: {error}; pass --format if this is not an edge list"
        ) from None
    if cells and cells[-1].endswith("\n"):
        raise ValueError(f"line {number}: a quote is not closed; a field cannot span lines")
    fields = [cell.strip() for cell in cells]
    while fields and not fields[-1]:
        fields.pop()
    return Row(number, text.strip(), fields, len(cells), dictionary)


def column(rows: list[Row], index: int) -> list[str]:
    return [row.field(index) for row in rows]


def _masked(line: str) -> str:
    """Hides what stands in quotes, and keeps the positions."""
    return QUOTED.sub(lambda match: '"' * len(match[0]), line)


def _bare(line: str) -> str:
    """The part of a line in which a delimiter counts."""
    return re.split(r"(?<![;,|])[ ]#(?!\d)|\t# ", DICTIONARY.split(_masked(line))[0])[0].strip()


def _delimiter(lines: list[str]) -> str:
    # The last line is no title.
    candidates = [delimiter for delimiter in DELIMITERS if lines and delimiter in lines[-1]]
    best = max(candidates, key=lambda d: sum(d in line for line in lines), default=" ")
    if best == "," and all(_ends_in_a_weight(line.split()) for line in lines if "," in line):
        return " "
    return best


def _ends_in_a_weight(words: list[str]) -> bool:
    """Whether the commas are those of a number, as in ``a b 0,5``."""
    return (
        len(words) == 3 and "," not in words[0] + words[1] and bool(NUMBER_LIKE.fullmatch(words[2]))
    )


def _comment_start(number: int, line: str, delimiter: str) -> int | None:
    """Where spaces may stand in names, ``Room #1`` is a name and ``b # first`` is not."""
    for mark in HASH.finditer(line):
        before, after = line[: mark.start() + 1], line[mark.end() :]
        name = before.rpartition(delimiter)[2].strip()
        if delimiter == " " or NUMBER.fullmatch(name) or name.endswith('"'):
            return mark.start()
        if re.match(r"\s*$|[\s#]+[^\s\d]", after):
            return mark.start()
        if name and not after[0].isdigit() and delimiter not in after:
            raise ValueError(
                f"line {number}: {'#' + after[:20]!r} may be a comment or part of a name; put "
                f"quotes around the name, or start the comment with '# ' and a word"
            )
    return None
