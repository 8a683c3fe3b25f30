"""Builds the graph, and refuses rows that are no edges."""

import contextlib
import decimal
import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import networkx as nx

from pyg_expressive._cli.edge_list.ends import ROW_NUMBER, chosen_ends, column_names, find_ends
from pyg_expressive._cli.edge_list.header import COLUMN_WORDS, pair_stem, plain, take_header
from pyg_expressive._cli.edge_list.table import Row, Table, column, split_table
from pyg_expressive._cli.edge_list.values import (
    MISSING,
    NUMBER,
    POINT_AND_GROUPS,
    read_column,
    read_dictionary,
)
from pyg_expressive._text import numbered_lines

OTHER_FORMATS = {
    r"%%?\s*MatrixMarket": "a Matrix Market file, which is not read",
    r"\*(vertices|network)\b": "a Pajek file, which is not read",
    r"(strict\s+)?(di)?graph\b[^,;]*\{$": "a DOT file, which is not read",
    r"nodedef>": "a GDF file, which is not read",
    r"<\?xml|<graphml": "XML; pass --format graphml if it is GraphML",
    r"graph\s*\[|graph$": "GML; pass --format gml",
}
TOTALS = ("total", "totals", "grandtotal", "sum", "count")
KONECT = re.compile(r"%\s*(sym|asym|bip)\s+\w+")
# What is left of another notation, if all first or all second names look like it.
NOTATIONS = {
    r"[(\[{<][^)\]}>]*|'[^']*": "the brackets or single quotes around the edges",
    r".*\w\s*(->|--|→|=>)\s*\w.*": "the arrows",
    r"[\d.]+:?(\s+[\d.]+)+": "all but one kind of delimiter",
    r".*[:,;]": "all but one kind of delimiter",
}


def read_edge_list(
    path: str | os.PathLike,
    directed: bool = False,
    *,
    columns: Sequence[str] | None = None,
    header: bool | None = None,
) -> nx.Graph:
    """Two node names a line, and any attributes. An edge that is listed twice counts once.

    The graph's attributes say how the file was read: ``columns`` (the ends' numbers, from 1),
    ``column_names`` (theirs in the header, or ``None``) and ``notes``.

    Args:
        path: A UTF-8 text file, which may be packed as ``.gz``.
        directed: Whether each line is an arc from its first end to its second.
        columns: The ends' names in the header, or their numbers from 1.
        header: Whether the first row is a header. By default this follows from the rows.
    """
    lines = numbered_lines(path)
    try:
        for pattern, kind in OTHER_FORMATS.items():
            if lines and re.match(pattern, lines[0][1].strip(), re.IGNORECASE):
                raise ValueError(f"this is {kind}")
        return _read(split_table(lines), directed, columns, header)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read(
    table: Table, directed: bool, columns: Sequence[str] | None, has_header: bool | None
) -> nx.Graph:
    notes: list[str] = []
    header, rows = take_header(table, columns, has_header, notes) if table.rows else (None, [])
    if not rows:
        raise ValueError("holds no edge")
    konect = KONECT.match(table.comments[0][1]) if table.comments else None
    names = column_names(header, rows, table.delimiter)
    width = _check_widths(rows, names, any_width=bool(columns or konect))
    if columns:
        ends = chosen_ends(columns, names, width)
    else:
        ends = (0, 1) if konect and not names else find_ends(names, rows, notes)
    sources, targets = _node_names(rows, ends, notes)
    _check_comments(table, header, width, {*sources, *targets}, notes)
    if konect and konect[1] == "bip":
        notes.append("its first line says 'bip', so the two columns name different nodes")
        sources, targets = [f"left {u}" for u in sources], [f"right {v}" for v in targets]

    graph = nx.DiGraph() if directed else nx.Graph()
    records = _attributes(rows, names, ends, width)
    for row, source, target, record in zip(rows, sources, targets, records, strict=True):
        if graph.get_edge_data(source, target, record) != record:
            raise ValueError(
                f"line {row.number}: this edge was listed before with other values; if its "
                f"direction matters, pass --directed, and for parallel edges use GraphML"
            )
        graph.add_edges_from([(source, target, record)])
    if repeats := len(rows) - len(set(zip(sources, targets, strict=True))):
        notes.append(f"{repeats:,} line(s) repeat an edge, which counts once")
    graph.graph.update(
        columns=[end + 1 for end in ends],
        column_names=[names[end] for end in ends] if max(ends) < len(names) else None,
        notes=notes + _contradictions(table, graph),
    )
    return graph


