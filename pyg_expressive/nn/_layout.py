import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from pyg_expressive._graph import as_index, check_integer, check_tensor, graph_sizes
from pyg_expressive._memory import require_memory

T = TypeVar("T")


class SizeGroup(NamedTuple):
    """The graphs of one size. Their rows are consecutive and view as ``[graphs, n, …, n]``."""

    size: int
    graphs: int

    def rows(self, k: int) -> int:
        return self.graphs * self.size**k


class TupleLayout:
    r"""Says which tuple of nodes each row of a state belongs to.

    A state of order :math:`k` is a plain tensor :math:`[\sum_g n_g^k, C]` with no padding. It
    stands beside its layout as ``x`` stands beside ``edge_index``, and one immutable layout
    serves every order. Order 0 has a row for each graph and order 1 is PyG's node order. From
    order 2 on the row order is private: use :meth:`tuples`, :meth:`batch` or :meth:`to_dense`.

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
    @torch.inference_mode(False)
    def __init__(self, sizes: Tensor | Sequence[int]) -> None:
        if not isinstance(sizes, Tensor):
            sizes = torch.tensor([check_integer("sizes", n, 0) for n in sizes], dtype=torch.long)
        self._sizes = as_index("sizes", sizes).clone()
        if sizes.dim() != 1:
            raise ValueError(f"'sizes' must have shape [num_graphs], got {list(sizes.shape)}")
        ascending, self._graphs_by_size = self._sizes.sort(stable=True)
        counts = ascending.tolist()
        if counts and counts[0] < 0:
            raise ValueError(f"'sizes' must not be negative, got {counts[0]}")
        self._groups = tuple(
            SizeGroup(n, len(list(graphs))) for n, graphs in itertools.groupby(counts) if n > 0
        )
        self._cache: dict[Hashable, Any] = {}

    @classmethod
    @torch.compiler.disable
    def from_batch(cls, batch: Tensor, batch_size: int | None = None) -> "TupleLayout":
        """The layout of PyG's sorted ``batch`` vector.

        Without ``batch_size``, graphs with no node at the end of the batch cannot be seen.
        """
        return cls(graph_sizes(batch, batch_size))

    @property
    def sizes(self) -> Tensor:
        """The number of nodes of each graph."""
        return self._sizes.clone()

    @property
    def device(self) -> torch.device:
        return self._sizes.device

    @property
    def num_graphs(self) -> int:
        return self._sizes.numel()

    @property
    def num_nodes(self) -> int:
        return self.num_rows(1)

    @property
    def max_size(self) -> int:
        """The number of nodes of the largest graph."""
        return self._groups[-1].size if self._groups else 0

    def to(self, device: torch.device | str) -> "TupleLayout":
        """The same layout on another device."""
        return TupleLayout(self._sizes.to(device))

    @torch.compiler.disable
    def num_rows(self, k: int) -> int:
        """The number of rows of a state of order ``k``."""
        if check_integer("k", k, 0) == 0:
            return self.num_graphs
        return sum(group.rows(k) for group in self._groups)

    @torch.compiler.disable
    def tuples(self, k: int) -> Tensor:
        """Each row's nodes, as indices into the batch: ``[rows, k]``."""
        if check_integer("k", k, 0) == 0:
            return self._sizes.new_empty(self.num_graphs, 0)
        return torch.stack([self._select(k, (position,)) for position in range(k)], dim=1)

    @torch.compiler.disable
    def batch(self, k: int) -> Tensor:
        """Each row's graph: ``[rows]``. Not sorted from order 2 on."""
        return self._select(check_integer("k", k, 0), ()).clone()

    @torch.compiler.disable
    def to_dense(self, h: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Pads a state with zeros to ``[B, N, …, N, C]``.

        Also returns the mask ``[B, N, …, N]`` of the entries that are not padding.
        """
        self._check_state(h, k)
        shape = (self.num_graphs, *[self.max_size] * k)
        entries = self.num_graphs * self.max_size**k
        self._require_bytes(entries * h.size(1) * h.element_size(), "Padding", k)
        index = (self._select(k, ()), *self._coordinates(k))
        dense = h.new_zeros(*shape, h.size(1))
        dense[index] = h
        mask = h.new_zeros(shape, dtype=torch.bool)
        mask[index] = True
        return dense, mask

    @torch.compiler.disable
    def from_dense(self, d: Tensor, k: int) -> Tensor:
        """The state held by a padded tensor ``[B, N, …, N, C]``; the padding is not read."""
        check_tensor("d", d)
        if (
            d.dim() != check_integer("k", k, 0) + 2
            or d.size(0) != self.num_graphs
            or any(n < self.max_size for n in d.shape[1:-1])
        ):
            expected = ", ".join([str(self.num_graphs), *["N"] * k, "channels"])
            raise ValueError(
                f"'d' must have shape [{expected}] with N >= {self.max_size}, got {list(d.shape)}"
            )
        return d[(self._select(k, ()), *self._coordinates(k))]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TupleLayout) and self._sizes.tolist() == other._sizes.tolist()

    def __hash__(self) -> int:
        return hash(tuple(self._sizes.tolist()))

    def __repr__(self) -> str:
        return f"TupleLayout(num_graphs={self.num_graphs}, num_nodes={self.num_nodes})"

    # The rest is for the layers of this package.

    def _select(self, k: int, positions: tuple[int, ...]) -> Tensor:
        """For each tuple ``i`` of order ``k``, the row of ``(i[p] for p in positions)``.

        Gathering or scattering along this index permutes, broadcasts, sums or takes a diagonal,
        in one operation for the whole batch.
        """

        def build() -> Tensor:
            if not positions:
                return self._graph_of_rows(k)
            coordinates = self._coordinates(k)
            return self._locate(self._select(k, ()), [coordinates[p] for p in positions])

        return self._cached(("select", k, positions), build)

    def _locate(self, graph: Tensor, coordinates: Sequence[Tensor]) -> Tensor:
        """The rows of the tuples whose nodes, counted within ``graph``, are ``coordinates``."""
        offset = coordinates[0]
        if len(coordinates) > 1:
            size = self._sizes.index_select(0, graph)
            for coordinate in coordinates[1:]:
                offset = torch.addcmul(coordinate, offset, size)
        return self._first_rows(len(coordinates)).index_select(0, graph) + offset

    def _locate_pairs(self, pairs: Tensor) -> Tensor:
        """The rows of order 2 of node pairs ``[2, E]``, each within one graph."""
        within = self._coordinates(1)[0]
        return self._locate(self._select(1, ())[pairs[0]], [within[pairs[0]], within[pairs[1]]])

    def _graph_order(self, k: int) -> Tensor:
        return self._graphs_by_size if k > 1 else torch.arange(self.num_graphs, device=self.device)

    def _graph_of_rows(self, k: int) -> Tensor:
        rows = self.num_rows(k)
        self._require_bytes(rows * (k + 1) * 8, "Listing the tuples", k)
        order = self._graph_order(k)
        return order.repeat_interleave(self._sizes[order] ** k, output_size=rows)

    def _first_rows(self, k: int) -> Tensor:
        def build() -> Tensor:
            order = self._graph_order(k)
            rows = self._sizes[order] ** k
            return torch.empty_like(rows).index_copy_(0, order, rows.cumsum(0) - rows)

        return self._cached(("first", k), build)

    def _coordinates(self, k: int) -> list[Tensor]:
        """Each row's nodes, counted from the start of their graph."""

        def build() -> list[Tensor]:
            if k == 0:
                return []
            graph = self._select(k, ())
            size = self._sizes.index_select(0, graph)
            rest = torch.arange(len(graph), device=self.device)
            rest -= self._first_rows(k).index_select(0, graph)
            digits = []
            for _ in range(k - 1):
                quotient = rest.div(size, rounding_mode="trunc")
                digits.append(torch.addcmul(rest, quotient, size, value=-1))
                rest = quotient
            return [rest, *reversed(digits)]

        return self._cached(("coordinates", k), build)

    def _row_sizes(self, k: int) -> Tensor:
        """The number of nodes of each row's graph: ``[rows, 1]``."""
        return self._cached(("sizes", k), lambda: self._sizes[self._select(k, ())].unsqueeze(1))

    def _cached(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._cache:
            # Indices made in inference mode could not be saved for a later backward pass.
            with torch.inference_mode(False):
                self._cache[key] = build()
        return self._cache[key]

    def _check_state(self, h: Tensor, k: int, in_channels: int = -1) -> None:
        check_tensor("h", h)
        if h.dim() != 2 or h.size(0) != self.num_rows(k):
            raise ValueError(
                f"'h' must have shape [{self.num_rows(k)}, channels] to be a state of order {k} "
                f"in this layout, got {list(h.shape)}"
            )
        if in_channels not in (-1, h.size(1)):
            raise ValueError(f"'h' has {h.size(1)} channels, but 'in_channels' is {in_channels}")
        if h.device != self.device:
            raise ValueError(f"'h' is on {h.device}, but 'layout' is on {self.device}")

    def _require_bytes(self, num_bytes: int, work: str, k: int) -> None:
        require_memory(num_bytes, work, num_nodes=self.max_size, order=k, device=self.device)


def check_state(h: Tensor, layout: TupleLayout, k: int, in_channels: int = -1) -> None:
    """Checks the two arguments of a dense layer."""
    if not isinstance(layout, TupleLayout):
        raise TypeError(
            f"'layout' must be a TupleLayout, got {type(layout).__name__}. Dense layers take what "
            f"TupleLift returns; wrap them in Lifted to call them with 'x' and 'edge_index'"
        )
    layout._check_state(h, k, in_channels)
