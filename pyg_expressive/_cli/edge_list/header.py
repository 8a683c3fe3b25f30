"""Finds the row that names the columns."""

import re
from collections.abc import Sequence

from pyg_expressive._cli.edge_list.table import Row, Table, column, split_row
from pyg_expressive._cli.edge_list.values import MISSING, NUMBER, NUMBER_LIKE, WHOLE_NUMBER

MAX_TITLE_ROWS = 5
SOURCE, TARGET = "source|src|from", "target|dst|dest|destination|to"
ANY_NODE = "(node|vertex)?(id|name|label|idx|index)?"
# Names for the two ends, the surest first. They are matched without case and punctuation.
END_NAMES = [
    (SOURCE, TARGET),
    ("(node|vertex|id)[1a]", "(node|vertex|id)[2b]"),
    (f"{SOURCE}|(node|vertex|id)[1a]", f"{TARGET}|(node|vertex|id)[2b]"),
    (f"({SOURCE})(node|vertex)?id", f"({TARGET})(node|vertex)?id"),
    (f"{ANY_NODE}({SOURCE}|start){ANY_NODE}(?<!^start)", f"{ANY_NODE}({TARGET}|end){ANY_NODE}"),
    ("origin|sender|head|subject", "dest|destination|receiver|recipient|tail|object"),
]
PAIR_MARKS = {("1", "2"), ("0", "1"), ("a", "b"), ("x", "y"), ("u", "v"), ("i", "j")}
COLUMN_WORDS = re.compile(
    f"({SOURCE}|{TARGET}|node|vertex|name|id|user|item|person|friend|follower|followee|gene|protein"
    f"|author|paper|citing|cited|parent|child|left|right|start|end|first|second|ego|alter|actor"
    f"|employee|manager|regulator|tf|column|col)+\\d?"
)


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The columns whose names say that they are the two ends."""
    for patterns in END_NAMES:
        sources, targets = (
            [i for i, name in enumerate(names) if re.fullmatch(pattern, plain(name))]
            for pattern in patterns
        )
        if len(sources) == len(targets) == 1:
            return sources[0], targets[0]
    return None


def pair_stem(first: str, second: str) -> str | None:
    """What two names such as ``V1`` and ``V2``, or ``gene_a`` and ``gene_b``, have in common."""
    first, second = plain(first), plain(second)
    is_pair = first[:-1] == second[:-1] and (first[-1:], second[-1:]) in PAIR_MARKS
    return first[:-1] if is_pair else None


def take_header(
    table: Table, columns: Sequence[str] | None, header: bool | None, notes: list[str]
) -> tuple[Row | None, list[Row]]:
    """Returns the header, if there is one, and the rows of edges."""
    rows = table.rows
    wanted = {name.casefold() for name in columns or () if not name.isdecimal()}
    if header is False and not wanted:
        return None, rows
    for position, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        titles, body = rows[:position], rows[position + 1 :]
        if all(len(title.fields) < len(row.fields) for title in titles) and (
            wanted <= set(map(str.casefold, row.fields))
            if wanted
            else _names_ends(row, body, notes)
        ):
            # Files that were joined repeat their header.
            return row, [edge for edge in body if edge.fields != row.fields]
    if commented := _commented_header(table, wanted):
        return commented, rows
    start = next((i for i, row in enumerate(rows[: MAX_TITLE_ROWS + 1]) if row.fields[1:]), 0)
    first, body = rows[start], rows[start + 1 :]
    if header or wanted or _is_header(first, body, notes):
        return first, [edge for edge in body if _differs(edge, first)]
    return None, rows


def _differs(edge: Row, header: Row) -> bool:
    """Under pandas' header ``0,1``, the same row is an edge."""
    return edge.fields != header.fields or bool(NUMBER.fullmatch(edge.fields[-1]))


def _names_ends(row: Row, body: list[Row], notes: list[str]) -> bool:
    if row.dictionary or (ends := named_ends(row.fields)) is None:
        return False
    source, target = (row.fields[end] for end in ends)
    below = {edge.field(end) for edge in body if edge.fields != row.fields for end in ends}
    if stem := pair_stem(source, target):
        return not _continues(stem, below)
    if below.isdisjoint([source, target]):
        return True
    if is_header := bool(re.fullmatch(SOURCE, plain(source))):
        notes.append(
            f"line {row.number} was read as a header, though nodes have the same names; "
            f"--no-header reads it as an edge"
        )
    return is_header


