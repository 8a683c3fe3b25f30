"""Formulas of several steps, for which a kernel may stand in where only the speed would tell."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from pyg_expressive.nn import kernels
from pyg_expressive.nn.ops._contraction import contract
from pyg_expressive.nn.ops._product import multiply
from pyg_expressive.nn.ops._reduce import SIZE_EXPONENTS
from pyg_expressive.nn.tuples import Layout

Method = TypeVar("Method", bound=Callable[..., Tensor])


def apply_to_columns(module: torch.nn.Module, *columns: Tensor) -> Tensor:
    """``module(torch.cat(columns, dim=1))``."""
    fast = kernels.apply_to_columns(module, columns)
    return module(torch.cat(columns, dim=1)) if fast is None else fast


def fusable_folklore(formula: Method) -> Method:
    """Marks ``formula(layer, h, layout)`` as the layer of ``factors`` and ``update_nn``."""

    @functools.wraps(formula)
    def forward(self: Any, h: Tensor, layout: Layout) -> Tensor:
        networks = kernels.fusable_networks(h, self.factors, self.update_nn)
        if networks is None:
            return formula(self, h, layout)
        product = kernels.Product(
            layout.plan(self.k), SIZE_EXPONENTS[self.aggr], contract, multiply
        )
        return kernels.fused_layer(h, networks, product)

    return cast(Method, forward)


def rows_fused_at_once(layer: Any, like: Tensor, channels: int) -> int | None:
    """How many rows of small graphs a fused folklore layer takes at a time, if it is fused."""
    h = like.new_empty(0, channels)
    networks = kernels.fusable_networks(h, layer.factors, layer.update_nn)
    return None if networks is None else kernels.piece_rows(h, networks)


def fusable_messages(formula: Method) -> Method:
    """Marks a method of a ``MessagePassing`` layer as ``Σ_{j→i} act(at_i + at_j + at_arc)``."""

    @functools.wraps(formula)
    def aggregate(
        self: Any, at_i: Tensor, at_j: Tensor, at_arc: Tensor | None, arcs: Any
    ) -> Tensor:
        fast = kernels.sum_messages(self, at_i, at_j, at_arc, arcs)
        return formula(self, at_i, at_j, at_arc, arcs) if fast is None else fast

    return cast(Method, aggregate)
