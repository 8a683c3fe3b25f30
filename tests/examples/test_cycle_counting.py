import json
import re

import networkx as nx
import pytest
import torch

from pyg_expressive.datasets import CycleCounting
from tests.examples.conftest import released


@pytest.fixture
def count_cycles(run, monkeypatch, tmp_path):
    """Runs the cycle counting example on twelve small graphs."""
    monkeypatch.setattr(CycleCounting, "splits", {"train": 6, "val": 3, "test": 3})
    raw = tmp_path / "data" / "counting" / "raw"
    raw.mkdir(parents=True)
    makers = (nx.wheel_graph, nx.complete_graph, nx.circular_ladder_graph)
    graphs = [make(n) for n in range(4, 8) for make in makers]
    (raw / "random5000.g6").write_bytes(b"".join(map(nx.to_graph6_bytes, graphs)))
    split = {"train": list(range(6)), "val": [6, 7, 8], "test": [9, 10, 11]}
    (raw / "split.json").write_text(json.dumps(split))
    small = ["--hidden", 4, "--layers", 1, "--batch-size", 3]
    return lambda *arguments: run("cycle_counting.py", *small, *arguments)


def test_cycle_counting_scales_errors_as_published(run):
    from cycle_counting import total_errors

    # One cycle of each length, all missed: on a graph, its nodes or its arcs.
    lengths = torch.tensor([3.0, 4, 5, 6])
    for level, count in [("graph", torch.ones(4)), ("node", lengths), ("edge", 2 * lengths)]:
        assert total_errors(torch.zeros(1, 4), count[None], level).tolist() == [1] * 4


@pytest.mark.parametrize("level", ["graph", "edge"])
def test_cycle_counting_trains_and_resumes(count_cycles, level):
    arguments = ["--model", "mpnn", "--level", level, "--epochs", 1, "--generated"]
    out = count_cycles(*arguments)
    assert re.search(r"validation MAE.*( \d+\.\d{4}){4}", out)
    assert "test MAE" not in out
    again = count_cycles(*arguments, "--test")
    assert again.startswith(out)
    assert "test MAE" in again


def test_cycle_counting_finishes_a_run_of_the_release_as_the_release_did(count_cycles, tmp_path):
    path = released("cycles-*.pt", tmp_path)
    before = torch.load(path)
    out = count_cycles("--epochs", 2, "--test")
    after = torch.load(path)
    assert not torch.equal(before["errors"], after["errors"])
    assert (before["epoch"], after["epoch"], list(path.parent.iterdir())) == (1, 2, [path])
    expected = [1.0107, 0.7418, 0.4095, 0.5981, 1.5616, 1.4747, 1.2323, 1.5930]
    errors = list(map(float, re.findall(r"\d+\.\d{4}", out)))
    assert errors == pytest.approx(expected, abs=1e-3)