def _continues(stem: str, names: set[str]) -> bool:
    """Whether there is a name such as ``v3``, which makes ``v1 v2`` an edge."""
    return any(re.fullmatch(rf"{re.escape(stem)}(\d+|.)", plain(name)) for name in names)


def _commented_header(table: Table, wanted: set[str]) -> Row | None:
    """The comment above the first row, as numpy and SNAP write it, where that changes anything."""
    first = table.rows[0]
    above = [(number, text) for number, text in table.comments if number < first.number]
    if not above or '"' in above[-1][1]:
        return None
    number, text = above[-1]
    row = split_row(number, text.lstrip("#%/ ").replace("#", ""), table.delimiter)
    if len(row.fields) != len(first.fields):
        return None
    if wanted:
        return row if wanted <= set(map(str.casefold, row.fields)) else None
    ends = named_ends(row.fields)
    return row if ends and (ends != (0, 1) or len(row.fields) > 3) else None


def _is_header(first: Row, body: list[Row], notes: list[str]) -> bool:
    """Decides on a first row that does not name the ends."""
    body = [row for row in body if _differs(row, first)]
    if not body or first.dictionary or len(first.fields) < 2:
        return False
    if not first.fields[0] and all(column(body, 0)):  # R and pandas do not name their row numbers.
        return True
    names = first.fields
    below = {field for row in body for field in row.fields[: max(len(names), 3)]}
    nodes = {field for row in body for field in row.fields[:2]}
    if all(map(NUMBER_LIKE.fullmatch, names)):
        return _is_numbered_header(first, body, nodes, notes)
    if any(map(NUMBER.fullmatch, names)) or not below.isdisjoint(filter(None, names[:2])):
        return False
    for index, name in enumerate(names):
        values = [value for value in column(body, index) if value and value not in MISSING]
        if name and name not in MISSING and values and all(map(NUMBER_LIKE.fullmatch, values)):
            return True
    stem = pair_stem(*names[-2:]) or pair_stem(*names[:2])
    if stem and (len(stem) > 1 or stem in "vx") and not _continues(stem, below):
        return True
    if _stands_out(names[:2], nodes):
        raise _undecided(first, "a header")
    notes.append(
        f"line {first.number} was read as an edge, though its names occur nowhere else; "
        f"--header reads it as a header"
    )
    return False


def _is_numbered_header(first: Row, body: list[Row], nodes: set[str], notes: list[str]) -> bool:
    if first.fields == ["0", "1", "2", "3"][: len(first.fields)]:  # Columns as pandas names them.
        if not any(map(NUMBER.fullmatch, nodes)):
            raise _undecided(first, "a header")
        if " " not in first.text and all(row.fields[:2] != ["0", "1"] for row in body):
            notes.append(
                f"line {first.number} was read as an edge; if it is pandas' names for the "
                f"columns, pass --header"
            )
    *sizes, num_edges = first.fields
    if num_edges == str(len(body)) and len(body) > 2 and all(map(WHOLE_NUMBER.fullmatch, nodes)):
        largest = max(map(float, nodes))
        counts = {f"{count:.0f}" for count in (len(nodes), largest, largest + 1)}
        if len(set(sizes)) == 1 and (sizes[0] in counts or _exceeds(sizes[0], largest)):
            raise _undecided(first, "the numbers of nodes and edges")
    return False


def _exceeds(count: str, largest: float) -> bool:
    """A count of nodes includes the isolated ones."""
    return count.isdecimal() and float(count) > largest


def _stands_out(names: list[str], nodes: set[str]) -> bool:
    """Whether two names are those of columns, or are spelled as no node is."""
    if any(map(str.isdigit, "".join(names))):
        return False
    if all(COLUMN_WORDS.fullmatch(plain(name)) for name in names):
        return True
    traits = [
        str.isupper,
        str.islower,
        lambda name: len(name) == 1,
        lambda name: name[-1:].isdigit(),
    ]
    return any(set(map(trait, nodes)).isdisjoint(map(trait, names)) for trait in traits)


def _undecided(row: Row, other: str) -> ValueError:
    return ValueError(
        f"line {row.number}: {row.text[:40]!r} may be an edge or {other}; pass --header to skip "
        f"it, or --no-header"
    )
