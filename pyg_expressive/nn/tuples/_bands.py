"""Pads graphs of many sizes to a few, for steps that cost some operations for each size."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pyg_expressive.nn.tuples._plans import SizeGroup


class Bands(NamedTuple):
    """Size groups, and the larger groups that runs of them become once they are padded."""

    groups: Sequence[SizeGroup]
    padded: Sequence[SizeGroup]

    @classmethod
    def of(cls, groups: Sequence[SizeGroup], k: int) -> "Bands":
        """Cuts where it saves most, until padding at most doubles the rows of order ``k``."""
        before = [0, *itertools.accumulate(group.graphs for group in groups)]
        rows = [group.size**k for group in groups]
        excess = before[-1] * rows[-1] - 2 * sum(group.rows(k) for group in groups)
        cuts = [0, len(groups)]
        while excess > 0:
            saved, cut = max(
                ((before[cut] - before[start]) * (rows[stop - 1] - rows[cut - 1]), cut)
                for start, stop in itertools.pairwise(cuts)
                for cut in range(start + 1, stop)
            )
            cuts, excess = sorted([*cuts, cut]), excess - saved
        padded = [
            SizeGroup(groups[stop - 1].size, before[stop] - before[start])
            for start, stop in itertools.pairwise(cuts)
        ]
        return cls(groups, padded)

    def slots(self, k: int, device: torch.device) -> Tensor:
        """Where each row of order ``k`` lies among the padded rows."""
        # A line is the run of rows that differ in their last node alone; padding moves it whole.
        table, bands = [], iter(self.padded)
        width = num_lines = num_rows = num_slots = 0
        for size, graphs in self.groups:
            width = width if size <= width else next(bands).size
            table.append((graphs * size ** (k - 1), size, width, num_lines, num_slots))
            num_lines += graphs * size ** (k - 1)
            num_rows += graphs * size**k
            num_slots += graphs * width**k
        columns = torch.tensor(table, device=device)
        lines = columns[:, 1:].repeat_interleave(columns[:, 0], dim=0, output_size=num_lines)
        sizes, widths, first_lines, starts = lines.unbind(1)
        rest, stride = torch.arange(num_lines, device=device) - first_lines, widths
        for _ in range(k - 1):
            starts = starts + rest % sizes * stride
            rest, stride = rest // sizes, stride * widths
        shifts = starts + rest * stride - (sizes.cumsum(0) - sizes)
        rows = torch.arange(num_rows, device=device)
        return rows.add_(shifts.repeat_interleave(sizes, output_size=num_rows))
