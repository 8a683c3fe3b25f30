import random

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from pyg_expressive.nn import FGNN, ColumnEmbedding
from pyg_expressive.tasks import FewLabels, Muon, fit
from pyg_expressive.tasks._optimizers import make_optimizers


def fit_a_weight(model, validate=lambda: 0.0, batches=(0,), scale=1.0, **options):
    options = {"epochs": 3, "progress": False} | options
    return fit(model, batches, lambda _: scale * model.weight.sum(), validate, **options)


def test_the_best_epoch_is_kept_and_the_rate_ends_at_zero(tmp_path):
    model, seen = torch.nn.Linear(1, 1), []

    def validate():
        seen.append(model.weight.item())
        return [float("nan"), 1.0, 2.0][len(seen) - 1]

    assert fit_a_weight(model, validate, lr=0.1, resume=tmp_path / "a.pt").error == 1
    assert seen[0] > seen[1] == model.weight.item() > seen[2]
    assert not model.training
    assert torch.load(tmp_path / "a.pt")["parts"][1]["param_groups"][0]["lr"] == 0
    with pytest.raises(ValueError, match="a run of other settings"):
        fit_a_weight(model, validate, lr=0.2, resume=tmp_path / "a.pt")


def test_a_file_resumes_only_the_model_that_made_it(tmp_path):
    model, options = torch.nn.Linear(1, 1), {"resume": tmp_path / "a.pt", "epochs": np.int64(2)}
    first = fit_a_weight(model, lambda: model.weight.sum(), **options)
    assert fit_a_weight(model, lambda: model.weight.sum(), **options) == first
    with pytest.raises(ValueError, match="another model or data"):
        fit_a_weight(model, lambda: model.weight.sum() + 1, **options)


def test_validation_may_skip_epochs_but_not_the_last():
    calls = []
    fit_a_weight(torch.nn.Linear(1, 1), lambda: calls.append(1) or 0, epochs=6, validate_every=3)
    assert len(calls) == 3


def test_the_callers_generators_are_left_alone():
    model = torch.nn.Linear(1, 1)
    before = random.getstate(), torch.get_rng_state().tolist()
    fit_a_weight(model, lambda: random.random() + torch.rand(()))
    assert (random.getstate(), torch.get_rng_state().tolist()) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scale": torch.inf}, "epoch 1 is not finite"),
        ({"validate": lambda: torch.nan}, "No validation error was finite"),
        ({"batches": []}, "'batches' is empty"),
        ({"epochs": 0}, "'epochs' must be at least 1"),
        ({"optimizer": "sgd"}, "'optimizer' must be one of"),
        ({"model": torch.nn.LazyLinear(1)}, "lazy weights"),
    ],
)
def test_what_cannot_train_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        fit_a_weight(**{"model": torch.nn.Linear(1, 1)} | options)


@pytest.mark.parametrize("kind", ["muon", "adam"])
def test_weight_decay_shrinks_every_weight_alike(kind):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 1))
    expected = [weight.detach() * (1 - 0.1 * 0.5) for weight in model.parameters()]
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)
    for optimizer in make_optimizers(model, kind, 0.1, 0.5):
        optimizer.step()
    torch.testing.assert_close(list(model.parameters()), expected)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_muon_gets_the_hidden_matrices_alone(wrapped, compiled):
    model = FGNN(4, 4, 1, level="edge", radius=1, node_encoder=ColumnEmbedding([3], 4))
    graph = Data(y=torch.tensor([0]), train_mask=torch.tensor([True]), num_nodes=1)
    whole = FewLabels(model, graph) if wrapped else model
    whole = torch.compile(whole) if compiled else whole
    adam, muon = (set(o.param_groups[0]["params"]) for o in make_optimizers(whole, "muon", 0.1, 0))
    inner = [*model.blocks.parameters(), *model.head.readout.parameters(), model.head.mlp[0].weight]
    assert muon == {weight for weight in inner if weight.dim() == 2}
    assert adam == set(whole.parameters()) - muon


def test_muon_takes_the_steps_of_torchs_up_to_its_rounding():
    torch.manual_seed(0)
    starts = [torch.randn(shape) for shape in [(16, 16), (32, 8), (8, 32), (32, 8), (4, 4)]]
    ours, theirs = ([start.clone().requires_grad_() for start in starts] for _ in range(2))
    optimizers = [Muon(ours, 0.1, 0.2)]
    optimizers += [torch.optim.Muon(theirs, 0.1, 0.2, adjust_lr_fn="match_rms_adamw")]
    for _ in range(4):
        for number in range(4):  # The last matrix never has a gradient.
            ours[number].grad = theirs[number].grad = 10**number * torch.randn_like(ours[number])
        for optimizer in optimizers:
            optimizer.step()
    for start, found, expected in zip(starts, ours, theirs, strict=True):
        assert (found - expected).norm() <= 0.03 * (expected - start).norm()
