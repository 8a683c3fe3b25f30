"""Makes a table, and a plot of the learning curves, from what ``tu_benchmark.py`` saved."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from tu import data, models, protocols


def print_table(records: dict[Path, Any]) -> None:
    print("| Set | Model | Protocol | Accuracy | Folds | Time | Run |")
    print("|---|---|---|---|---|---|---|")
    for path, record in records.items():
        settings, folds = record["settings"], record["folds"]
        cells = [
            settings["dataset"],
            models.display_name(settings["model"], settings["k"]),
            settings["protocol"],
            protocols.summary(folds, settings["protocol"]),
            f"{len(folds)}{', not comparable' if len(folds) < data.NUM_FOLDS else ''}",
            f"{sum(fold['seconds'] for fold in folds):.0f} s",
            path.stem[-8:],
        ]
        print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|")


def plot(records: dict[Path, Any], path: Path) -> None:
    panels: dict[str, list[tuple[str, list[float]]]] = {}
    for record in records.values():
        settings = record["settings"]
        if settings["model"] != models.KERNEL:
            name = models.display_name(settings["model"], settings["k"])
            curves = panels.setdefault(f"{settings['dataset']}, {settings['protocol']}", [])
            curves.append((name, protocols.mean_curve(record["folds"])))
    figure = Figure(figsize=(4 * max(len(panels), 1), 3.2), layout="constrained")
    for position, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), position, xlabel="epoch")
        axes.set_title(title, parse_math=False)
        axes.set_ylabel("held-out accuracy, mean of the folds")
        for name, curve in curves:
            axes.plot(range(1, len(curve) + 1), curve, label=name)
        axes.legend()
    figure.savefig(path)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default="results", help="their folder")
    parser.add_argument("--plot", type=Path, help="where to save the learning curves")
    options = parser.parse_args(argv)
    records = {}
    for path in sorted(options.results.glob("*.json")):
        try:
            records[path] = json.loads(path.read_bytes())
            protocols.summary(records[path]["folds"], records[path]["settings"]["protocol"])
        except (ValueError, LookupError, TypeError):
            parser.error(f"{path} was not written by tu_benchmark.py")
    if not records:
        parser.error(f"{options.results} holds no results")
    print_table(records)
    if options.plot:
        plot(records, options.plot)


if __name__ == "__main__":
    main()
