import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.parameter import UninitializedParameter, is_lazy

from pyg_expressive._graph import check_integer
from pyg_expressive._memory import memory_limit
from pyg_expressive.nn._modules import check_in_channels
from pyg_expressive.nn.conv._aggregating import Aggregating
from pyg_expressive.nn.ops import LINEAR_AGGRS, collect, scale_sum, spread, times_matrix
from pyg_expressive.nn.tuples import (
    Blocks,
    Layout,
    Link,
    Reduction,
    TupleModule,
    basis,
    bell,
    check_state,
    last_step,
    reductions,
)


class EquivariantLinear(TupleModule, Aggregating):
    r"""Any linear permutation-equivariant map from order :math:`k` to order :math:`l`.

    .. math:: h'_j = \sum_{P} \sum_{i \,:\, (i, j) \sim P} h_i W_P + \sum_{Q \,:\, j \sim Q} b_Q

    :math:`P` runs over the :math:`\mathrm{Bell}(k + l)` partitions of the positions (15 from
    order 2 to 2, 203 from 3 to 3) and :math:`Q` over those of the output positions. A tuple fits
    (:math:`\sim`) a partition if it is constant on each block. Channels are mixed after summing
    and before broadcasting, so no stack of the basis maps is ever built. On a sparse layout
    the sums run over the rows that exist.

    Args:
        in_channels: Input channels, or ``-1`` to take them from the first input.
        out_channels: Output channels.
        in_order: :math:`k`; 0 is one row a graph and 1 one row a node.
        out_order: :math:`l`.
        bias: Whether to learn the :math:`b_Q`.
        aggr: How each sum is scaled, as in :class:`FGNNConv`; ``"sum"`` is the formula.

    Attributes:
        weight: ``[Bell(k + l), in_channels, out_channels]``, in the order of :attr:`basis`.
        bias: ``[Bell(l), out_channels]``, in the order of :attr:`bias_basis`.

    Example:
        >>> from pyg_expressive.nn import TupleLayout
        >>> lin = EquivariantLinear(4, 8, in_order=2, out_order=1)
        >>> len(lin.basis), lin(torch.ones(13, 4), TupleLayout([3, 2])).shape
        (5, torch.Size([5, 8]))
    """

    @torch.inference_mode(False)
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        in_order: int = 2,
        out_order: int = 2,
        *,
        bias: bool = True,
        aggr: str | None = None,
    ) -> None:
        super().__init__()
        self._choose_aggr(aggr, LINEAR_AGGRS)
        self.in_channels = check_in_channels(in_channels)
        self.out_channels = check_integer("out_channels", out_channels, 1)
        self.in_order = check_integer("in_order", in_order, 0)
        self.out_order = check_integer("out_order", out_order, 0)
        self._check_weights_fit()
        self.weight: Parameter = UninitializedParameter()  # type: ignore[assignment]
        self.bias = Parameter(torch.zeros(bell(out_order), out_channels)) if bias else None
        if in_channels != -1:
            self._materialize(in_channels)

    @property
    def basis(self) -> list[Blocks]:
        """The partition of each weight. Input positions are numbered first, from 0."""
        return list(basis(self.in_order, self.out_order))

    @property
    def bias_basis(self) -> list[Blocks]:
        """The partition of the output positions of each bias."""
        return list(basis(0, self.out_order))

    def reset_parameters(self) -> None:
        if is_lazy(self.weight):
            return
        bound = 1 / math.sqrt(self.weight.size(0) * self.in_channels)
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)

    def forward(self, h: Tensor, layout: Layout) -> Tensor:
        """Maps a state of ``in_order`` and ``in_channels`` to one of ``out_order``."""
        self._check(h, layout)
        sources = self._reduce(h, layout)
        terms = self._mix(sources, layout)
        return self._expand(terms, layout)

    def _check(self, h: Tensor, layout: Layout) -> None:
        check_state(h, layout, self.in_order, self.in_channels)
        layout.require_batch()
        row_bytes = 2 * self.out_channels * h.element_size()
        layout.require_memory(
            layout.num_rows(self.out_order) * row_bytes, type(self).__name__, self.out_order
        )
        if self.in_channels == -1:
            self._materialize(h.size(1))

    def _reduce(self, h: Tensor, layout: Layout) -> dict[Reduction, Tensor]:
        """Every reduction of ``h`` that leaves no more axes than the output has."""
        k = self.in_order
        sums = {reductions(k, k)[0]: h}
        for axes in reversed(range(k)):
            for parent, children in _by_parent(reductions(k, axes)).items():
                links = [_link(child, layout) for child in children]
                sums.update(zip(children, collect(sums[parent], links), strict=True))
        return {
            r: scale_sum(total, layout, len(r.kept), len(r.summed), self.aggr).to(h.dtype)
            for r, total in sums.items()
            if len(r.kept) <= self.out_order
        }

    def _mix(self, sources: dict[Reduction, Tensor], layout: Layout) -> dict[Reduction, Tensor]:
        """Maps the reductions of the input to those of the output that have as many axes."""
        levels = [
            (axes, reductions(self.in_order, axes), reductions(self.out_order, axes))
            for axes in range(min(self.in_order, self.out_order) + 1)
        ]
        counts = [math.factorial(axes) * len(ins) * len(outs) for axes, ins, outs in levels]
        terms: dict[Reduction, Tensor] = {}
        for (axes, ins, outs), weight in zip(levels, self.weight.split(counts), strict=True):
            mixed = self._mix_level([sources[r] for r in ins], weight, layout, axes)
            if axes == 0 and self.bias is not None:
                mixed = mixed + self.bias.flatten().to(mixed.dtype)
            parts = mixed.chunk(len(outs), dim=1) if len(outs) > 1 else (mixed,)
            terms.update(zip(outs, parts, strict=True))
        return terms

    def _mix_level(
        self, sources: list[Tensor], weight: Tensor, layout: Layout, axes: int
    ) -> Tensor:
        """All terms with ``axes`` axes, side by side."""
        stacked = torch.cat(sources, dim=1) if len(sources) > 1 else sources[0]
        shape = (math.factorial(axes), len(sources), -1, self.in_channels, self.out_channels)
        matrices = weight.view(shape).transpose(2, 3).flatten(3).flatten(1, 2).unbind()
        mixed = times_matrix(stacked, matrices[0])
        permutations = list(itertools.permutations(range(axes)))
        for permutation, matrix in zip(permutations[1:], matrices[1:], strict=True):
            # Permuting the product rather than the input leaves no copy to keep for backward.
            term = times_matrix(stacked, matrix)
            mixed = spread(mixed, [term], [Link.permutation(layout, permutation)])
        return mixed

    def _expand(self, terms: dict[Reduction, Tensor], layout: Layout) -> Tensor:
        """The transpose of :meth:`_reduce`: broadcasts each term into the next larger one."""
        order = self.out_order
        for axes in range(order):
            present = [reduction for reduction in reductions(order, axes) if reduction in terms]
            for parent, children in _by_parent(present).items():
                links = [_link(child, layout) for child in children]
                terms[parent] = spread(terms.get(parent), [terms.pop(c) for c in children], links)
        return terms[reductions(order, order)[0]]

    def _check_weights_fit(self) -> None:
        positions = self.in_order + self.out_order
        # Bell(30) is past any memory, and larger ones would only be slow to compute.
        count = bell(min(positions, 30)) * abs(self.in_channels) * self.out_channels
        if 4 * count > memory_limit():
            raise MemoryError(
                f"The Bell({positions}) weight matrices from order {self.in_order} to order "
                f"{self.out_order} need over {4 * count / 1e9:,.1f} GB; use a lower order"
            )

    @torch.inference_mode(False)
    def _materialize(self, in_channels: int) -> None:
        self.in_channels = in_channels
        shape = (bell(self.in_order + self.out_order), in_channels, self.out_channels)
        self.weight.materialize(shape)  # type: ignore[attr-defined]
        self.reset_parameters()

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        # A lazy weight cannot be detached.
        super()._save_to_state_dict(destination, prefix, keep_vars or is_lazy(self.weight))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        weight = state_dict.get(prefix + "weight")
        if weight is not None and is_lazy(self.weight) and not is_lazy(weight):
            self._materialize(weight.size(1))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, {self.out_channels}, in_order={self.in_order}, "
            f"out_order={self.out_order}, bias={self.bias is not None}, aggr={self.aggr!r}"
        )


def _by_parent(children: Sequence[Reduction]) -> dict[Reduction, list[Reduction]]:
    families: dict[Reduction, list[Reduction]] = {}
    for child in children:
        families.setdefault(last_step(child).parent, []).append(child)
    return families


def _link(reduction: Reduction, layout: Layout) -> Link:
    """The step from a reduction's parent to it."""
    axes, (_, summed_axis, diagonal) = len(reduction.kept), last_step(reduction)
    if summed_axis is None:
        return Link.diagonal(layout, axes, diagonal)
    return Link.sum(layout, axes + 1, summed_axis)
