"""Learns to count cycles of length 3 to 6 in a graph, through a node or through an edge.

One model predicts all four lengths. Errors are scaled as by Zhang et al. (2024). The model is saved
after every epoch, and the same command resumes from there. The test graphs are read only with
--test, so that settings can be chosen without them.
"""

import argparse
import copy
import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from tqdm import trange

from pyg_expressive.datasets import CycleCounting
from pyg_expressive.nn import FGNN, LGNN, MPNN

FAMILIES = {"mpnn": MPNN, "lgnn": LGNN, "fgnn": FGNN}


def total_errors(out: Tensor, y: Tensor, level: str) -> Tensor:
    """For each length, the absolute errors over the number of rows on which one cycle counts."""
    lengths = out.new_tensor(CycleCounting.lengths)
    return (out - y).abs().sum(0) / {"graph": 1, "node": lengths, "edge": 2 * lengths}[level]


def mean_errors(model: torch.nn.Module, batches: list[Batch]) -> Tensor:
    errors = sum(
        total_errors(model(None, batch.edge_index, batch=batch.batch), batch.y, model.level)
        for batch in batches
    )
    return errors / sum(batch.num_graphs for batch in batches)


@torch.no_grad()
def evaluate(model: torch.nn.Module, dataset: CycleCounting, device: str) -> Tensor:
    return mean_errors(model.eval(), [batch.to(device) for batch in DataLoader(dataset, 100)])


def train(model: torch.nn.Module, options: argparse.Namespace, path: Path) -> Tensor:
    """Leaves the best epoch's weights in ``model``, and returns its validation errors."""
    loader = DataLoader(load(options, "train"), options.batch_size, shuffle=True)
    validation = load(options, "val")
    optimizer = torch.optim.Adam(model.parameters(), options.lr)
    steps = options.epochs * len(loader)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, options.lr, steps, pct_start=0.05)
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule}
    state = {"epoch": 0, "errors": None}
    if path.exists():
        state = torch.load(path, options.device, weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])

    bar = trange(state["epoch"], options.epochs, unit="epoch")
    for epoch in bar:
        torch.manual_seed(options.seed * options.epochs + epoch)
        model.train()
        for batch in loader:
            optimizer.zero_grad()
            mean_errors(model, [batch.to(options.device)]).mean().backward()
            optimizer.step()
            schedule.step()
        errors = evaluate(model, validation, options.device)
        if state["errors"] is None or errors.mean() < state["errors"].mean():
            state |= {"errors": errors, "best": copy.deepcopy(model.state_dict())}
        state |= {"epoch": epoch + 1, **{name: part.state_dict() for name, part in parts.items()}}
        # A kill in mid-write must not cost the epochs that are done.
        torch.save(state, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
        bar.set_postfix(validation=f"{errors.mean():.4f}")
    model.load_state_dict(state["best"])
    return state["errors"]


def load(options: argparse.Namespace, split: str) -> CycleCounting:
    return CycleCounting(options.root, split, options.level, generated=options.generated)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--model", type=str.lower, choices=FAMILIES, default="fgnn", help="the family, at k=2")
    add("--level", choices=["graph", "node", "edge"], default="graph", help="what has a count")
    add("--hidden", type=int, default=32, help="channels")
    add("--layers", type=int, default=4, help="layers")
    add("--epochs", type=int, default=100, help="epochs")
    add("--lr", type=float, default=3e-3, help="Adam's highest rate")
    add("--batch-size", type=int, default=16, help="graphs in a batch")
    add("--seed", type=int, default=0, help="fixes the weights and the batches")
    add("--generated", action="store_true", help="draw graphs instead of reading the published")
    add("--test", action="store_true", help="also score the test graphs")
    add("--root", type=Path, default="data/counting", help="the folder of CycleCounting")
    add("--results", type=Path, default="results", help="the folder for the saved model")
    add("--device", default="cpu", help="a torch device")
    return parser.parse_args(argv)


def run(options: argparse.Namespace) -> None:
    incidental = {"test", "root", "results", "device"}
    settings = {name: value for name, value in vars(options).items() if name not in incidental}
    key = hashlib.sha256(repr(settings).encode()).hexdigest()[:8]
    options.results.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(options.seed)
    shape = (0, options.hidden, options.layers, len(CycleCounting.lengths))
    model = FAMILIES[options.model](*shape, level=options.level).to(options.device)
    path = options.results / f"cycles-{options.model}-{options.level}-{key}.pt"
    scores = {"validation": train(model, options, path)}
    if options.test:
        scores["test"] = evaluate(model, load(options, "test"), options.device)
    for split, errors in scores.items():
        print(f"{split} MAE for 3- to 6-cycles:", *(f"{error:.4f}" for error in errors))


def main(argv: Sequence[str] | None = None) -> None:
    try:
        run(parse(argv))
    except (ValueError, MemoryError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
