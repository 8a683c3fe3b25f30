"""``pyg-expressive compare``: which test, and which networks, tell two graphs apart?"""

import argparse
import json
from typing import Any

import networkx as nx

from pyg_expressive._cli.edge_list.values import NUMBER_LIKE
from pyg_expressive._cli.graph_files import read_graphs
from pyg_expressive._cli.ladder import DEFAULT_TESTS, Ladder, is_classical, listed, strongest
from pyg_expressive._cli.plot import check_plot, plot_pair
from pyg_expressive._text import printable
from pyg_expressive.separation._families import families
from pyg_expressive.wl import Coloring, WLTest


def run(args: argparse.Namespace) -> None:
    names, graphs = _load(args)
    # On simple undirected graphs 2-WL separates no more than 1-WL.
    simple = all(type(g) is nx.Graph and not nx.number_of_selfloops(g) for g in graphs)
    ladder = Ladder(args.tests, [*DEFAULT_TESTS, *([] if simple else ["2-WL"])])
    if args.plot:
        check_plot(args.plot, graphs)
    notes = _reading_notes(names, graphs, args) + _check_attributes(names, graphs, args)

    colorings, isomorphic = _climb(ladder, graphs, args)
    notes += ladder.notes
    separating = [test for test, coloring in colorings.items() if coloring.num_graph_classes == 2]
    failing = [test for test in colorings if test not in separating]
    verdict = _verdict(separating, failing, isomorphic, simple)
    shown = separating[0] if separating else failing[-1]
    descriptions = list(map(_describe, names, graphs))
    if args.json:
        report = {
            "graphs": descriptions,
            "separated_by": shown.name if separating else None,
            "families": families(shown, simple) if separating else [],
            "strongest_run": strongest(list(colorings))[-1].name,
            "tests": [{"test": test.name, "separates": test in separating} for test in colorings],
            "isomorphic": False if separating else isomorphic or None,
            "verdict": "\n".join(verdict),
            "notes": notes,
        }
        print(json.dumps(report, indent=2))
    else:
        print(*map(printable, [*map(_summary, descriptions), "", *verdict, *notes]), sep="\n")
    if args.plot:
        title = f"Stable {shown} colours: {'separated' if separating else 'not separated'}"
        plot_pair(args.plot, graphs, names, colorings[shown].node_class.tolist(), title)


def _climb(
    ladder: Ladder, graphs: list[nx.Graph], args: argparse.Namespace
) -> tuple[dict[WLTest, Coloring], bool]:
    """Runs each test whose answer does not follow. Also says if the graphs proved isomorphic."""
    options = {"node_attrs": args.node_attr, "edge_attrs": args.edge_attr}
    colorings: dict[WLTest, Coloring] = {}
    for test in ladder.tests:
        if any(c.num_graph_classes == 2 and test.refines(t) for t, c in colorings.items()):
            continue
        if (coloring := ladder.run(test, graphs, progress=args.progress, **options)) is None:
            break
        colorings[test] = coloring
        # If each node has a class of its own, the classes are an isomorphism.
        if coloring.num_graph_classes == 1 and coloring.num_node_classes == len(graphs[0]):
            return colorings, True
    return colorings, False


def _load(args: argparse.Namespace) -> tuple[list[str], list[nx.Graph]]:
    paths = [path for path in (args.first, args.second) if path is not None]
    columns = args.columns or [None]
    if len(columns) > len(paths):
        raise ValueError("give --columns once, or once for each file")
    graphs = []
    for path, ends in zip(paths, [columns[0], columns[-1]], strict=False):
        found = read_graphs(path, args.format, args.directed, columns=ends, header=args.header)
        if len(paths) == 1 and len(found) != 2:
            raise ValueError(
                f"{path}: holds {len(found)} graph(s); give one file with two, or two files"
            )
        if len(paths) == 2 and len(found) != 1:
            raise ValueError(f"{path}: holds {len(found)} graphs; each of two files must hold one")
        graphs += found
    if len(paths) == 1:
        return [f"{args.first} (first)", f"{args.first} (second)"], graphs
    return list(map(str, paths)), graphs


