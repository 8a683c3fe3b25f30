"""The examples, run as users run them but for fewer steps."""

import json
import re
import runpy
import sys
from pathlib import Path

import networkx as nx
import pytest
import torch

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    return run_example


@pytest.fixture
def benchmark(run, tmp_path):
    """Runs the TU example on featureless cycles and stars."""
    graphs = [make(n) for n in range(4, 14) for make in (nx.cycle_graph, nx.star_graph)]
    arcs = nx.disjoint_union_all(graphs).to_directed().edges
    files = {
        "A": [f"{u + 1}, {v + 1}" for u, v in arcs],
        "graph_indicator": [str(i + 1) for i, graph in enumerate(graphs) for _ in graph],
        "graph_labels": ["0", "1"] * 10,
    }
    raw = tmp_path / "data" / "TOY" / "raw"
    raw.mkdir(parents=True)
    for name, lines in files.items():
        (raw / f"TOY_{name}.txt").write_text("\n".join(lines) + "\n")
    return lambda *arguments: run("tu_benchmark.py", "--dataset", "TOY", "--hidden", 8, *arguments)


def saved_folds(tmp_path):
    (path,) = (tmp_path / "results").iterdir()
    return json.loads(path.read_text())["folds"]


def test_the_csl_demo_prints_theory_beside_what_was_reached(run):
    out = run("csl.py", "--steps", 2)
    assert re.search(r"MPNN +1-WL +10% +\d+%\n2-LGNN +2-WL +10% +\d+%\n2-FGNN +2-FWL +100%", out)
    assert "not generalisation" in out


def test_a_lifted_block_finds_triangles_where_gin_cannot(run):
    gin, lifted = map(int, re.findall(r"(\d+)%", run("own_model.py")))
    assert gin < 90 < 95 < lifted


@pytest.mark.parametrize(
    ("model", "k", "test"),
    [("mpnn", 2, "1-WL"), ("lgnn", 3, "3-WL"), ("fgnn", 2, "2-FWL"), ("gin", 2, "1-WL")],
)
def test_the_tu_benchmark_learns_a_featureless_set(benchmark, model, k, test):
    out = benchmark("--model", model, "--k", k, "--folds", 1, "--epochs", 25, "--lr", 0.01)
    assert "test accuracy 100.0%" in out
    assert f"{test} colours allow 100.0%" in out
    assert "not comparable" in out


def test_a_resumed_benchmark_keeps_its_folds_and_equals_an_unbroken_one(benchmark, tmp_path):
    benchmark("--epochs", 2, "--folds", 1)
    (first,) = saved_folds(tmp_path)
    benchmark("--epochs", 2, "--folds", 2)
    resumed = saved_folds(tmp_path)
    assert resumed[0] == first
    next((tmp_path / "results").iterdir()).unlink()
    benchmark("--epochs", 2, "--folds", 2)
    assert saved_folds(tmp_path)[1]["validation_loss"] == resumed[1]["validation_loss"]


@pytest.mark.usefixtures("run")
def test_made_folds_are_stratified_and_test_each_graph_once():
    from tu.data import stratified_folds

    labels = torch.tensor([0] * 70 + [1] * 30)
    folds = stratified_folds(labels, seed=0)
    assert sorted(i for fold in folds for i in fold.test) == list(range(100))
    for fold in folds:
        assert sorted(fold.train + fold.validation + fold.test) == list(range(100))
        assert labels[fold.test].sum() == 3


@pytest.mark.usefixtures("run")
def test_the_published_folds_are_read(data_dir):
    from tu.data import read_folds

    folds = read_folds(data_dir / "tu-splits" / "IMDB-BINARY.json", 1000)
    assert {tuple(map(len, fold)) for fold in folds} == {(810, 90, 100)}


def test_folds_that_leak_are_refused(benchmark, tmp_path):
    fold = {"test": [0], "model_selection": [{"train": list(range(19)), "validation": [19]}]}
    (tmp_path / "folds.json").write_text(json.dumps([fold] * 10))
    with pytest.raises(SystemExit, match="fold 0 must share the 20 graphs"):
        benchmark("--splits", "folds.json")
