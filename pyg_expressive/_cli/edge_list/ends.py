"""Finds the two columns that hold the ends of the edges."""

import itertools
import re
from collections.abc import Sequence

from pyg_expressive._cli.edge_list.header import COLUMN_WORDS, named_ends, pair_stem, plain
from pyg_expressive._cli.edge_list.table import Row, column
from pyg_expressive._cli.edge_list.values import NUMBER, NUMBER_LIKE, read_column

ROW_NUMBER = re.compile(r"(unnamed\d+)?")
IDENTIFIER = re.compile(r"(e|edge|link|row|su)?(id|index|idx|no|nr|num|number|key)|edge|row|x")
EDGE_NAME = re.compile(r"e(dge)?\d*")
ATTRIBUTE = re.compile(
    r"(edge)?(weight|value|score|count|cost|length|distance|rating|type|kind|label|relation"
    r"|interaction|predicate|time|timestamp|date|year|layer|graph|graphid|w|t)"
)


def column_names(header: Row | None, rows: list[Row], delimiter: str) -> list[str]:
    """The header's names, with an empty one for row names that R's ``write.table`` leaves out."""
    if header is None:
        return []
    if all(row.width == header.width + 1 for row in rows) and (
        (header.text[0] == rows[0].text[0] == '"' and len(set(column(rows, 0))) == len(rows))
        or (_rises(column(rows, 0)) and len(header.fields) > 2 and delimiter != ",")
    ):
        return ["", *header.fields]
    return header.fields


def chosen_ends(columns: Sequence[str], names: list[str], width: int) -> tuple[int, int]:
    """The columns that the user gave by name, or by number from 1."""
    ends = []
    for wanted in columns:
        if wanted.isdecimal():
            found = [int(wanted) - 1] if 1 <= int(wanted) <= width else []
        else:
            found = [i for i, name in enumerate(names) if name == wanted]
            found = found or [i for i, name in enumerate(names) if name.lower() == wanted.lower()]
        if len(found) != 1:
            known = f"; the first row has {', '.join(map(repr, names[:10]))}" if names else ""
            raise ValueError(
                f"--columns: {len(found) or 'no'} columns are {wanted!r}. Numbers run from 1 to "
                f"{width}{known}"
            )
        ends += found
    if len(set(ends)) != 2 or len(ends) != 2:
        raise ValueError("--columns takes two different columns, as in 'from,to' or '2,3'")
    return ends[0], ends[1]


def find_ends(names: list[str], rows: list[Row], notes: list[str]) -> tuple[int, int]:
    width = max(len(row.fields) for row in rows)
    used = [i for i in range(width) if any(row.field(i) for row in rows)]
    ends = named_ends(names)
    if ends and width <= len(names):
        return ends
    _refuse_a_matrix(names, rows)
    if names:
        used = _without_identifiers([*names, *["weight"] * width], used)
    if ends and ends != tuple(used[:2]):
        return ends
    if len(used) < 2:
        # The rows are refused one by one, with their line.
        return (used[0], used[0] + 1) if used and names else (0, 1)
    if len(used) > 2 and not _says_ends_first([plain(names[i]) for i in used if i < len(names)]):
        _check_third_column(rows, used[:3], len(names) == 2, notes)
    return used[0], used[1]


def _says_ends_first(names: list[str]) -> bool:
    return len(names) > 2 and bool(
        ATTRIBUTE.fullmatch(names[2])
        or pair_stem(*names[:2]) is not None
        or (all(map(COLUMN_WORDS.fullmatch, names[:2])) and not COLUMN_WORDS.fullmatch(names[2]))
    )


def _without_identifiers(names: list[str], used: list[int]) -> list[int]:
    """Passes over columns at the left that number the rows."""
    used = list(itertools.dropwhile(lambda i: ROW_NUMBER.fullmatch(plain(names[i])), used))
    if len(used) < 3 or pair_stem(names[used[0]], names[used[1]]) is not None:
        return used
    first, second, third = (plain(names[i]) for i in used[:3])
    if IDENTIFIER.fullmatch(first) and pair_stem(second, third) is not None:
        return used[1:]
    is_no_end = IDENTIFIER.fullmatch(first) or any(map(ATTRIBUTE.fullmatch, (first, second)))
    if is_no_end and not all(ATTRIBUTE.fullmatch(plain(names[i])) for i in used[2:]):
        listed = ", ".join(repr(names[i]) for i in used[:8])
        raise ValueError(f"the header does not say which of {listed} are the ends; pass --columns")
    return used


