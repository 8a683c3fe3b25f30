"""The examples, run as users run them but for fewer steps."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import networkx as nx
import pytest
import torch
from torch_geometric.utils import from_networkx

from pyg_expressive.datasets import CycleCounting

EXAMPLES = Path(__file__).parents[1] / "examples"
# What the examples of release 0.1.0 saved, for the toy data and the commands below.
RELEASED = Path(__file__).parent / "stored_results"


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


def released(pattern, tmp_path):
    (source,) = RELEASED.glob(pattern)
    (tmp_path / "results").mkdir()
    return Path(shutil.copy(source, tmp_path / "results"))


def saved_folds(tmp_path):
    (path,) = (tmp_path / "results").iterdir()
    return json.loads(path.read_text())["folds"]


def test_the_csl_demo_reaches_what_theory_predicts(run):
    out = run("csl.py", "--steps", 70)
    assert re.search(r"1-WL +10% +10%\n2-LGNN +2-WL +10% +10%\n2-FGNN +2-FWL +100% +100%", out)
    assert "not generalisation" in out


def test_a_lifted_block_finds_triangles_where_gin_cannot(run):
    gin, lifted = map(int, re.findall(r"(\d+)%", run("own_model.py")))
    assert gin < 90 < 95 < lifted


@pytest.mark.parametrize(
    ("model", "k", "test"),
    [
        ("mpnn", 2, "1-WL"),
        ("lgnn", 3, "3-WL"),
        ("fgnn", 2, "2-FWL"),
        ("gin", 2, "1-WL"),
        ("no-edges", 2, "1-WL"),
        ("wl-kernel", 2, "1-WL"),
    ],
)
def test_the_tu_benchmark_learns_a_featureless_set(benchmark, model, k, test):
    out = benchmark("--model", model, "--k", k, "--folds", 1, "--epochs", 25, "--lr", 0.01)
    assert "accuracy 100.0%" in out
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
        assert (labels[fold.test].sum(), len(fold.validation)) == (3, 9)
    assert folds == stratified_folds(labels, seed=0) != stratified_folds(labels, seed=1)
    assert all(map(all, stratified_folds(torch.arange(10) % 2, seed=0)))


@pytest.mark.usefixtures("run")
def test_the_published_folds_are_read(data_dir):
    from tu.data import read_folds

    folds = read_folds(data_dir / "tu-splits" / "IMDB-BINARY.json", 1000)
    assert {tuple(map(len, fold)) for fold in folds} == {(810, 90, 100)}


@pytest.mark.usefixtures("run")
def test_each_protocol_uses_the_folds_and_reports_as_published():
    from tu.data import Fold
    from tu.protocols import parts, summary

    fold = Fold([0], [1], [2])
    assert parts(fold, "errica") == ([0], [1], [2])
    assert parts(fold, "xu") == ([0, 1], [2], [])
    assert parts(fold, "validation") == ([0], [1], [])
    folds = [
        {"validation_accuracy": [1.0, 0.9, 0.2], "test_accuracy": 0.4},
        {"validation_accuracy": [0.1, 0.7, 1.0], "test_accuracy": 0.8},
    ]
    assert summary(folds, "errica") == "60.0% ± 20.0"
    assert summary(folds, "xu") == "80.0% ± 10.0"


@pytest.mark.usefixtures("run")
def test_the_kernel_counts_the_subtrees_that_two_graphs_share():
    from tu.kernel import gram_matrices

    graphs = [from_networkx(graph) for graph in (nx.path_graph(3), nx.cycle_graph(3))]
    # Three nodes each, then the degrees (1, 1, 2) against (2, 2, 2).
    assert gram_matrices(graphs)[0][0, 1] == pytest.approx((9 + 3) / ((9 + 5) * (9 + 9)) ** 0.5)


def test_the_report_lists_and_plots_what_was_saved(benchmark, run, tmp_path):
    printed = benchmark("--epochs", 2, "--folds", 2, "--protocol", "xu")
    benchmark("--model", "wl-kernel")
    table = run("tu_report.py", "--plot", "curves.png")
    accuracy = re.search(r"accuracy (.*) over", printed)[1]
    assert f"| TOY | 2-FGNN | xu | {accuracy} | 2, not comparable |" in table
    assert "| TOY | WL kernel | errica | 100.0% ± 0.0 | 10 |" in table
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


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


def test_a_benchmark_of_the_release_is_reported_and_resumed_on_its_own_folds(
    benchmark, run, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "sklearn.model_selection", None)
    path = released("TOY-*.json", tmp_path)
    record = json.loads(path.read_text())
    assert "| TOY | 2-FGNN | errica | 25.0% ± 25.0 | 2, not comparable | 7 s |" in run(
        "tu_report.py"
    )
    path.write_text(json.dumps({**record, "folds": record["folds"][:1]}))
    assert "folds of release 0.1.0" in benchmark("--epochs", 2, "--folds", 2)
    first, second = saved_folds(tmp_path)
    assert first == record["folds"][0]
    assert second["validation_loss"] == pytest.approx(record["folds"][1]["validation_loss"], 1e-4)

    path.unlink()
    with pytest.raises(SystemExit, match="pip install scikit-learn"):
        benchmark("--epochs", 2, "--folds", 1)
    benchmark("--epochs", 2, "--folds", 1, "--old-folds")
    assert path.exists()


def test_folds_that_leak_are_refused(benchmark, tmp_path):
    fold = {"test": [0], "model_selection": [{"train": list(range(19)), "validation": [19]}]}
    (tmp_path / "folds.json").write_text(json.dumps([fold] * 10))
    with pytest.raises(SystemExit, match="fold 0 must share the 20 graphs"):
        benchmark("--splits", "folds.json")
