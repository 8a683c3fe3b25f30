import argparse
import pickle
import sys

import networkx as nx
import pytest
import torch

from tests.examples.conftest import assert_same_training, figures

SMALL = ["--hidden", 8, "--layers", 1, "--radius", 2, "--walk-length", 3, "--lr", 0.03]


def write_zinc(root, test_shift=0.0):
    """Six equal atoms with two bonds each. The target is 1 for two rings and 0 for one.

    The element varies between molecules: batch norm magnifies any drift of a constant channel.
    """
    rings = [nx.cycle_graph(6), nx.disjoint_union(*[nx.cycle_graph(3)] * 2)] * 4
    raw = root / "ZINC" / "raw"
    raw.mkdir(parents=True)
    for split in ("train", "val", "test"):
        molecules = [
            {
                "atom_type": torch.full((6,), i // 2),
                "bond_type": torch.from_numpy(nx.to_numpy_array(ring)),
                "logP_SA_cycle_normalized": torch.tensor([i % 2 + test_shift * (split == "test")]),
            }
            for i, ring in enumerate(rings)
        ]
        (raw / f"{split}.pickle").write_bytes(pickle.dumps(molecules))
        (raw / f"{split}.index").write_text(",".join(map(str, range(len(rings)))) + "\n")


def test_the_sparse_model_finds_rings_that_message_passing_cannot(run, tmp_path):
    write_zinc(tmp_path / "data")
    assert figures(run("molecules.py", *SMALL, "--lr", 0.01, "--epochs", 40))["MAE"] < 0.1
    for model in ("mpnn", "gine"):
        out = run("molecules.py", *SMALL, "--model", model, "--epochs", 2)
        assert figures(out)["MAE"] > 0.499


def test_the_test_targets_change_the_test_figure_alone(run, tmp_path):
    outs = []
    for name, shift in [("a", 0.0), ("b", 100.0)]:
        write_zinc(tmp_path / name, shift)
        folders = ["--root", name, "--results", f"results-{name}"]
        outs.append(run("molecules.py", *SMALL, *folders, "--epochs", 2, "--test"))
    assert_same_training("results-a", "results-b")
    assert figures(outs[0], "test") == figures(outs[0]) == figures(outs[1])
    assert figures(outs[1], "test")["MAE"] == pytest.approx(100, abs=2)


def test_smiles_are_split_anew_for_each_seed_and_learnt(run, tmp_path):
    pytest.importorskip("rdkit")
    from molecules import load

    raw = tmp_path / "data" / "esol" / "raw"
    raw.mkdir(parents=True)
    smiles = [f"C1{'C' * (n - 1)}1" if n % 2 else "C" * n for n in range(3, 23)]
    rows = ["name,solubility,smiles", *(f"x,{4 * ('1' in text)},{text}" for text in smiles)]
    (raw / "delaney-processed.csv").write_text("\n".join(rows) + "\n")

    def sizes(seed, split):
        options = {"dataset": "esol", "model": "gine", "train_size": None, "seed": seed}
        molecules = load(argparse.Namespace(root=tmp_path / "data", **options), split)
        return [molecule.num_nodes for molecule in molecules]

    train, validation, test = (sizes(0, split) for split in ("train", "validation", "test"))
    assert (len(validation), len(test)) == (2, 2)
    assert sorted(train + validation + test) == list(range(3, 23))
    assert sizes(1, "test") != test
    out = run("molecules.py", *SMALL, "--dataset", "ESOL", "--epochs", 25, "--runs", 1)
    assert figures(out)["RMSE"] < 1


def test_smiles_without_rdkit_name_the_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(SystemExit, match=r"rdkit, from the extra \[smiles\]"):
        run("molecules.py", "--dataset", "esol")
