"""BREC's own protocol for one pair: train to tell the graphs apart, then test the difference."""

import math

import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_expressive._caller import Caller, relabel

NUM_OUTPUTS = 16
NUM_RELABELLINGS = 32
BATCH_SIZE = 16
MAX_EPOCHS = 20
LEARNING_RATE = WEIGHT_DECAY = 1e-4
GOOD_LOSS = 0.2
THRESHOLD = 72.34


def train_and_test(
    model: torch.nn.Module, first: Data, second: Data, ridge: float
) -> tuple[float, float]:
    """Returns T² between the two graphs, and between the first and itself."""
    weights = [weight for weight in model.parameters() if weight.is_floating_point()]
    if not weights:
        raise ValueError("The trained protocol needs a model with parameters")
    call = Caller(model, weights[0].dtype)
    batches = _relabelled_batches(first, second)
    _train(model, call, batches)
    model.eval()
    with torch.no_grad():
        between = torch.cat([_differences(call, batch) for batch in batches])
        within = torch.cat([_differences(call, b) for b in _relabelled_batches(first, first)])
    return t_squared(between, ridge), t_squared(within, ridge)


def judge(statistic: float, control: float) -> tuple[bool, bool]:
    """Whether the pair counts as separated, and whether it passes the reliability check."""
    alike = math.isclose(statistic, control, rel_tol=1e-5, abs_tol=1e-6)
    return statistic > THRESHOLD and not alike, control < THRESHOLD


def t_squared(differences: Tensor, ridge: float) -> float:
    """``mean(D)ᵀ pinv(cov(D) + ridge · I) mean(D)`` for the rows of ``D``; NaN if any is."""
    differences = differences.double().cpu()
    mean, covariance = differences.mean(0), differences.t().cov()
    if not covariance.isfinite().all():
        return math.nan
    return float(mean @ torch.linalg.pinv(covariance + ridge * torch.eye(len(mean))) @ mean)


def _relabelled_batches(first: Data, second: Data) -> list[list[Data]]:
    copies = [relabel(g, torch.default_generator)[0] for g in [first, second] * NUM_RELABELLINGS]
    return [copies[start : start + BATCH_SIZE] for start in range(0, len(copies), BATCH_SIZE)]


def _embed(call: Caller, batch: list[Data]) -> tuple[Tensor, Tensor]:
    groups = [batch] if call.takes_batch else [[graph] for graph in batch]
    out = torch.cat([call.rows(group, "graph") for group in groups])
    if out.size(1) != NUM_OUTPUTS:
        raise ValueError(
            f"The trained protocol's threshold is for a model with {NUM_OUTPUTS} outputs, "
            f"but this one has {out.size(1)}"
        )
    return out[0::2], out[1::2]


def _differences(call: Caller, batch: list[Data]) -> Tensor:
    return torch.sub(*_embed(call, batch))


@torch.enable_grad()
def _train(model: torch.nn.Module, call: Caller, batches: list[list[Data]]) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
    model.train()
    for _ in range(MAX_EPOCHS):
        mean_loss = 0.0
        for batch in batches:
            optimizer.zero_grad()
            left, right = _embed(call, batch)
            loss = torch.nn.functional.cosine_embedding_loss(left, right, -left.new_ones(len(left)))
            loss.backward()
            optimizer.step()
            mean_loss += loss.item() / len(batches)
        if mean_loss < GOOD_LOSS:
            break
        scheduler.step(mean_loss)