def _refuse_a_matrix(names: list[str], rows: list[Row]) -> None:
    if len(rows) > max(len(row.fields) for row in rows):
        return
    labelled = len(names) > 3 and names[1:] == column(rows, 0)
    cells = [read_column(row.fields[labelled:]) for row in rows]
    is_square = len(rows) > 2 and all(len(row) == len(rows) for row in cells)
    is_symmetric = is_square and cells == [list(values) for values in zip(*cells, strict=True)]
    if (
        (labelled and not any(isinstance(value, str) and value for row in cells for value in row))
        or (is_square and all(value in (0, 1) for row in cells for value in row))
        or (is_symmetric and not any(row[i] for i, row in enumerate(cells)))
    ):
        raise ValueError(
            "this looks like a matrix. Adjacency matrices and lists are not read; if it is an edge "
            "list, pass --columns"
        )
    if (
        len(cells) == 2
        and len(cells[0]) > 2
        and set(cells[0]) == set(cells[1])
        and (all(map(str.__ne__, rows[0].fields[2:], rows[1].fields[2:])))
    ):
        raise ValueError(
            "this looks like an edge_index, with an edge to a column; write an edge to a line, or "
            "pass --columns"
        )


def _check_third_column(rows: list[Row], used: list[int], strict: bool, notes: list[str]) -> None:
    """Refuses to take the third column as a value if it may as well hold an end."""
    first, second, third = (column(rows, i) for i in used)
    is_number = [all(map(NUMBER_LIKE.fullmatch, values)) for values in (first, second, third)]
    if not all(third) or (is_number[2] and not (any(is_number[:2]) and _are_whole(third))):
        return
    a, b, c = (i + 1 for i in used)
    if (odd := _odd_column(first, second, third)) is not None:
        raise _two_readings(rows[0], f"{a},{b}", f"{a if odd else b},{c}")
    linked = not set(first).isdisjoint(second)
    follows = not set(second).isdisjoint(third)
    if is_number == [True, True, False]:
        return
    if all(is_number):
        rival, numbered = f"{b},{c}", len(rows) > 1 and _rises(first)
        if not (numbered or (follows and not linked)):
            return
        # networkx writes a weighted path like this, and tables are seldom saved with spaces.
        is_plain = rows[0].text.split() == rows[0].fields and "\t" not in rows[0].text
        # It writes a whole weight as 2.0, beside nodes that it writes as 2.
        is_weight = is_plain and "." not in "".join(second) and all("." in w for w in third)
        counts_rows = not (linked or is_weight) and len(rows) > 3 and _counts(first)
        likely = numbered and (
            strict
            or (rows[0].text[0] == '"' and rows[0].text[-1] != '"')
            or not _are_simple(first, second)
            or (counts_rows and _are_simple(second, third))
            or (follows and not is_plain and _are_simple(second, third))
        )
    elif is_number[1]:
        rival, likely = f"{b},{c}", follows and _are_simple(second, third)
        if not follows:
            return
    else:
        rival = f"{b},{c}" if follows or (is_number[0] and not is_number[2]) else f"{a},{c}"
        repeats = len(set(third)) < len(set(second))
        shared = follows or not set(first).isdisjoint(third)
        if not (likely := shared or not (linked or repeats)):
            return
    if likely:
        raise _two_readings(rows[0], f"{a},{b}", rival)
    notes.append(f"if column {a} is no node but numbers the rows, pass --columns {rival}")


def _odd_column(first: list[str], second: list[str], third: list[str]) -> int | None:
    """Which of the first two columns is unlike a pair that the other forms with the third."""
    kinds = [_kind(fields) for fields in (first, second, third)]
    if kinds[0] == kinds[2] != kinds[1] and kinds[1] != "text":
        return 1
    if kinds[1] == kinds[2] and (
        kinds[:2] == ["real", "whole"]
        or (kinds[1] == "text" and len(first) > 1 and _counts(first))
        or (_name_edges(first) and not any(EDGE_NAME.fullmatch(plain(name)) for name in second))
    ):
        return 0
    return None


def _kind(fields: list[str]) -> str:
    if not all(map(NUMBER.fullmatch, fields)):
        return "text"
    return "whole" if _are_whole(fields) else "real"


def _name_edges(fields: list[str]) -> bool:
    """As ``e1``, ``e2`` do, or the ``e`` that starts each line in DIMACS."""
    is_named = len(fields) > 1 and all(EDGE_NAME.fullmatch(plain(field)) for field in fields)
    return is_named and (set(fields) == {"e"} or len(set(fields)) == len(fields))


def _counts(fields: list[str]) -> bool:
    return any(fields == [str(i + start) for i in range(len(fields))] for start in (0, 1))


def _two_readings(row: Row, ends: str, rival: str) -> ValueError:
    return ValueError(
        f"line {row.number}: in {row.text[:40]!r} the ends may be columns {ends} or {rival}; "
        f"say which with --columns, and pass --directed if the order matters"
    )


def _are_whole(fields: list[str]) -> bool:
    return all(NUMBER.fullmatch(field) and float(field) % 1 == 0 for field in fields)


def _rises(fields: list[str]) -> bool:
    return _are_whole(fields) and all(a < b for a, b in itertools.pairwise(map(float, fields)))


def _are_simple(sources: list[str], targets: list[str]) -> bool:
    """Whether these ends give no loop and no arc twice."""
    return len({arc for arc in zip(sources, targets, strict=True) if arc[0] != arc[1]}) == len(
        sources
    )