def _check_widths(rows: list[Row], names: list[str], any_width: bool) -> int:
    """Returns the number of columns."""
    first = rows[0]
    for row in rows:
        if len(row.fields) < 2:
            raise _no_edge(row)
        sizes = [max(len(other.fields), len(names)) for other in (row, first)]
        if sizes[0] > max(first.width, sizes[1]) or sizes[1] > max(row.width, sizes[0]):
            raise ValueError(
                f"line {row.number}: has {sizes[0]} fields, but line {first.number} has "
                f"{sizes[1]}. Start a title with '# ', and put quotes around names with spaces"
            )
    widest = max(rows, key=lambda row: len(row.fields))
    width = max(len(widest.fields), len(names))
    blank = next(i for i in range(width) if any(row.field(i) for row in rows))
    limit = max(len(names), blank + (2 if widest.dictionary else 3))
    if width > limit and not any_width:
        raise ValueError(
            f"line {widest.number}: has {width} fields; name the columns in a header such as "
            f"'source,target,weight,kind', or the ends with --columns. Put quotes around a number "
            f"with a comma. Adjacency matrices and lists are not read"
        )
    return width


def _no_edge(row: Row) -> ValueError:
    return ValueError(
        f"line {row.number}: expected two node names, got {row.text[:40]!r}. Start a title with "
        f"'# ', use GraphML for isolated nodes, or pass --format if this is not an edge list"
    )


def _node_names(
    rows: list[Row], ends: tuple[int, int], notes: list[str]
) -> tuple[list[str], list[str]]:
    sources, targets = (column(rows, end) for end in ends)
    _check_notation(rows[0], sources, targets)
    spellings: dict[object, str] = {}
    first_seen: dict[str, Row] = {}
    for row, *pair in zip(rows, sources, targets, strict=True):
        if not all(pair) or all(re.fullmatch(r":?[-=–—]+:?", name) for name in pair):
            raise _no_edge(row)
        for name in pair:
            if name not in first_seen:
                first_seen[name] = row
                if (earlier := spellings.setdefault(_meaning(name), name)) != name:
                    raise ValueError(
                        f"line {row.number}: {name!r} and {earlier!r} may or may not be one node; "
                        f"spell them alike, or rename one"
                    )
    words = [name for name in first_seen if not NUMBER.fullmatch(name)]
    for name in filter(MISSING.__contains__, words):
        doubt = f"line {first_seen[name].number}: {name!r} may stand for a missing end"
        if MISSING.issuperset(words):
            raise ValueError(f"{doubt}; remove the row, or rename the node")
        notes.append(f"{doubt}, but was read as a node")
    last = sources[-1]
    if plain(last) in TOTALS and first_seen[last] is rows[-1] and NUMBER.fullmatch(targets[-1]):
        raise ValueError(
            f"line {rows[-1].number}: {last!r} may stand for a sum; remove the row, or move it up"
        )
    return sources, targets


def _check_notation(first: Row, sources: list[str], targets: list[str]) -> None:
    if '"' in first.text:
        return
    found = [
        what
        for pattern, what in NOTATIONS.items()
        for names, others in [(sources, targets), (targets, sources)]
        # A list that was pasted from code has no comma after its last line.
        if all(re.fullmatch(pattern, name) for name in names[: max(len(names) - 1, 2)])
        and ("delimiter" not in what or not any(re.fullmatch(pattern, name) for name in others))
    ]
    # As in 'a,b,red;bold', which the semicolon would cut into 'a,b,red' and 'bold'.
    mixed = re.compile(r"\S[,;|]\S")
    if all(map(mixed.search, sources)) and not any(map(mixed.search, targets)):
        found.append("all but one kind of delimiter")
    if found:
        raise ValueError(
            f"line {first.number}: {first.text[:40]!r} would join the nodes {sources[0][:20]!r} "
            f"and {targets[0][:20]!r}; remove {found[0]}, or put double quotes around the names"
        )


