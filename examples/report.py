"""Makes a Markdown table for each task from the records that the examples saved.

For those of tu_benchmark.py there is tu_report.py.
"""

import argparse
import json
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiment import spread

COLUMNS = ["Data", "Model", "Figure", "Validation", "Test", "Runs", "Parameters", "Time a run"]
COLUMNS += ["Commit", "Record"]


def rows(record: dict[str, Any], key: str) -> Iterator[list[str]]:
    settings, runs = record["settings"], record["runs"]
    for figure in runs[0]["validation"]:
        tested = [run["test"][figure] for run in runs if "test" in run]
        test = spread(tested) if tested else ""
        yield [
            settings["dataset"],
            settings["model"],
            figure,
            spread([run["validation"][figure] for run in runs]),
            f"{test} ({len(tested)} of the runs)" if 0 < len(tested) < len(runs) else test,
            str(len(runs)),
            f"{runs[0]['parameters']:,}",
            f"{statistics.mean(run['seconds'] for run in runs):.0f} s",
            ", ".join(sorted({run["commit"] or "unknown" for run in runs})),
            key,
        ]


def as_text(cell: str) -> str:
    """A user's graph is named after its file, which may hold any character."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(cell.split()))


def tables(folder: Path) -> dict[str, str]:
    by_task: dict[str, list[list[str]]] = {}
    for path in sorted(folder.glob("*/*.json")):
        try:
            record = json.loads(path.read_bytes())
            by_task.setdefault(record["task"], []).extend(rows(record, path.stem[-8:]))
        except (ValueError, LookupError, TypeError):
            raise ValueError(f"{path} is not the record of an example") from None
    if not by_task:
        raise ValueError(f"{folder} holds no records; they are looked for in its folders")
    head = [COLUMNS, ["---"] * len(COLUMNS)]
    return {
        task: "\n".join(f"| {' | '.join(map(as_text, row))} |" for row in head + body)
        for task, body in by_task.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default="results", help="their folder")
    try:
        found = tables(parser.parse_args().results)
    except ValueError as error:
        parser.error(str(error))
    print("\n\n".join(f"## {task}\n\n{table}" for task, table in found.items()))


if __name__ == "__main__":
    main()
