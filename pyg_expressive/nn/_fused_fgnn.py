"""A whole folklore layer of perceptrons on the CPU, where memory traffic is the cost.

The batch goes through in pieces whose intermediates stay in the cache, and each piece's output and
gradient are written straight to their place.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from pyg_expressive.nn._layout import SizeGroup
from pyg_expressive.nn._perceptron import Perceptron
from pyg_expressive.nn._product import contract, folklore_product

# The size of one intermediate of a piece.
PIECE_BYTES = 1_000_000


def fused_layer(
    h: Tensor, networks: Sequence[Perceptron], groups: Sequence[SizeGroup], exponent: float
) -> Tensor:
    """``networks`` are the factors, then the update."""
    parameters = [tensor for network in networks for tensor in network.parameters()]
    return _FusedLayer.apply((networks, groups, exponent, torch.is_grad_enabled()), h, *parameters)


class _FusedLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, setting: Any, h: Tensor, *parameters: Any) -> Tensor:
        (*factors, update), groups, exponent, training = ctx.setting = setting
        k, max_rows = len(factors), PIECE_BYTES // (factors[0].out_channels * h.element_size())
        ctx.pieces = list(_pieces(groups, k, max_rows))
        out = h.new_empty(len(h), update.out_channels)
        kept: list[Tensor] = []
        for rows, piece in ctx.pieces:
            values = []
            for factor in factors:
                values.append(factor.forward(h[rows], kept=kept))
                kept.append(values[-1])
            kept.append(contract(piece, exponent, k, values))
            update.forward(h[rows], kept[-1], out=out[rows], kept=kept)
            if not training:
                kept.clear()
        ctx.save_for_backward(h, out if update.needs_output else None, *parameters, *kept)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        networks, _, exponent, _ = ctx.setting
        h, out, *rest = ctx.saved_tensors
        _, h_needed, *needed = ctx.needs_input_grad
        parameters, kept = rest[: len(needed)], iter(rest[len(needed) :])
        with torch.autocast("cpu", enabled=False):
            if torch.is_grad_enabled():
                return None, *_differentiable_gradients(ctx, grad, h, parameters)
            grads = [
                torch.zeros_like(p) if n else None for p, n in zip(parameters, needed, strict=True)
            ]
            *factors, update = _around(networks, parameters)
            *factor_sums, update_sums = _around(networks, grads)
            h_grad = h.new_empty(h.shape) if h_needed else None
            for rows, piece in ctx.pieces:
                states = [list(itertools.islice(kept, len(factor))) for factor in factors]
                product, *hidden = itertools.islice(kept, len(update))
                inner, (to_h, to_product) = update.backward(
                    grad[rows].contiguous() if out is None else grad[rows].clone(),
                    [h[rows], product],
                    [*hidden, None if out is None else out[rows]],
                    update_sums,
                )
                if h_grad is not None:
                    torch.mm(inner, to_h, out=h_grad[rows])
                operands = [*(state[-1] for state in states), inner @ to_product]
                for w, factor in enumerate(factors):
                    value_grad = contract(piece, exponent, w, operands[:w] + operands[w + 1 :])
                    inner, (to_h,) = factor.backward(
                        value_grad, [h[rows]], states[w], factor_sums[w]
                    )
                    if h_grad is not None:
                        h_grad[rows].addmm_(inner, to_h)
        return None, h_grad, *grads


def _differentiable_gradients(
    ctx: Any, grad: Tensor, h: Tensor, parameters: Sequence[Any]
) -> list[Tensor | None]:
    """Runs the layer again under autograd, for a second derivative."""
    networks, groups, exponent, _ = ctx.setting
    # Views, or a parameter that two factors share would get its whole gradient twice.
    inputs: list[Any] = [None if t is None else t.view_as(t) for t in (h, *parameters)]
    h, (*factors, update) = inputs[0], _around(networks, inputs[1:])
    product = folklore_product([factor.forward(h) for factor in factors], groups, exponent)
    needed = ctx.needs_input_grad[1:]
    wanted = list(itertools.compress(inputs, needed))
    grads = iter(torch.autograd.grad(update.forward(h, product), wanted, grad, create_graph=True))
    return [next(grads) if is_needed else None for is_needed in needed]


def _around(networks: Sequence[Perceptron], tensors: Sequence[Any]) -> list[Perceptron]:
    remaining = iter(tensors)
    return [network.with_parameters(remaining) for network in networks]


def _pieces(
    groups: Sequence[SizeGroup], k: int, max_rows: int
) -> Iterator[tuple[slice, list[SizeGroup]]]:
    """Cuts a batch between graphs into pieces of ``max_rows`` at most, or of one graph."""
    piece: list[SizeGroup] = []
    start = stop = 0
    for size, left in groups:
        while left:
            if piece and stop + size**k > start + max_rows:
                yield slice(start, stop), piece
                piece, start = [], stop
            piece.append(SizeGroup(size, min(left, max(1, (start + max_rows - stop) // size**k))))
            left, stop = left - piece[-1].graphs, stop + piece[-1].rows(k)
    if piece:
        yield slice(start, stop), piece
