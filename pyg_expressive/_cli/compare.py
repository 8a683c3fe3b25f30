"""``pyg-expressive compare``: which test, and which networks, tell two graphs apart?"""

import argparse
import json

import networkx as nx

from pyg_expressive._cli.graph_files import read_graphs
from pyg_expressive._cli.ladder import DEFAULT_TESTS, ascending, is_slow, skip_note
from pyg_expressive._cli.plot import check_plot, plot_pair
from pyg_expressive.separation._families import families
from pyg_expressive.wl import WLTest, refine


def run(args: argparse.Namespace) -> None:
    names, graphs = _load(args)
    if args.plot:
        check_plot(args.plot, graphs)
    notes = _check_attributes(names, graphs, args)
    labels = {"node_attrs": args.node_attr, "edge_attrs": args.edge_attr}
    # On simple undirected graphs 2-WL separates no more than 1-WL.
    simple = all(type(g) is nx.Graph and not nx.number_of_selfloops(g) for g in graphs)
    extra = [] if simple else ["2-WL"]

    for candidate in ascending(args.tests or [*DEFAULT_TESTS, *extra]):
        if not args.tests and is_slow(candidate, map(len, graphs)):
            notes.append(skip_note(candidate))
            break
        test, coloring = candidate, refine(graphs, candidate, progress=args.progress, **labels)
        separated = coloring.num_graph_classes == 2
        # If each node has a class of its own, the classes are an isomorphism.
        isomorphic = not separated and coloring.num_node_classes == len(graphs[0])
        if separated or isomorphic:
            break

    able = families(test, simple) if separated else []
    verdict = _verdict(test, able, isomorphic, all_tried=not args.tests)
    if args.json:
        report = {
            "graphs": [
                {"name": name, "num_nodes": len(graph), "num_edges": graph.number_of_edges()}
                for name, graph in zip(names, graphs, strict=True)
            ],
            "separated_by": test.name if separated else None,
            "families": able,
            "strongest_run": test.name,
            "isomorphic": False if separated else isomorphic or None,
            "notes": notes,
        }
        print(json.dumps(report, indent=2))
    else:
        for name, graph in zip(names, graphs, strict=True):
            unit = "arcs" if graph.is_directed() else "edges"
            print(f"{name}: {len(graph):,} nodes, {graph.number_of_edges():,} {unit}")
        print(f"\n{verdict}", *notes, sep="\n")
    if args.plot:
        title = f"Stable {test} colours: {'separated' if separated else 'not separated'}"
        plot_pair(args.plot, graphs, names, coloring.node_class.tolist(), title)


def _load(args: argparse.Namespace) -> tuple[list[str], list[nx.Graph]]:
    if args.second is None:
        graphs = read_graphs(args.first, args.format, args.directed)
        if len(graphs) != 2:
            raise ValueError(
                f"{args.first}: holds {len(graphs)} graph(s); give one file with two, or two files"
            )
        return [f"{args.first} (first)", f"{args.first} (second)"], graphs
    graphs = []
    for path in (args.first, args.second):
        found = read_graphs(path, args.format, args.directed)
        if len(found) != 1:
            raise ValueError(f"{path}: holds {len(found)} graphs; each of two files must hold one")
        graphs += found
    return [str(args.first), str(args.second)], graphs


def _check_attributes(
    names: list[str], graphs: list[nx.Graph], args: argparse.Namespace
) -> list[str]:
    """Checks that the chosen attributes are everywhere, and returns notes on the unused ones."""
    notes = []
    for unit, chosen in [("node", args.node_attr), ("edge", args.edge_attr)]:
        present: set[str] = set()
        for name, graph in zip(names, graphs, strict=True):
            for item, record in (graph.nodes if unit == "node" else graph.edges).items():
                if missing := [key for key in chosen if key not in record]:
                    raise ValueError(f"{name}: {unit} {item!r} has no attribute {missing[0]!r}")
                present.update(record)
        if unused := sorted(map(repr, present.difference(chosen))):
            notes.append(f"Not compared, unless given to --{unit}-attr: {', '.join(unused)}.")
    return notes


def _verdict(test: WLTest, able: list[str], isomorphic: bool, all_tried: bool) -> str:
    if isomorphic:
        return "The graphs are isomorphic, so no test or network separates them."
    if not able:
        return f"No test up to {test} separates them. They may be isomorphic."
    alias = f" (equal to {test.k + 1}-WL)" if test.folklore else ""
    return (
        f"Weakest test that separates them{'' if all_tried else ', of those run'}: {test}{alias}\n"
        f"Networks that can: {', '.join(able)}, and their higher orders"
    )
