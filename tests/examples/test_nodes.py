import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from tests.examples.conftest import assert_same_training, figures

NODES = np.arange(120)
PART = NODES // 2 % 3


def toy(classes):
    """Nodes in twos, each labelled with its partner's feature, which is independent of its own."""
    values = np.random.default_rng(0).integers(classes, size=len(NODES))
    return np.eye(classes, dtype=np.float32)[values], values[NODES ^ 1]


def write_minesweeper(root, flip_test=False):
    x, y = toy(2)
    raw = root / "minesweeper" / "raw"
    raw.mkdir(parents=True)
    masks = {
        f"{name}_masks": np.stack([number == PART, number == (PART + 1) % 3])
        for number, name in enumerate(["train", "val", "test"])
    }
    labels = y ^ (flip_test & (PART == 2))
    edges = NODES.reshape(-1, 2)
    np.savez(raw / "minesweeper.npz", node_features=x, node_labels=labels, edges=edges, **masks)


def test_labels_are_learnt_from_neighbours_and_never_from_the_test_nodes(run, tmp_path):
    small = ["--hidden", 8, "--layers", 1, "--epochs", 2, "--lr", 0.03, "--runs", 1, "--test"]
    for name, flip in [("a", False), ("b", True)]:
        write_minesweeper(tmp_path / name, flip)
        out = run("nodes.py", *small, "--root", name, "--results", f"results-{name}")
        assert (figures(out), figures(out, "test")) == ({"AUC": 1}, {"AUC": 0 if flip else 1})
    assert_same_training("results-a", "results-b")


@pytest.mark.parametrize("model", ["mpnn", "node-pair", "fgnn", "gcn"])
def test_each_model_learns_from_neighbours(run, monkeypatch, model):
    y = torch.from_numpy(toy(3)[1][NODES | 1])
    x = torch.eye(3)[y] * torch.from_numpy(NODES % 2)[:, None]  # Every other node has no features.
    masks = [torch.from_numpy(number == PART) for number in range(3)]
    graph = Data(x, torch.from_numpy(np.stack([NODES, NODES ^ 1])), y=y)
    graph.train_mask, graph.val_mask, graph.test_mask = masks
    monkeypatch.setattr("torch_geometric.datasets.Planetoid", lambda root, name: [graph])
    short = ["--layers", 2, "--epochs", 4, "--runs", 1]
    out = run("nodes.py", "--dataset", "cora", "--model", model, *short)
    assert figures(out)["accuracy"] > 0.9


def test_few_labels_for_many_features_are_guarded(options_of, monkeypatch):
    from nodes import make_task

    graph = Data(torch.rand(120, 100), torch.from_numpy(np.stack([NODES, NODES ^ 1])))
    graph.y, graph.train_mask = torch.arange(120) % 2, torch.from_numpy(PART == 0)
    monkeypatch.setattr("nodes.load", lambda _: graph)
    task = make_task(options_of("nodes"))
    out = task.model.eval()(graph.x, graph.edge_index, batch_size=1)[graph.train_mask]
    assert task.model.scarcity == 0.6
    assert not hasattr(make_task(options_of("nodes", "--no-few-labels")).model, "scarcity")
    torch.testing.assert_close(task.loss(0), task.model.loss(out, graph.y[graph.train_mask]))


@pytest.mark.parametrize("model", ["mpnn", "node-pair", "fgnn", "gcn"])
def test_no_setting_depends_on_the_graph(options_of, model):
    cora, other = (
        vars(options_of("nodes", "--dataset", name, "--model", model))
        for name in ("cora", "minesweeper")
    )
    assert cora | {"dataset": "minesweeper"} == other
