"""Classifies the nodes of one graph: Minesweeper's mines, or Cora's papers from 20 labels a class.

Each model has one recipe for all graphs. A run on Minesweeper takes the published split of its
seed's number; Cora has one split. The same command resumes, and the test labels are read only with
--test.
"""

import argparse
from functools import partial
from pathlib import Path

from experiment import Experiment, Task, at_least, exit_on_bad_input, make_parser
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.datasets import HeterophilousGraphDataset, Planetoid
from torch_geometric.nn import GCN

from pyg_expressive.nn import FGNN, MPNN, NodePairGNN
from pyg_expressive.tasks import FewLabels

MASKS = {"train": "train_mask", "validation": "val_mask", "test": "test_mask"}
MODELS = {"mpnn": MPNN, "node-pair": NodePairGNN, "fgnn": FGNN, "gcn": GCN}
# Steps on pairs cost more. GCN has the depth and the training of Kipf and Welling (2017).
RECIPES = {"node-pair": {"epochs": 30}, "fgnn": {"epochs": 30}}
RECIPES["gcn"] = {"hidden": 64, "layers": 2, "dropout": 0.5, "epochs": 20}
RECIPES["gcn"] |= {"optimizer": "adam", "lr": 1e-2, "penalty": 5e-4, "few_labels": False}


def load(options: argparse.Namespace) -> Data:
    if options.dataset == "cora":
        return Planetoid(str(options.root), "Cora")[0]
    graph = HeterophilousGraphDataset(str(options.root), "minesweeper")[0]
    for mask in MASKS.values():
        graph[mask] = graph[mask][:, options.seed % graph[mask].size(1)]
    return graph


def make_task(options: argparse.Namespace) -> Task:
    graph = load(options).to(options.device)
    features, network = graph.num_node_features, MODELS[options.model]
    classes = int(graph.y[graph.train_mask].max()) + 1
    if options.model in ("node-pair", "fgnn"):
        network = partial(network, radius=options.radius)
    if options.model == "fgnn":
        network = partial(network, relay=options.relay)
    model = network(features, options.hidden, options.layers, classes, dropout=options.dropout)
    model = FewLabels(model, graph) if options.few_labels else model
    criterion = model.loss if options.few_labels else cross_entropy
    figure = "AUC" if classes == 2 else "accuracy"

    def predict(split: str) -> tuple[Tensor, Tensor]:
        mask = graph[MASKS[split]]
        return model(graph.x, graph.edge_index, batch_size=1)[mask], graph.y[mask]

    def score(split: str) -> dict[str, float]:
        logits, labels = (part.cpu() for part in predict(split))
        if figure == "AUC":
            return {figure: float(roc_auc_score(labels, logits[:, 1] - logits[:, 0]))}
        return {figure: float((logits.argmax(1) == labels).double().mean())}

    def loss(_: int) -> Tensor:
        squares = (weight.square().sum() for weight in model.parameters() if options.penalty)
        return criterion(*predict("train")) + options.penalty / 2 * sum(squares)

    return Task(model, range(options.steps), loss, lambda: 1 - score("validation")[figure], score)


def main() -> None:
    parser = make_parser(__doc__, hidden=16, layers=8, epochs=60, lr=3e-2, runs=3)
    add, count, datasets = parser.add_argument, at_least(1), ["minesweeper", "cora"]
    switch = {"action": argparse.BooleanOptionalAction, "default": True}
    add("--dataset", type=str.lower, choices=datasets, default=datasets[0], help="the graph")
    add("--model", type=str.lower, choices=MODELS, default="mpnn", help="defaults are mpnn's")
    add("--radius", type=count, default=1, help="node-pair and fgnn keep pairs within so many hops")
    add("--relay", **switch, help="of fgnn: via nodes, with a norm")
    add("--few-labels", **switch, help="tasks.FewLabels, where features outnumber the labels")
    add("--dropout", type=float, default=0.2, help="dropout probability")
    add("--penalty", type=float, default=0.0, help="on the squared weights, in the loss")
    add("--steps", type=count, default=10, help="steps of an epoch, each on the whole graph")
    add("--root", type=Path, default="data", help="holds, or receives, ROOT/minesweeper, ROOT/Cora")
    parser.set_defaults(**RECIPES.get(parser.parse_args().model, {}))
    Experiment("nodes", parser.parse_args(), make_task).run()


if __name__ == "__main__":
    exit_on_bad_input(main)
