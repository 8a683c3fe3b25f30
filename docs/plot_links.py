"""Draws images/links.png from the records of examples/links.py."""

import json
import statistics
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent
# Zhang and Chen (2018).
SEAL = {"USAir": 0.9662, "NS": 0.9885, "Yeast": 0.9791, "Power": 0.8761, "Router": 0.9638}
MODELS = {
    "fgnn": {"label": "sparse 2-FGNN", "color": "#0b62a4", "marker": "o"},
    "mpnn": {"label": "MPNN", "color": "#d9822b", "marker": "s"},
    "resource-allocation": {"label": "resource allocation", "color": "#808080", "marker": "D"},
}


def recorded_aucs(dataset: str, model: str) -> list[float]:
    (path,) = (DOCS / "records/tasks/links").glob(f"{dataset.lower()}-{model}-*.json")
    return [run["test"]["AUC"] for run in json.loads(path.read_bytes())["runs"]]


def main() -> None:
    figure = Figure(figsize=(7.5, 3.2), dpi=130, layout="constrained")
    axes, rows, keys = figure.add_subplot(), range(len(SEAL)), []
    for shift, (model, style) in zip((-0.2, 0, 0.2), MODELS.items(), strict=True):
        aucs = [recorded_aucs(dataset, model) for dataset in SEAL]
        means, spreads = list(map(statistics.mean, aucs)), list(map(statistics.pstdev, aucs))
        heights = [row + shift for row in rows]
        keys.append(axes.errorbar(means, heights, xerr=spreads, linestyle="none", **style))
    keys += axes.plot(SEAL.values(), rows, "k|", markersize=24, label="SEAL, published")
    axes.set_yticks(rows, SEAL)
    axes.set(xlim=(0.5, 1), ylim=(len(SEAL) - 0.5, -0.5))
    axes.set_xlabel("AUC on held-out links, over five splits (0.5 is guessing)")
    axes.hlines([row + 0.5 for row in rows], 0.5, 1, color="0.9", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles=keys, loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(DOCS / "images/links.png")


if __name__ == "__main__":
    main()
