"""Decides which outputs of a network differ by more than rounding."""

import contextlib
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data
from tqdm import tqdm

from pyg_expressive._caller import Caller, count_rows, relabel
from pyg_expressive.nn import TupleLift
from pyg_expressive.separation._partition import Partition

# Outputs differ if they are this many times further apart than relabellings of one graph.
MARGIN = 100
# Noise is a share of the outputs' size. Float64 rounding gives about 1e-15, float32 1e-7.
MAX_NOISE = 1e-6
NOT_INVARIANT = 1e-3
# Small batches stay in the processor's cache.
TUPLES_PER_BATCH = 2**14


class UnreliableModelError(ValueError):
    """The model's outputs allow no verdict: they are NaN, too noisy, or depend on node order."""


@torch.no_grad()
def partition_by_output(
    model: torch.nn.Module, graphs: list[Data], level: str, progress: bool, warn: bool = True
) -> Partition:
    """The classes of one model. Draws relabellings from torch's global generator.

    ``warn`` says whether to report a class that is wider than the noise.
    """
    call = Caller(model.double().eval(), torch.float64)
    original = torch.cat(_run(call, graphs, level, progress))
    if len(original) == 0:
        return Partition([])

    # Other batches too, so that a model which mixes graphs shows it.
    order = torch.randperm(len(graphs)).tolist()
    copies = [relabel(graphs[i], torch.default_generator) for i in order]
    with _last_digits_changed(model):
        outputs = _run(call, [graph for graph, _ in copies], level, progress)
    restored = {
        i: out[rows[level]] for i, out, (_, rows) in zip(order, outputs, copies, strict=True)
    }
    relabelled = torch.cat([restored[i] for i in range(len(graphs))])

    finite = original.isfinite().all(1) & relabelled.isfinite().all(1)
    if not finite.all():
        raise UnreliableModelError(
            f"The model returns NaN or infinity for {level} {int((~finite).nonzero()[0])}"
        )
    epsilon = torch.finfo(original.dtype if original.is_floating_point() else torch.float64).eps
    original, relabelled = _rescale(original.double(), relabelled.double())
    noise, worst = (original - relabelled).abs().amax(1).max(0)
    _check_noise(
        float(noise), f"{level} {int(worst)}", "invariant" if level == "graph" else "equivariant"
    )
    # A model without weights may show no noise at all.
    floor = epsilon * max(float(original.abs().max()), 1.0)
    threshold = MARGIN * max(float(noise), floor)
    classes = _cluster(original, threshold)
    if warn:
        _check_widths(original, classes, threshold)
    return classes


@contextlib.contextmanager
def _last_digits_changed(model: torch.nn.Module) -> Iterator[None]:
    """Moves each weight by about one rounding error, for a while.

    Relabelling a very symmetric graph changes no rounding error, and so would not show how much
    the model magnifies those that come with another place in the batch, or an equivalent graph.
    """
    weights = [w for w in model.parameters() if not is_lazy(w) and w.is_floating_point()]
    saved = [weight.clone() for weight in weights]
    for weight in weights:
        weight.addcmul_(
            weight, 2 * torch.rand_like(weight) - 1, value=torch.finfo(weight.dtype).eps
        )
    try:
        yield
    finally:
        for weight, value in zip(weights, saved, strict=True):
            weight.copy_(value)


def _run(call: Caller, graphs: list[Data], level: str, progress: bool) -> list[Tensor]:
    # A pooling that is not told the batch's size has no rows for empty graphs at its end.
    filler = sorted((g for g in graphs if g.num_nodes), key=lambda g: g.num_nodes)[:1]
    outputs: list[Tensor] = []
    with contextlib.ExitStack() as stack:
        if progress:  # Even a disabled bar starts a thread.
            bar = stack.enter_context(tqdm(total=len(graphs), unit="graph", leave=False))
        for batch in _batches(call, graphs):
            run = batch + filler if call.takes_batch and batch[-1].num_nodes == 0 else batch
            rows = call.rows(run, level).cpu().split([count_rows(graph, level) for graph in run])
            outputs += rows[: len(batch)]
            if progress:
                bar.update(len(batch))
    return outputs


def _batches(call: Caller, graphs: list[Data]) -> Iterator[list[Data]]:
    assert isinstance(call.model, torch.nn.Module)
    orders = [m.k for m in call.model.modules() if isinstance(m, TupleLift)]
    budget = TUPLES_PER_BATCH if call.takes_batch else 0
    batch: list[Data] = []
    rows = 0
    for graph in graphs:
        cost = max(graph.num_nodes, 1) ** max(orders, default=1)
        if batch and rows + cost > budget:
            yield batch
            batch, rows = [], 0
        batch.append(graph)
        rows += cost
    yield batch


def _rescale(original: Tensor, relabelled: Tensor) -> tuple[Tensor, Tensor]:
    """Linear up to the typical output and logarithmic beyond, like rounding errors themselves.

    So one threshold serves all graphs, and a huge one does not drown the small ones.
    """
    sizes = original.abs().amax(1)
    typical = sizes[sizes > 0].median() if sizes.any() else 1.0
    return (original / typical).asinh(), (relabelled / typical).asinh()


def _check_noise(noise: float, item: str, symmetry: str) -> None:
    change = f"relabelling changes the output for {item} by {noise:.1e} of its size"
    if noise > NOT_INVARIANT:
        raise UnreliableModelError(
            f"The model is not {symmetry}: {change}. It depends on the order of nodes or arcs, "
            f"on the other graphs of a batch or on random numbers, or it blows up rounding errors"
        )
    if noise > MAX_NOISE:
        raise UnreliableModelError(
            f"The model is too noisy to judge: {change}, and the limit is {MAX_NOISE:.0e}. "
            f"Use fewer layers or smaller weights, and let it compute in float64 throughout"
        )


def _cluster(outputs: Tensor, threshold: float) -> Partition:
    """Splits classes at each gap over ``threshold`` in a channel, until none is left."""
    classes, before = torch.zeros(len(outputs), dtype=torch.long), 0
    while (num_classes := int(classes.max()) + 1) not in (before, len(outputs)):
        before = num_classes
        for channel in outputs.t():
            order = channel.argsort()
            order = order[classes[order].argsort(stable=True)]
            starts = (channel[order].diff() > threshold) | (classes[order].diff() > 0)
            classes[order[1:]] = starts.cumsum(0)
    return Partition(classes)


def _check_widths(outputs: Tensor, classes: Partition, threshold: float) -> None:
    index = classes.classes[:, None].expand_as(outputs)
    blank = outputs.new_zeros(classes.num_classes, outputs.size(1))
    highest = blank.scatter_reduce(0, index, outputs, "amax", include_self=False)
    lowest = blank.scatter_reduce(0, index, outputs, "amin", include_self=False)
    if (highest - lowest).max() > threshold:
        warnings.warn(
            "The model is too noisy to judge some items: their outputs lie so close together that "
            "they were put in one class, although its ends differ. It may separate more than this",
            RuntimeWarning,
            stacklevel=6,
        )
