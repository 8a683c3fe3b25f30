"""The figures of docs/results.md are those of the runs in docs/records."""

import json
from pathlib import Path

from pyg_expressive.separation import BRECResult, PairResult

DOCS = Path(__file__).parents[2] / "docs"
RESULTS = (DOCS / "results.md").read_text(encoding="utf-8")


def test_the_tables_of_the_examples_are_made_from_their_records(run):
    report = run("report.py", DOCS / "records", "--summary")
    tables = [block for block in report.split("\n\n") if block.startswith("|")]
    assert len(tables) == RESULTS.count("| Data | Figure |") > 0
    for table in tables:
        assert f"\n\n{table.strip()}\n\n" in RESULTS


def test_the_trained_score_on_brec_is_the_recorded_one():
    saved = json.loads((DOCS / "records/brec-2-FGNN-trained-0.json").read_bytes())
    result = BRECResult(tuple(PairResult(**pair) for pair in saved["records"].values()))
    assert saved["settings"]["ridge"] is None
    assert len(result.pairs) == 400
    assert result.separated == [*range(110), *range(160, 320)]  # Those of 2-FWL.
    assert f"own, trained | {result.score} | 270 | {len(result.unreliable)} |" in RESULTS
