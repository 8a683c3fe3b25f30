"""Predicts a property of molecules: ZINC-12k's penalised logP, or ESOL's solubility from SMILES.

The models are a sparse 2-FGNN that also gets random-walk probabilities between atoms, our MPNN, and
PyG's GINE. ZINC has a fixed split; each run on ESOL draws its own, 80/10/10. The same command
resumes, and the test set is read only with --test. The defaults shown are ZINC's, for fgnn.
"""

import argparse
import functools
import importlib.util
from pathlib import Path
from typing import Any

import torch
from experiment import Experiment, Task, at_least, exit_on_bad_input, make_parser, parse_with_preset
from torch import Tensor
from torch.nn import Module, ModuleList
from torch.nn.functional import l1_loss, mse_loss
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import ZINC, MoleculeNet
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, GINEConv, global_add_pool
from torch_geometric.utils.smiles import e_map, x_map

from pyg_expressive.nn import FGNN, MPNN, ColumnEmbedding
from pyg_expressive.transforms import AddPairFeatures

# The number of values in each column of the atoms' and of the bonds' features.
SIZES = {"zinc": ([28], [4]), "esol": ([*map(len, x_map.values())], [*map(len, e_map.values())])}
BOND_CHANNELS = 16
# ZINC's target is mostly a sum over the atoms: there our models give each atom a share to add up.
MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "zinc": {"level": "node", "jk": "last", "norm": "batch_norm"},
    "esol": {"level": "graph"},
}
TYPICAL_ATOMS = 20
# A layer on atoms costs less than one on pairs, so the baselines are wider and get more epochs.
WIDTHS = {"fgnn": 64, "mpnn": 96, "gine": 128}
EPOCHS = {
    "zinc": {"fgnn": 100, "mpnn": 300, "gine": 500},
    "esol": {"fgnn": 40, "mpnn": 80, "gine": 160},
}


class GINE(Module):
    """PyG's GINEConv with batch norms, residuals and a sum over the atoms."""

    def __init__(self, atoms: list[int], bonds: list[int], width: int, depth: int) -> None:
        super().__init__()
        self.node_encoder = ColumnEmbedding(atoms, width)
        self.edge_encoder = ColumnEmbedding(bonds, width)
        self.convs = ModuleList(
            GINEConv(MLP([width] * 3, plain_last=False), train_eps=True) for _ in range(depth)
        )
        self.head = MLP([width, width, 1], norm=None)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor, **_: Any
    ) -> Tensor:
        h, bonds = self.node_encoder(x), self.edge_encoder(edge_attr)
        for conv in self.convs:
            h = h + conv(h, edge_index, bonds)
        return self.head(global_add_pool(h, batch))


def build(options: argparse.Namespace) -> Module:
    (atoms, bonds), width = SIZES[options.dataset], options.hidden
    if options.model == "gine":
        return GINE(atoms, bonds, width, options.layers)
    sparse = functools.partial(FGNN, radius=options.radius, pair_dim=options.walk_length)
    return (sparse if options.model == "fgnn" else MPNN)(
        width,
        width,
        options.layers,
        1,
        edge_dim=BOND_CHANNELS,
        node_encoder=ColumnEmbedding(atoms, width),
        edge_encoder=ColumnEmbedding(bonds, BOND_CHANNELS),
        **MODEL_OPTIONS[options.dataset],
    )


def load(options: argparse.Namespace, split: str) -> list[Data]:
    if options.dataset == "zinc":
        part = "val" if split == "validation" else split
        molecules = ZINC(str(options.root / "ZINC"), subset=True, split=part)
    else:
        if importlib.util.find_spec("rdkit") is None:
            raise ValueError("reading SMILES needs rdkit, from the extra [smiles]")
        everything = MoleculeNet(str(options.root), "ESOL")
        generator, n = torch.Generator().manual_seed(options.seed), len(everything)
        parts = torch.randperm(n, generator=generator).tensor_split([n // 10, 2 * (n // 10)])
        molecules = everything[parts[["test", "validation", "train"].index(split)]]
    if split == "train":
        molecules = molecules[: options.train_size]
    if options.model != "fgnn":
        return list(molecules)
    # With the model's own radius: a listed pair is kept, however far apart its atoms are.
    add_walks = AddPairFeatures(
        options.radius, walk_length=options.walk_length, log_walks=options.dataset == "zinc"
    )
    return list(map(add_walks, molecules))


def make_task(options: argparse.Namespace) -> Task:
    model, train = build(options), load(options, "train")
    targets = torch.cat([molecule.y.flatten() for molecule in train])
    mean, scale = float(targets.mean()), float(targets.std(correction=0)) or 1.0
    figure, distance = ("MAE", l1_loss) if options.dataset == "zinc" else ("RMSE", mse_loss)

    def loss(batch: Batch) -> Tensor:
        batch = batch.to(options.device)
        extras = {name: batch.get(name) for name in ("edge_attr", "pair_index", "pair_attr")}
        out = model(batch.x, batch.edge_index, batch=batch.batch, **extras)
        if getattr(model, "level", "graph") == "node":
            out = global_add_pool(out, batch.batch) / TYPICAL_ATOMS
        return distance(out.flatten(), (batch.y.flatten() - mean) / scale)

    @functools.cache
    def held_out(split: str) -> list[Batch]:
        return list(DataLoader(load(options, split), options.batch_size))

    def error(split: str = "validation") -> float:
        batches = held_out(split)
        total = sum(float(loss(batch)) * len(batch) for batch in batches) / sum(map(len, batches))
        return scale * (total if figure == "MAE" else total**0.5)

    held_out("validation")  # Before the first epoch, whose time would include it.
    loader = DataLoader(train, options.batch_size, shuffle=True)
    return Task(model, loader, loss, error, lambda split: {figure: error(split)})


def preset(options: argparse.Namespace) -> dict[str, Any]:
    esol = {"layers": 4, "batch_size": 32, "runs": 3} if options.dataset == "esol" else {}
    return esol | {
        "hidden": WIDTHS[options.model],
        "epochs": EPOCHS[options.dataset][options.model],
    }


def main() -> None:
    parser = make_parser(
        __doc__, hidden=WIDTHS["fgnn"], layers=6, epochs=EPOCHS["zinc"]["fgnn"], lr=3e-3
    )
    add, count = parser.add_argument, at_least(1)
    add("--dataset", type=str.lower, choices=SIZES, default="zinc", help="the molecules")
    add("--model", type=str.lower, choices=["fgnn", "mpnn", "gine"], default="fgnn", help="above")
    add("--radius", type=count, default=3, help="fgnn keeps the pairs within so many bonds")
    add("--walk-length", type=count, default=12, help="steps of the random walks, for fgnn")
    add("--batch-size", type=count, default=64, help="molecules in a batch")
    add("--train-size", type=count, help="train on only so many molecules")
    add("--root", type=Path, default="data", help="holds, or receives, ROOT/ZINC and ROOT/esol")
    Experiment("molecules", parse_with_preset(parser, preset), make_task).run()


if __name__ == "__main__":
    exit_on_bad_input(main)
