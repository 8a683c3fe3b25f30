import json
import shutil

import networkx as nx
import pytest
import torch

from pyg_expressive.datasets import CycleCounting
from tests.examples import conftest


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
    assert list(conftest.figures(out)) == [f"MAE for {n}-cycles" for n in range(3, 7)]
    assert "test MAE" not in out
    again = count_cycles(*arguments, "--test")
    assert conftest.figures(again) == conftest.figures(out)
    assert "test MAE" in again


def test_edited_code_is_a_new_run_and_an_edited_comment_is_not(count_cycles, tmp_path, monkeypatch):
    copy = shutil.copytree(conftest.EXAMPLES, tmp_path / "examples")
    monkeypatch.setattr(conftest, "EXAMPLES", copy)

    def runs_after(file, old, new):
        text = (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new))
        count_cycles("--epochs", 1, "--test")
        return len(list(tmp_path.glob("results/*/*.pt")))

    assert runs_after("nodes.py", "import argparse", "import argparse, os") == 1
    assert runs_after("cycle_counting.py", "# A count", "# Any count") == 1
    assert runs_after("cycle_counting.py", 'readout="mean"', 'readout="max"') == 2
    assert runs_after("saving.py", "import ast", "import ast, os") == 3


def test_the_code_of_a_run_includes_the_package_and_nested_imports(run, tmp_path, monkeypatch):
    import saving

    files = {"a.py": "from b import c", "b/__init__.py": "", "b/c.py": "from .d import e"}
    files |= {"b/d.py": "e = 1", "package/__init__.py": "", "package/nn/model.py": ""}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(saving.pyg_expressive, "__file__", tmp_path / "package/__init__.py")
    found = {saving.code_fingerprint(tmp_path / "a.py")}
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\nedited = True")
        found.add(saving.code_fingerprint(tmp_path / "a.py"))
    assert len(found) == 1 + len(files)
