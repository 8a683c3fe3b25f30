from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pyg_expressive._graph import check_choice, check_integer
from pyg_expressive.nn._compiled import can_fuse
from pyg_expressive.nn._fused_fgnn import fused_layer
from pyg_expressive.nn._layout import TupleLayout, check_state
from pyg_expressive.nn._modules import (
    ModuleChoice,
    apply_to_state,
    as_module,
    check_in_channels,
    mlp,
    reset_children,
)
from pyg_expressive.nn._perceptron import Perceptron
from pyg_expressive.nn._product import folklore_product
from pyg_expressive.nn._reduce import LINEAR_AGGRS, SIZE_EXPONENTS


class FGNNConv(torch.nn.Module):
    r"""The folklore layer of order :math:`k`, as in `"Expressive Power of Invariant and
    Equivariant Graph Neural Networks" <https://arxiv.org/abs/2006.15646>`_. A stack of them
    separates what :math:`k`-FWL, that is :math:`(k + 1)`-WL, does.

    .. math:: h'_i = f_0\Big(h_i, \sum_{j \in [n]} \prod_{w=1}^k f_w(h_{i[w \to j]})\Big)

    :math:`i[w \to j]` is the tuple :math:`i` with position :math:`w` replaced by :math:`j`, and
    the product goes channel by channel. At :math:`k = 2` it is a matrix product for each channel,
    as in PPGN. Time grows as :math:`n^{k+1}` and memory as :math:`n^k`.

    Args:
        in_channels: Input channels, or ``-1`` to take them from the first input.
        out_channels: The width of the default modules.
        k: The order, at least 2.
        factors: :math:`f_1, \dots, f_k`, used as they are. By default two-layer perceptrons.
        update_nn: :math:`f_0`, which gets the concatenation of its two arguments. By default a
            two-layer perceptron, which is sized by the first input if ``factors`` are given.
        aggr: ``"sum"``, or ``"mean"`` or ``"sqrt"`` to divide the sum by :math:`n` or
            :math:`\sqrt{n}`.
        act: The activation of the default modules.

    Example:
        >>> FGNNConv(4, 8, k=3)(torch.ones(35, 4), TupleLayout([3, 2])).shape
        torch.Size([35, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        k: int = 2,
        *,
        factors: Sequence[Callable[[Tensor], Tensor]] | None = None,
        update_nn: Callable[[Tensor], Tensor] | None = None,
        aggr: str = "sum",
        act: ModuleChoice = "gelu",
    ) -> None:
        super().__init__()
        check_choice("aggr", aggr, LINEAR_AGGRS)
        self.in_channels = check_in_channels(in_channels)
        self.out_channels = check_integer("out_channels", out_channels, 1)
        self.k = check_integer("k", k, 2)
        self.aggr = aggr
        update_channels = in_channels + out_channels if factors is None and in_channels > 0 else -1
        if factors is None:
            factors = [mlp(in_channels, out_channels, out_channels, act) for _ in range(k)]
        if not isinstance(factors, (Sequence, torch.nn.ModuleList)):
            raise TypeError(f"'factors' must be a list of modules, got {type(factors).__name__}")
        if len(factors) != k:
            raise ValueError(f"'factors' must hold k={k} modules, got {len(factors)}")
        if update_nn is None:
            update_nn = mlp(update_channels, out_channels, out_channels, act)
        self.factors = torch.nn.ModuleList(as_module("factors", factor) for factor in factors)
        self.update_nn = as_module("update_nn", update_nn)

    def reset_parameters(self) -> None:
        reset_children(self)

    @torch.compiler.disable
    def forward(self, h: Tensor, layout: TupleLayout) -> Tensor:
        """Maps ``[Σ n^k, in_channels]`` to ``[Σ n^k, out_channels]``."""
        check_state(h, layout, self.k, self.in_channels)
        row_bytes = (self.k + 2) * self.out_channels * h.element_size()
        layout._require_bytes(len(h) * row_bytes, type(self).__name__, self.k)
        out = self._convolve(h, layout)
        self.in_channels = h.size(1)
        return out

    def _convolve(self, h: Tensor, layout: TupleLayout) -> Tensor:
        exponent = SIZE_EXPONENTS[self.aggr]
        if can_fuse(h) and (networks := self._perceptrons(h.size(1))) is not None:
            return fused_layer(h, networks, layout._groups, exponent)
        values = [apply_to_state(factor, h, layout, self.k) for factor in self.factors]
        _check_factors(values, len(h))
        product = folklore_product(values, layout._groups, exponent)
        joined = torch.cat([h, product], dim=1)
        try:
            return apply_to_state(self.update_nn, joined, layout, self.k)
        except RuntimeError as error:
            error.add_note(f"'update_nn' got {h.size(1)} + {product.size(1)} channels")
            raise

    def _perceptrons(self, in_channels: int) -> list[Perceptron] | None:
        """The factors and the update, if they are all plain perceptrons that fit together."""
        factors = [Perceptron.of(factor, in_channels) for factor in self.factors]
        found = [factor for factor in factors if factor is not None]
        if len(found) < self.k or len({factor.out_channels for factor in found}) > 1:
            return None
        update = Perceptron.of(self.update_nn, in_channels + found[0].out_channels)
        return None if update is None else [*found, update]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, k={self.k}, "
            f"aggr={self.aggr!r})"
        )


def _check_factors(values: list[Tensor], rows: int) -> None:
    shapes = [list(value.shape) for value in values]
    if any(len(shape) != 2 or shape != [rows, shapes[0][-1]] for shape in shapes):
        raise ValueError(
            f"'factors' must all map {rows} rows to one shape [{rows}, channels], got {shapes}"
        )
