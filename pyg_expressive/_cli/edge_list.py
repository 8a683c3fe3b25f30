"""Reads an edge list as people, spreadsheets and networkx write it."""

import ast
import csv
import re
import unicodedata
from decimal import Decimal
from pathlib import Path
from typing import Any

import networkx as nx

from pyg_expressive._text import data_lines

Row = tuple[int, list[str]]

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
SOURCE = re.compile(r"source|src|from|(node|vertex|id)[ _]?[1a]", re.IGNORECASE)
TARGET = re.compile(r"target|dst|dest|destination|to|(node|vertex|id)[ _]?[2b]", re.IGNORECASE)
MAX_TITLE_ROWS = 5


def read_edge_list(path: Path, directed: bool) -> nx.Graph:
    """Two node names a line, then any attributes. An edge that is listed twice counts once."""
    rows = _split(path)
    columns, rows = _take_header(rows)
    if not rows:
        raise ValueError(f"{path}: holds no edge")
    graph = nx.DiGraph() if directed else nx.Graph()
    spellings: dict[object, str] = {}
    for number, fields in rows:
        try:
            _check_width(fields, rows[0], columns)
            for name in fields[:2]:
                _check_spelling(name, spellings)
            attributes = _attributes(fields[2:], columns)
            if graph.get_edge_data(*fields[:2], attributes) != attributes:
                raise ValueError(
                    "this edge was listed before with other values; if its direction matters, "
                    "pass --directed"
                )
        except ValueError as error:
            raise ValueError(f"{path}: line {number}: {error}") from None
        graph.add_edges_from([(*fields[:2], attributes)])
    return graph


def _split(path: Path) -> list[Row]:
    lines = data_lines(path, comments=("#", "%", "//"))
    # networkx ends each line with a dictionary, whose commas separate nothing.
    parts = [(number, re.split(r"\s+#", line)[0].partition("{")) for number, line in lines]
    delimiter = next((d for d in "\t;,|" if parts and d in parts[-1][1][0].strip()), " ")
    rows = []
    for number, (line, brace, rest) in parts:
        line = " ".join(line.split()) if delimiter == " " else line
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(
                f"{path}: line {number}: {error}; pass --format if this is not an edge list"
            ) from None
        fields = [cell.strip() for cell in cells]
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            rows.append((number, [*fields, brace + rest] if brace else fields))
    return rows


def _take_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """Returns the names of the attribute columns, if given, and the rows below them."""
    for position, (_, header) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        ends = [
            i for end in (SOURCE, TARGET) for i, name in enumerate(header) if end.fullmatch(name)
        ]
        is_header = any(map(SOURCE.fullmatch, header)) and any(map(TARGET.fullmatch, header))
        if (
            is_header
            and len(ends) == 2
            and all(len(row) < len(header) for _, row in rows[:position])
        ):
            body = [(n, row + [""] * (len(header) - len(row))) for n, row in rows[position + 1 :]]
            body = [(n, _ends_first(row, ends)) for n, row in body]
            return _ends_first(header, ends)[2:], body
    # Words above nothing but numbers are a header too, whatever they say.
    numeric = [[bool(NUMBER.fullmatch(name)) for name in fields[:2]] for _, fields in rows]
    if len(rows) > 1 and not any(numeric[0]) and all(map(all, numeric[1:])):
        return rows[0][1][2:] if len(rows[0][1]) == len(rows[1][1]) else [], rows[1:]
    return [], rows


def _ends_first(fields: list[str], ends: list[int]) -> list[str]:
    return [fields[i] for i in ends] + [field for i, field in enumerate(fields) if i not in ends]


def _check_width(fields: list[str], first: Row, columns: list[str]) -> None:
    if len(fields) < 2 or not all(fields[:2]):
        raise ValueError(
            f"expected two node names, got {' '.join(fields)[:40]!r}. Start a title with '#', use "
            f"GraphML for isolated nodes, or pass --format if this is not an edge list"
        )
    if len(fields) != len(first[1]):
        raise ValueError(
            f"has {len(fields)} fields, but line {first[0]} has {len(first[1])}. Start a title "
            f"with '#', and put quotes around names with spaces"
        )
    if len(fields) > 2 + max(len(columns), 1):
        raise ValueError(
            f"has {len(fields)} fields; name the columns in a header such as "
            f"'source,target,weight,kind'. Adjacency matrices and lists are not read"
        )


def _check_spelling(name: str, spellings: dict[object, str]) -> None:
    folded = unicodedata.normalize("NFKC", name).casefold()
    earlier = spellings.setdefault(Decimal(name) if NUMBER.fullmatch(name) else folded, name)
    if earlier != name:
        raise ValueError(
            f"{name!r} and {earlier!r} may or may not be one node; spell them alike, or rename one"
        )


def _attributes(fields: list[str], columns: list[str]) -> dict[str, Any]:
    if fields and fields[0].startswith("{"):
        try:
            return dict(ast.literal_eval(fields[0]).items())
        except (ValueError, SyntaxError, TypeError, AttributeError):
            raise ValueError(f"{fields[0][:40]!r} is not a dictionary of plain values") from None
    values = [float(field) if NUMBER.fullmatch(field) else field for field in fields]
    named = zip(columns or ["weight"], values, strict=False)
    return {name: value for name, value in named if value != ""}