def _meaning(name: str) -> object:
    """Is equal for names that a spreadsheet or a careless hand may have made of one."""
    digits = name.replace(",", "") if POINT_AND_GROUPS.fullmatch(name) else name
    if NUMBER.fullmatch(digits):
        # A hash such as 12e45678901234567890123456789012 is too large to be a number.
        with contextlib.suppress(decimal.InvalidOperation):
            return decimal.Decimal(digits)
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _check_comments(
    table: Table, header: Row | None, width: int, nodes: set[str], notes: list[str]
) -> None:
    """A line such as ``#python,java`` may be an edge."""
    numeric = all(map(NUMBER.fullmatch, nodes))
    delimiter = None if table.delimiter == " " else table.delimiter
    for number, text in table.comments:
        first, *others = (field.strip() for field in text.split(delimiter))
        if not others or not re.match(r"(#|%|//)[^\s#%]", first):
            continue
        if len(others) + 1 != width or (header and number <= header.number):
            continue
        is_title = all(COLUMN_WORDS.fullmatch(plain(name)) for name in (first, others[0]))
        if number < table.rows[0].number and (
            is_title or pair_stem(first, others[0]) or (numeric and others[0] not in nodes)
        ):
            continue
        is_tagged = any(name.startswith(first[0]) for name in (*nodes, others[0]))
        if is_tagged or (delimiter and not (numeric and NUMBER.fullmatch(first.lstrip("#%/")))):
            raise ValueError(
                f"line {number}: {text[:40]!r} may be a comment or an edge; put a space after the "
                f"{first[0]!r} of a comment, or double quotes around a name"
            )
        if others[0] in nodes:
            notes.append(f"line {number} was read as a comment; a name such as this needs quotes")


def _attributes(
    rows: list[Row], names: list[str], ends: tuple[int, int], width: int
) -> list[dict[str, Any]]:
    records = []
    for row in rows:
        try:
            records.append(read_dictionary(row.dictionary) if row.dictionary else {})
        except ValueError as error:
            raise ValueError(f"line {row.number}: {error}") from None
    others = [i for i in range(width) if i not in ends and any(column(rows, i))]
    unnamed = [i for i in others if i >= len(names) and i > max(ends)]
    for i in others:
        if i < min(ends) and (i >= len(names) or ROW_NUMBER.fullmatch(plain(names[i]))):
            continue  # Row numbers would make an edge differ from its repetition.
        name = names[i] if i < len(names) else ""
        if names.count(name) != 1 or not name:
            name = "weight" if i in unnamed[:1] and "weight" not in names else f"column {i + 1}"
        for record, value in zip(records, read_column(column(rows, i)), strict=True):
            if value != "":
                record[name] = value
    return records


def _contradictions(table: Table, graph: nx.Graph) -> list[str]:
    """Notes on what SNAP's and KONECT's comments, or Gephi's column, say otherwise."""
    said = "\n".join(text for _, text in table.comments[:10]).lower()
    kinds = {str(kind).lower() for _, _, kind in graph.edges(data="Type")}
    is_directed = "directed" in kinds or re.search(r"^(# *directed\b|% *asym\b)", said, re.M)
    is_undirected = "undirected" in kinds or re.search(r"^(# *undirected\b|% *sym\b)", said, re.M)
    notes = []
    if is_directed and not graph.is_directed():
        notes.append("it says that it is directed, but was read as undirected; pass --directed")
    if is_undirected and graph.is_directed():
        notes.append("it says that it is undirected, but was read as directed")
    if (count := re.search(r"\bnodes: *(\d{1,18})\b", said)) and int(count[1]) != len(graph):
        notes.append(f"it says that it has {count[1]} nodes, but its edges name {len(graph)}")
    return notes
