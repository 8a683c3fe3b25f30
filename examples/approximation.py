"""Shows the approximation theorem from both sides, at graph and node level.

A family approximates exactly the functions that are constant on its classes. So each model fits a
random target that is constant on the classes of its test to near zero error. On a random target
that is only invariant, it stops at the floor that `audit` computes without any training.

    python examples/approximation.py --plot approximation.png
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_networkx
from tqdm import tqdm

from pyg_expressive.datasets import rook_graph, shrikhande_graph
from pyg_expressive.nn import FGNN, LGNN, MPNN
from pyg_expressive.separation import audit, matching_test, partition

# The class, width and depth. A small MPNN converges slowly on graphs without features.
MODELS = {"MPNN": (MPNN, 32, 4), "2-LGNN": (LGNN, 16, 2), "2-FGNN": (FGNN, 16, 2)}
LEVELS = ("graph", "node")
# Separates all the graphs below, and all their nodes that no symmetry exchanges.
COMPLETE_TEST = "3-FWL"


class Fit(NamedTuple):
    family: str
    level: str
    constant_on_classes: bool
    floor: float
    errors: list[float]


def hard_graphs() -> list[Data]:
    """Three easy graphs, three pairs that defeat 2-WL, and one that defeats 2-FWL."""
    graphs = [
        nx.path_graph(5),
        nx.star_graph(4),
        nx.house_graph(),
        nx.cycle_graph(6),
        nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)),
        nx.circular_ladder_graph(3),
        nx.complete_bipartite_graph(3, 3),
        nx.ladder_graph(3),
        nx.barbell_graph(3, 0),
    ]
    return [from_networkx(nx.Graph(g.edges)) for g in graphs] + [rook_graph(), shrikhande_graph()]


def fit(family: str, level: str, constant_on_classes: bool, graphs: list[Data], steps: int) -> Fit:
    test = matching_test(family)
    classes = partition(test if constant_on_classes else COMPLETE_TEST, graphs, level=level)
    target = torch.randn(classes.num_classes, 4, dtype=torch.float64)[classes.classes]
    floor = audit(graphs, test, level=level, target=target).min_mse

    batch = Batch.from_data_list(graphs)
    # Regular graphs differ by little on a large constant, which the batch norm takes away. It maps
    # equal rows to equal rows, so it adds no separating power.
    build, width, depth = MODELS[family]
    model = build(0, width, depth, out_channels=4, level=level, readout_norm="batch_norm").double()
    optimizer = torch.optim.LBFGS(
        model.parameters(),
        max_iter=steps,
        max_eval=steps,
        tolerance_change=1e-12,
        line_search_fn="strong_wolfe",
    )
    errors = []

    def evaluate() -> torch.Tensor:
        optimizer.zero_grad()
        loss = (model(None, batch.edge_index, batch=batch.batch) - target).square().mean()
        loss.backward()
        errors.append(min([loss.item(), *errors[-1:]]))
        return loss

    optimizer.step(evaluate)
    return Fit(family, level, constant_on_classes, floor, errors)


def plot(fits: list[Fit], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.6), layout="constrained")
    grid = figure.subplots(len(LEVELS), len(MODELS), sharex=True, sharey=True)
    for result in fits:
        axes = grid[LEVELS.index(result.level), list(MODELS).index(result.family)]
        axes.set_title(f"{result.family}, {result.level} level", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        if result.constant_on_classes:
            axes.semilogy(result.errors, label="target constant on the family's classes")
        else:
            axes.semilogy(result.errors, label="target that is only invariant", linewidth=2.5)
            axes.axhline(result.floor, color="black", linestyle=":", label="floor from audit")
    figure.supxlabel("L-BFGS evaluations", fontsize=11)
    figure.supylabel("Least mean squared error so far", fontsize=11)
    legend = grid[0, 0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main(argv: list[str] | None = None) -> list[Fit]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=1200, help="evaluations for each fit")
    parser.add_argument("--plot", type=Path, help="where to save the learning curves")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)

    torch.manual_seed(args.seed)
    graphs = hard_graphs()
    cases = [(f, level, inside) for f in MODELS for level in LEVELS for inside in (True, False)]
    fits = [fit(*case, graphs, args.steps) for case in tqdm(cases, leave=False, disable=None)]

    print(f"{'family':8}{'level':7}{'target':21}{'floor':>9}{'reached':>10}")
    for family, level, constant_on_classes, floor, errors in fits:
        kind = "constant on classes" if constant_on_classes else "only invariant"
        print(f"{family:8}{level:7}{kind:21}{round(floor, 12):9.4g}{errors[-1]:10.4g}")
    if args.plot:
        plot(fits, args.plot)
    return fits


if __name__ == "__main__":
    main()
