import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from pyg_expressive._graph import as_index, check_integer, graph_sizes
from pyg_expressive.nn._modes import is_tracing, on_plain_indices
from pyg_expressive.nn.tuples._layout import Layout
from pyg_expressive.nn.tuples._plans import DensePlan, SizeGroup

T = TypeVar("T")
# Up to this order the numbers of rows are plain integers, which torch.compile can make symbolic.
_COUNTED_ORDERS = 6


class TupleLayout(Layout):
    r"""The dense :class:`Layout`: a row for every tuple of nodes of one graph,
    :math:`\sum_g n_g^k` in all.

    Args:
        sizes: The number of nodes of each graph. A tensor also sets the device.

    Example:
        >>> layout = TupleLayout([2, 1])
        >>> layout.num_rows(2)
        5
        >>> sorted(layout.tuples(2).tolist())
        [[0, 0], [0, 1], [1, 0], [1, 1], [2, 2]]
    """

    @torch.compiler.disable
    def __init__(self, sizes: Tensor | Sequence[int]) -> None:
        if not isinstance(sizes, Tensor):
            sizes = torch.tensor([check_integer("sizes", n, 0) for n in sizes], dtype=torch.long)
        if sizes.dim() != 1:
            raise ValueError(f"'sizes' must have shape [num_graphs], got {list(sizes.shape)}")
        self._group_by_size(as_index("sizes", sizes))

    @on_plain_indices
    @torch.inference_mode(False)
    def _group_by_size(self, sizes: Tensor) -> None:
        self._sizes = sizes.clone()
        ascending, self._graphs_by_size = self._sizes.sort(stable=True)
        counts = ascending.tolist()
        if counts and counts[0] < 0:
            raise ValueError(f"'sizes' must not be negative, got {counts[0]}")
        self._groups = tuple(
            SizeGroup(n, len(list(graphs))) for n, graphs in itertools.groupby(counts) if n > 0
        )
        self._plan = DensePlan.of(self._groups)
        self._num_rows = [self._count_rows(k) for k in range(1, _COUNTED_ORDERS + 1)]
        self._cache = {}

    @classmethod
    @torch.compiler.disable
    def from_batch(cls, batch: Tensor, batch_size: int | None = None) -> "TupleLayout":
        """The layout of PyG's sorted ``batch`` vector.

        Without ``batch_size``, graphs with no node at the end of the batch cannot be seen.
        """
        return cls(graph_sizes(batch, batch_size))

    @property
    def max_size(self) -> int:
        """The number of nodes of the largest graph."""
        return self._groups[-1].size if self._groups else 0

    @torch.inference_mode(False)
    def to(self, device: torch.device | str, non_blocking: bool = False) -> "TupleLayout":
        """The same layout on another device."""
        moved = object.__new__(type(self))
        vars(moved).update(vars(self), _cache={})
        moved._sizes = self._sizes.to(device, non_blocking=non_blocking)
        moved._graphs_by_size = self._graphs_by_size.to(device, non_blocking=non_blocking)
        return moved

    def num_rows(self, k: int) -> int:
        if (k := check_integer("k", k, 0)) == 0:
            return self.num_graphs
        return self._num_rows[k - 1] if k <= _COUNTED_ORDERS else self._count_rows(k)

    def plan(self, k: int) -> DensePlan:
        return self._plan

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TupleLayout) and self._sizes.tolist() == other._sizes.tolist()

    def __hash__(self) -> int:
        return hash(tuple(self._sizes.tolist()))

    def __repr__(self) -> str:
        return f"TupleLayout(num_graphs={self.num_graphs}, num_nodes={self.num_nodes})"

    def __getstate__(self) -> dict[str, Any]:
        return {"_sizes": self._sizes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._group_by_size(state["_sizes"])

    def _count_rows(self, k: int) -> int:
        return sum(graphs * size**k for size, graphs in self._groups)

    def _cached(self, key: Hashable, build: Callable[..., T], *arguments: Any) -> T:
        # In a compiled graph the index arithmetic is part of the graph, and so serves any batch.
        return build(*arguments) if is_tracing() else super()._cached(key, build, *arguments)

    def _build_selection(self, k: int, positions: tuple[int, ...]) -> Tensor:
        if not positions:
            self.require_memory(self.num_rows(k) * (k + 1) * 8, "Listing the tuples", k)
            order = self._graph_order(k)
            return order.repeat_interleave(self._sizes[order] ** k, output_size=self.num_rows(k))
        coordinates = self._coordinates(k)
        return self._rows_at(self.select(k, ()), [coordinates[p] for p in positions])

    def _locate(self, nodes: Sequence[Tensor]) -> Tensor:
        batch, (within,) = self.select(1, ()), self._coordinates(1)
        graph = batch[nodes[0]]
        rows = self._rows_at(graph, [within[column] for column in nodes])
        for column in nodes[1:]:
            rows = rows.where(batch[column] == graph, -1)
        return rows

    def _count_terms(self, k: int, summed: int) -> Tensor:
        return (self._sizes**summed)[self.select(k, ())].unsqueeze(1)

    def _rows_at(self, graph: Tensor, coordinates: Sequence[Tensor]) -> Tensor:
        """The rows of the tuples whose nodes, counted within ``graph``, are ``coordinates``."""
        offset, k = coordinates[0], len(coordinates)
        if k > 1:
            size = self._sizes.index_select(0, graph)
            for coordinate in coordinates[1:]:
                offset = offset * size + coordinate
        return self._first_rows(k).index_select(0, graph) + offset

    def _graph_order(self, k: int) -> Tensor:
        return self._graphs_by_size if k > 1 else torch.arange(self.num_graphs, device=self.device)

    def _first_rows(self, k: int) -> Tensor:
        def build() -> Tensor:
            order = self._graph_order(k)
            rows = self._sizes[order] ** k
            return torch.zeros_like(rows).index_copy(0, order, rows.cumsum(0) - rows)

        return self._cached(("first", k), build)

    def _coordinates(self, k: int) -> list[Tensor]:
        def build() -> list[Tensor]:
            graph = self.select(k, ())
            size = self._sizes.index_select(0, graph)
            rest = torch.arange(graph.size(0), device=self.device)
            rest -= self._first_rows(k).index_select(0, graph)
            digits = []
            for _ in range(k - 1):
                quotient = rest.div(size, rounding_mode="trunc")
                digits.append(rest - quotient * size)
                rest = quotient
            return [rest, *reversed(digits)]

        return self._cached(("coordinates", k), build) if k else []
