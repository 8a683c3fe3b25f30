"""Groups outputs that lie within their errors of one another."""

import warnings

import torch
from torch import Tensor

from pyg_expressive.separation._partition import Partition


def cluster(outputs: Tensor, threshold: float, slack: Tensor, warn: bool) -> Partition:
    """Splits classes at each gap over their tolerance in a channel, until none is left.

    A class's tolerance is the spread of its rows of ``slack``, or at least ``threshold``. So an
    error that moves all its items alike, as they share its cause, hides no difference between them.
    ``warn`` says whether to report a class that is wider than its tolerance.
    """
    classes, before = torch.zeros(len(outputs), dtype=torch.long), 0
    tolerance = outputs.new_zeros(len(outputs))
    while (num_classes := int(classes.max()) + 1) not in (before, len(outputs)):
        before = num_classes
        tolerance = _widths(slack, classes).clamp(min=threshold)
        for channel in outputs.t():
            order = channel.argsort()
            order = order[classes[order].argsort(stable=True)]
            starts = (channel[order].diff() > tolerance[order[1:]]) | (classes[order].diff() > 0)
            classes[order[1:]] = starts.cumsum(0)
    if warn and (_widths(outputs, classes) > tolerance).any():
        warnings.warn(
            "The model is too noisy to judge some items: their outputs lie so close together that "
            "they were put in one class, although its ends differ. It may separate more than this",
            RuntimeWarning,
            stacklevel=9,
        )
    return Partition(classes)


def _widths(rows: Tensor, classes: Tensor) -> Tensor:
    """For each item, the largest range that a column has in its class."""
    if rows.size(1) == 0:
        return rows.new_zeros(len(rows))
    index = classes[:, None].expand_as(rows)
    blank = rows.new_zeros(int(classes.max()) + 1, rows.size(1))
    highest = blank.scatter_reduce(0, index, rows, "amax", include_self=False)
    lowest = blank.scatter_reduce(0, index, rows, "amin", include_self=False)
    return (highest - lowest).amax(1)[classes]
