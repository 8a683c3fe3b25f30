"""The figures of docs/results.md are those of the runs in docs/records."""

import json
import re
from pathlib import Path

import pytest
import torch

from pyg_expressive.nn import FGNN
from pyg_expressive.separation import BRECResult, PairResult

DOCS = Path(__file__).parents[2] / "docs"
RESULTS = (DOCS / "results.md").read_text(encoding="utf-8")
TASKS = DOCS / "records/tasks"


def cells(table):
    head, _, *body = (re.split(r" *\| *", line)[1:-1] for line in table.strip().splitlines())
    return [dict(zip(head, row, strict=True)) for row in body]


def test_the_tables_of_the_examples_are_made_from_their_records(run):
    report = "\n".join(
        run("report.py", each, "--summary") for each in (TASKS, TASKS.parent / "variants")
    )
    tables = [block for block in report.split("\n\n") if block.startswith("|")]
    assert len(tables) == RESULTS.count("| Data | Model |") > 0
    for table in tables:
        assert f"\n\n{table.strip()}\n\n" in RESULTS


@pytest.mark.parametrize("path", sorted(TASKS.glob("*/*.json")), ids=lambda path: path.stem)
def test_the_printed_commands_have_the_recorded_settings(path, options_of):
    record = json.loads(path.read_bytes())
    task, settings = record["task"], record["settings"]
    dataset, flags = settings["dataset"], ["--model", settings["model"]] * (task != "links")
    if task == "cycle_counting":
        (epochs,) = cells(re.search(r"\| `--model` .*?\n\n", RESULTS, re.S)[0])
        flags += ["--level", dataset, "--epochs", epochs[settings["model"]]]
    elif settings.get("target"):
        flags += ["--csv", f"{dataset}.csv", "--target", *settings["target"]]
    elif task != "alignment":
        flags += ["--dataset", dataset]
    options = options_of(task, *flags)
    settings.pop("data", None)  # It names the molecules.
    for name in settings.keys() - vars(options).keys():
        assert not settings.pop(name)  # An option that is gone must have been off.
    assert {name: getattr(options, name) for name in settings} == settings


def test_each_figure_in_erricas_table_is_recorded(run, options_of):
    from tu.training import epochs_for

    sizes = {"MUTAG": 188, "PTC_MR": 344, "PROTEINS": 1113, "NCI1": 4110, "IMDB-BINARY": 1000}
    folder, recorded = DOCS / "records/tu", {}
    for row in cells(run("tu_report.py", folder)):
        (path,) = folder.glob(f"*-{row['Run']}.json")
        settings = json.loads(path.read_bytes())["settings"]
        plain = vars(options_of("tu_benchmark", "--model", settings["model"]))
        plain["epochs"] = epochs_for(sizes[settings["dataset"]])
        differing = {name for name in settings if plain.get(name) != settings[name]} - {"dataset"}
        assert not differing or settings["model"] == "wl-kernel"
        assert (row["Protocol"], row["Folds"]) == ("errica", "10")
        recorded[row["Model"], row["Set"].replace("\\", "")] = row["Accuracy"].replace("%", "")
    table = re.search(r"## TU benchmarks.*?\n\n(\|.*?)\n\n", RESULTS, re.S)[1]
    shown = {
        (row["Model"], dataset.replace("\\", "")): cell
        for row in cells(table)
        for dataset, cell in row.items()
        if "±" in cell
    }
    assert shown == recorded != {}


def test_the_trained_score_on_brec_is_the_recorded_one():
    saved = json.loads((DOCS / "records/brec/brec-2-FGNN-trained-0.json").read_bytes())
    result = BRECResult(tuple(PairResult(**pair) for pair in saved["records"].values()))
    assert saved["settings"]["ridge"] is None
    assert len(result.pairs) == 400
    assert result.separated == [*range(110), *range(160, 320)]  # Those of 2-FWL.
    assert f"own, trained | {result.score} | 270 | {len(result.unreliable)} |" in RESULTS


@pytest.mark.parametrize(
    ("release", "report", "row"),
    [
        ("0.1.0", "tu_report.py", "| TOY | 2-FGNN | errica | 25.0% ± 25.0 | 2, not comparable |"),
        ("0.2.0", "tu_report.py", "| MUTAG | 2-FGNN@1 | errica × 2 | 68.4% ± 0.0 | 2, not comp"),
        ("0.2.0", "report.py", "| regular | fgnn | accuracy at noise 0.05 |"),
    ],
)
def test_the_results_of_a_release_open_in_the_reports(run, release, report, row):
    assert row in run(report, DOCS.parent / "tests/releases" / release / "results")


@pytest.mark.parametrize(
    ("pattern", "build"),
    [
        ("0.1.0/results/cycles-*.pt", lambda: FGNN(0, 4, 1, 4, level="graph", readout="mean")),
        ("0.2.0/results/alignment/*.pt", lambda: FGNN(0, 2, 1, 4, readout_norm="batch_norm")),
    ],
)
def test_the_weights_that_an_example_of_a_release_saved_still_load(pattern, build):
    (path,) = (DOCS.parent / "tests/releases").glob(pattern)
    saved, model = torch.load(path)["best"], build()
    model.load_state_dict(saved)
    assert torch.equal(model.state_dict()["head.mlp.0.weight"], saved["head.0.weight"])
