"""Finds the partition of a test, a family or a model."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch_geometric.data import Data

from pyg_expressive._caller import as_graph_list, count_rows
from pyg_expressive._graph import check_choice, check_integer
from pyg_expressive.separation._chain import Probes, probe_builder
from pyg_expressive.separation._families import Family, parse_separator
from pyg_expressive.separation._family_input import recode
from pyg_expressive.separation._noise import partition_by_output
from pyg_expressive.separation._partition import Partition
from pyg_expressive.wl import WLTest, refine

Builder = Callable[[], torch.nn.Module]
Separator = str | WLTest | Builder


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

    A family is not held to the depth of one :func:`probe`. Where the first leaves items together,
    further probes each get the classes of the one before as labels, until one splits nothing.

    Args:
        separator: The name of a test (``"1-WL"``, ``"3-WL"``, ``"2-FWL"``, …); the name of a family
            (``"MPNN"``, ``"3-LGNN"``, ``"2-FGNN"``, …), which runs its :func:`probe`; or a function
            that returns a fresh model. Tests and families read ``x``, ``edge_attr`` and
            ``edge_weight`` as labels that are equal or not. A model gets them as they are: it is
            called as ``model(x, edge_index)``, plus each further argument that it names and the
            batch has, or as ``model(data)``. Graphs without ``x`` get a column of ones.
        graphs: A dataset, a ``Batch``, or a sequence of ``Data`` or networkx graphs.
        level: ``"graph"``, or ``"node"`` for the nodes of all graphs, graph after graph.
        trials: The number of random networks, not counting a family's chain. Fewer are run if
            every item is alone earlier.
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
    return separate(resolve_separator(separator), graphs, level, trials, seed, progress, chain=True)


def separate(
    separator: WLTest | Family | Builder,
    graphs: Any,
    level: str,
    trials: int,
    seed: int,
    progress: bool,
    *,
    chain: bool,
) -> Partition:
    """:func:`partition` with checked options. Without ``chain`` a family is a single probe."""
    if isinstance(separator, WLTest):
        coloring = refine(graphs, separator, progress=progress)
        return Partition(coloring.graph_class if level == "graph" else coloring.node_class)

    graphs = as_graph_list(graphs)
    result = Partition(torch.zeros(sum(count_rows(g, level) for g in graphs), dtype=torch.long))
    if len(result) == 0:
        return result
    with seeded(seed):
        if isinstance(separator, Family):
            probes, graphs = Probes(separator, progress), recode(graphs)
            if chain:
                return probes.chained(graphs, level, trials)
        for _ in range(trials):
            if isinstance(separator, Family):
                result &= probes.alone(graphs, level)
            else:
                result &= partition_by_output(build_model(separator), graphs, level, progress)
            if result.num_classes == len(result):
                break
    return result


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
    graphs = recode(graphs)
    return probe_builder(separator, graphs[0], level), graphs