def _describe(name: str, graph: nx.Graph) -> dict[str, Any]:
    return {
        "name": name,
        "num_nodes": len(graph),
        "num_edges": graph.number_of_edges(),
        "directed": graph.is_directed(),
        **{key: graph.graph.get(key) for key in ("format", "columns", "column_names")},
    }


def _summary(graph: dict[str, Any]) -> str:
    unit = "arcs, directed" if graph["directed"] else "edges, undirected"
    line = f"{graph['name']}: {graph['num_nodes']:,} nodes, {graph['num_edges']:,} {unit}"
    if graph["columns"] is None:
        return line
    names = graph["column_names"] and listed(map(repr, graph["column_names"]), "and")
    return f"{line}; ends in columns {listed(graph['columns'], 'and')} ({names or 'no header'})"


def _reading_notes(names: list[str], graphs: list[nx.Graph], args: argparse.Namespace) -> list[str]:
    notes = [
        f"{name}: {note}."
        for name, graph in zip(names, graphs, strict=True)
        for note in graph.graph["notes"]
    ]
    if graphs[0].is_directed() != graphs[1].is_directed():
        notes.append("Only one graph is directed; each edge of the other counts as two arcs.")
    has_options = args.directed or args.columns or args.header is not None
    if has_options and all(graph.graph["format"] != "edgelist" for graph in graphs):
        notes.append("--directed, --columns and --header are for edge lists, and had no effect.")
    return notes


def _check_attributes(
    names: list[str], graphs: list[nx.Graph], args: argparse.Namespace
) -> list[str]:
    """Checks that the chosen attributes are everywhere, and returns notes on the unused ones."""
    notes = []
    for unit, chosen in [("node", args.node_attr), ("edge", args.edge_attr)]:
        present: set[str] = set()
        values: dict[str, list[tuple[str, Any]]] = {key: [] for key in chosen}
        for name, graph in zip(names, graphs, strict=True):
            for item, record in (graph.nodes if unit == "node" else graph.edges).items():
                for key in values:
                    if key not in record:
                        raise ValueError(f"{name}: {unit} {item!r:.60} has no attribute {key!r}")
                    values[key].append((name, record[key]))
                present.update(record)
        for key in values:
            _check_numbers(key, values[key])
        if unused := sorted(map(repr, present.difference(chosen))):
            notes.append(f"Not compared, unless given to --{unit}-attr: {', '.join(unused)}.")
    return notes


def _check_numbers(key: str, values: list[tuple[str, Any]]) -> None:
    """Text such as ``1,200`` would silently differ from the number that it means."""
    if any(isinstance(value, int | float) for _, value in values):
        for name, value in values:
            if isinstance(value, str) and NUMBER_LIKE.fullmatch(value):
                raise ValueError(
                    f"{name}: the {key!r} {value[:40]!r} is text, but others are numbers; save it "
                    f"as a plain number such as 1200.5"
                )


def _verdict(
    separating: list[WLTest], failing: list[WLTest], isomorphic: bool, simple: bool
) -> list[str]:
    if isomorphic:
        return ["The graphs are isomorphic, so no test or network separates them."]
    failed = strongest(failing)
    if not separating:
        if all(map(is_classical, failed)):
            return [f"No test up to {failed[0]} separates them. They may be isomorphic."]
        return [f"Not separated by {listed(failing, 'or')}. They may be isomorphic."]
    lines = []
    for test in separating:
        alias = f" (equal to {test.k + 1}-WL)" if test.folklore and is_classical(test) else ""
        if len(separating) > 1:
            lines.append(f"Separated by {test}{alias}, and by no weaker test of those run")
        else:
            among = "" if test.name == "1-WL" else ", of those run"
            lines.append(f"Weakest test that separates them: {test}{alias}{among}")
        able = ", ".join(families(test, simple))
        lines.append(f"Networks that can: {able}, and their higher orders")
    return [*lines, f"Not separated by: {', '.join(map(str, failing))}"] if failing else lines
