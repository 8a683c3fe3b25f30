"""Finds the partition of a test, a family or a model."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from tqdm import tqdm

from pyg_expressive._caller import as_graph_list, count_rows
from pyg_expressive._graph import as_rows, check_choice, check_integer
from pyg_expressive.separation._families import Family, parse_separator
from pyg_expressive.separation._noise import UnreliableModelError, partition_by_output
from pyg_expressive.separation._partition import Partition
from pyg_expressive.separation._probe import probe
from pyg_expressive.wl import WLTest, refine

Builder = Callable[[], torch.nn.Module]
Separator = str | WLTest | Builder

CODE_WIDTH = 4


def partition(
    separator: Separator,
    graphs: Any,
    *,
    level: str = "graph",
    trials: int = 2,
    seed: int = 0,
    progress: bool = False,
) -> Partition:
    r"""Sorts graphs, or their nodes, into the classes that a test or a model cannot tell apart.

    A network is built afresh for each trial and run in float64 and eval mode, on the graphs and on
    copies with shuffled nodes and arcs, the second time with the last digit of each weight changed.
    The largest difference between a graph and its copy is the rounding noise. Two items are
    separated if, in some trial, their outputs differ by over 100 times that. So a separation is
    strong evidence, while two items in one class may yet be told apart by other weights.

    Args:
        separator: The name of a test (``"1-WL"``, ``"3-WL"``, ``"2-FWL"``, …); the name of a family
            (``"MPNN"``, ``"3-LGNN"``, ``"2-FGNN"``, …), which runs its :func:`probe`; or a function
            that returns a fresh model. Tests and families read ``x``, ``edge_attr`` and
            ``edge_weight`` as labels that are equal or not. A model gets them as they are: it is
            called as ``model(x, edge_index)``, plus each further argument that it names and the
            batch has, or as ``model(data)``. Graphs without ``x`` get a column of ones.
        graphs: A dataset, a ``Batch``, or a sequence of ``Data`` or networkx graphs.
        level: ``"graph"``, or ``"node"`` for the nodes of all graphs, graph after graph.
        trials: The number of random networks. Fewer are run if every item is alone earlier.
        seed: Fixes the weights and the relabellings. The global random state is left as it was.
        progress: Whether to show a progress bar.

    Raises:
        UnreliableModelError: If the model returns NaN, is not invariant, or is too noisy to judge.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))]
        >>> partition("MPNN", graphs).classes, partition("2-FGNN", graphs).classes
        (tensor([0, 0]), tensor([0, 1]))
        >>> partition("2-FGNN", graphs, level="node") == partition("2-FWL", graphs, level="node")
        True
    """
    check_choice("level", level, ("graph", "node"))
    check_integer("trials", trials, 1)
    resolved = resolve_separator(separator)
    if isinstance(resolved, WLTest):
        coloring = refine(graphs, resolved, progress=progress)
        return Partition(coloring.graph_class if level == "graph" else coloring.node_class)

    graphs = as_graph_list(graphs)
    result = Partition(torch.zeros(sum(count_rows(g, level) for g in graphs), dtype=torch.long))
    if len(result) == 0:
        return result
    with seeded(seed), contextlib.ExitStack() as stack:
        advance = _ignore
        if progress:
            bar = tqdm(total=2 * trials * len(graphs), unit="graph", leave=False)
            advance = stack.enter_context(bar).update
        build, graphs = builder_and_input(resolved, graphs, level)
        for _ in range(trials):
            model = build_model(build)
            while True:
                try:
                    result &= partition_by_output(model, graphs, level, advance)
                    break
                except UnreliableModelError:
                    if not isinstance(resolved, Family) or model.num_layers == 1:
                        raise
                    build = _shallower(build, resolved, model)
                    model = build_model(build)
            if result.num_classes == len(result):
                break
    return result


def _ignore(count: int) -> object:
    return None


def _shallower(build: Callable, family: Family, model: Any) -> Builder:
    """Sums over hundreds of neighbours magnify rounding errors in every layer of a probe."""
    num_layers = model.num_layers // 2
    warnings.warn(
        f"The {family} probe is too noisy on these graphs with {model.num_layers} layers, so it "
        f"runs with {num_layers}. It may separate less than its family can",
        RuntimeWarning,
        stacklevel=3,
    )
    return functools.partial(build, num_layers=num_layers)


def resolve_separator(separator: Separator) -> WLTest | Family | Builder:
    if isinstance(separator, (str, WLTest)):
        return parse_separator(separator)
    if isinstance(separator, torch.nn.Module):
        raise TypeError(
            "'separator' must be a function that returns a fresh model, not the model. "
            "To test these very weights, pass 'lambda: copy.deepcopy(model)'"
        )
    if not callable(separator):
        raise TypeError(
            f"'separator' must be a name such as '2-FWL' or '2-FGNN', or a function that returns "
            f"a fresh model, got {separator!r}"
        )
    return separator


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds torch's CPU generator, which initialises models, and restores it afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(check_integer("seed", seed, 0))
        yield


def build_model(build: Builder) -> torch.nn.Module:
    model = build()
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"'separator' must return a torch.nn.Module, got {type(model).__name__}")
    return model


def builder_and_input(
    separator: Family | Builder, graphs: list[Data], level: str
) -> tuple[Builder, list[Data]]:
    """For a family, the builder of its probe and the graphs with their labels recoded."""
    if not isinstance(separator, Family):
        return separator, graphs
    node_codes = _random_codes(graphs, ("x",), "node")
    arc_codes = _random_codes(graphs, ("edge_attr", "edge_weight"), "arc")
    recoded = [
        Data(x, graph.edge_index.cpu(), edge_attr, num_nodes=graph.num_nodes)
        for graph, x, edge_attr in zip(graphs, node_codes, arc_codes, strict=True)
    ]
    in_channels = 0 if node_codes[0] is None else CODE_WIDTH
    edge_dim = None if arc_codes[0] is None else CODE_WIDTH
    return functools.partial(
        probe, str(separator), in_channels, level=level, edge_dim=edge_dim
    ), recoded


def _random_codes(graphs: list[Data], names: tuple[str, ...], unit: str) -> list[Tensor | None]:
    """Replaces each distinct label by a random vector of moderate size.

    The probe then meets no label that is huge, NaN or within rounding of another, and the sum over
    parallel arcs tells which labels went into it.
    """
    sizes = [graph.num_nodes if unit == "node" else graph.num_edges for graph in graphs]
    columns = []
    for name in names:
        if name in graphs[0]:
            rows = [as_rows(name, g[name], n, unit) for g, n in zip(graphs, sizes, strict=True)]
            if len({values.size(1) for values in rows}) > 1:
                raise ValueError(f"'{name}' must have the same number of columns in all graphs")
            values = torch.cat(rows).cpu()
            columns += [values.nan_to_num(0, torch.inf, -torch.inf), values.isnan()]
    if not any(values.numel() for values in columns):
        return [None] * len(graphs)
    ranks = [values.unique(return_inverse=True)[1] for values in columns]
    labels, index = torch.cat(ranks, dim=1).unique(dim=0, return_inverse=True)
    codes = torch.rand(len(labels), CODE_WIDTH, dtype=torch.float64) * 2 - 1
    return list(codes[index].split(sizes))
