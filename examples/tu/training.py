"""Trains and scores one fold."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from experiment import recipe
from torch import Tensor
from torch_geometric.data import Data

from pyg_expressive.tasks import GraphPredictor
from tu import models
from tu.data import Fold


def epochs_for(num_graphs: int) -> int:
    """Twenty, or more of a small set, whose epochs have few steps."""
    return min(max(20, 10_000 // num_graphs), 100)


def run_fold(
    graphs: list[Data], fold: Fold, settings: Any, on_epoch: Callable[[], Any]
) -> dict[str, Any]:
    """The mean curves and test accuracy of ``settings.retrainings`` networks."""
    parts = [[graphs[i] for i in part] for part in fold]
    runs = [_train(*parts, settings, on_epoch) for _ in range(settings.retrainings)]
    result = {name: np.mean([run[name] for run in runs], axis=0).tolist() for name in runs[0]}
    if fold.test and len(runs) > 1:
        result["test_accuracies"] = [run["test_accuracy"] for run in runs]
    return result


def _train(
    train: list[Data],
    validation: list[Data],
    test: list[Data],
    settings: Any,
    on_epoch: Callable[[], Any],
) -> dict[str, Any]:
    """The predictor keeps its best epoch by validation, and is tested once, if at all."""
    classes = torch.cat([graph.y for graph in train]).unique()
    result: dict[str, Any] = {"validation_loss": [], "validation_accuracy": []}

    def score(chances: Tensor, part: list[Data]) -> tuple[float, float]:
        is_true = torch.cat([graph.y for graph in part]).unsqueeze(1) == classes
        loss = -(chances * is_true).sum(1).clamp(min=1e-9).log().mean()
        return float(loss), float(
            is_true.gather(1, chances.argmax(1, keepdim=True)).double().mean()
        )

    def record(chances: Tensor) -> None:
        for curve, value in zip(result.values(), score(chances, validation), strict=True):
            curve.append(value)
        on_epoch()

    seed = {"seed": int(torch.randint(2**20, ()))}  # Another for each fold and retraining.
    predictor = GraphPredictor(
        "classification",
        model=models.network(settings),
        batch_size=settings.batch_size,
        device=settings.device,
        progress=False,
        **recipe(settings) | seed,
    ).fit(train, validation, on_epoch=record)
    return result | ({"test_accuracy": score(predictor.predict(test), test)[1]} if test else {})
