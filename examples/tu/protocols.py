"""How a fold is used, and which accuracy is reported."""

import statistics
from typing import Any

from tu.data import Fold

PROTOCOLS = {
    "errica": "Errica et al.: selected on validation, tested once",
    "xu": "Xu et al.: the best epoch of the mean held-out curve, which flatters",
    "validation": "validation only, for choosing settings",
}


def parts(fold: Fold, protocol: str) -> Fold:
    """What to train on, to score after every epoch, and to score once at the end."""
    if protocol == "xu":
        return Fold(fold.train + fold.validation, fold.test, [])
    return fold if protocol == "errica" else fold._replace(test=[])


def mean_curve(folds: list[dict[str, Any]]) -> list[float]:
    curves = [fold["validation_accuracy"] for fold in folds]
    return [statistics.mean(epoch) for epoch in zip(*curves, strict=True)]


def summary(folds: list[dict[str, Any]], protocol: str) -> str:
    """The mean accuracy and its standard deviation over the folds."""
    if protocol == "errica":
        accuracies = [fold["test_accuracy"] for fold in folds]
    else:
        curve = mean_curve(folds)
        accuracies = [fold["validation_accuracy"][curve.index(max(curve))] for fold in folds]
    return f"{statistics.mean(accuracies):.1%} ± {100 * statistics.pstdev(accuracies):.1f}"
