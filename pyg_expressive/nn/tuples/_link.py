from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from pyg_expressive.nn.tuples._layout import Layout


class Link(NamedTuple):
    """A linear map from a state to another: sums of groups of rows, or some of its rows."""

    num_rows: int
    num_groups: int
    groups: Tensor | None  # For each row of the state, the sum that it goes into.
    picked: Tensor | None  # For each row of the result, the one row that it is.

    @classmethod
    def sum(cls, layout: Layout, k: int, position: int) -> "Link":
        others = [p for p in range(k) if p != position]
        return cls(layout.num_rows(k), layout.num_rows(k - 1), layout.select(k, others), None)

    @classmethod
    def diagonal(cls, layout: Layout, order: int, positions: Sequence[int]) -> "Link":
        """Gives each tuple ``i`` of ``order`` the row of ``(i[p] for p in positions)``."""
        rows = layout.select(order, positions)
        return cls(layout.num_rows(len(positions)), layout.num_rows(order), None, rows)

    @classmethod
    def permutation(cls, layout: Layout, positions: Sequence[int]) -> "Link":
        """Spreading along it gives each tuple ``i`` the row of ``(i[p] for p in positions)``."""
        k = len(positions)
        inverse = layout.select(k, [positions.index(p) for p in range(k)])
        return cls(layout.num_rows(k), layout.num_rows(k), layout.select(k, positions), inverse)
