"""The dense layers as a careful user writes them, on the weights of ours.

States are channels-first, ``[B, C, N, …, N]``; a mask is ``[B, 1, N, …, N]`` or ``None``.
"""

import string

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_expressive.nn import FGNNConv, Layout, LGNNConv


def pointwise(module: torch.nn.Module, h: Tensor) -> Tensor:
    """A row-wise module of linear maps and ReLUs, as 1×1 convolutions."""
    for step in module if isinstance(module, torch.nn.Sequential) else [module]:
        h = h.relu_() if isinstance(step, torch.nn.ReLU) else _convolve(h, step.weight, step.bias)
    return h


def fgnn(conv: FGNNConv, h: Tensor, mask: Tensor | None) -> Tensor:
    right, left = (pointwise(factor, h) for factor in conv.factors)
    # Masking one factor keeps the padding out of every entry that counts.
    product = (left if mask is None else left * mask) @ right
    return pointwise(conv.update_nn, torch.cat([h, product], dim=1))


def lgnn(conv: LGNNConv, h: Tensor, mask: Tensor | None) -> Tensor:
    """Stacks all basis maps, then mixes them. ``h`` is zero on the padding."""
    k, lin = conv.k, conv.lin
    stack = torch.cat([_basis_map(h, blocks, k) for blocks in lin.basis], dim=1)
    one = h.new_ones(1, 1)
    biases = [_spread(one, "", _letters(blocks, k), h.size(2)) for blocks in lin.bias_basis]
    bias = torch.einsum("bp...,pc->bc...", torch.cat(biases, dim=1), lin.bias)
    mixed = _convolve(stack, lin.weight.flatten(0, 1).t().contiguous(), None) + bias
    out = pointwise(conv.nn, mixed)
    return out if mask is None else out * mask


def list_triples(layout: Layout) -> Tensor:
    """The rows of (j, v), (u, j) and (u, v) for each term of the product: ``[3, terms]``."""
    return torch.stack([layout.select(3, positions) for positions in [(2, 1), (0, 2), (0, 1)]])


def by_triples(triples: Tensor, factors: list[Tensor]) -> Tensor:
    terms = factors[0].index_select(0, triples[0]) * factors[1].index_select(0, triples[1])
    return torch.zeros_like(factors[0]).index_add(0, triples[2], terms)


def _convolve(h: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    convolution = F.conv2d if h.dim() == 4 else F.conv3d
    return convolution(h, weight.view(*weight.shape, *[1] * (h.dim() - 2)), bias)


def _letters(blocks: tuple[tuple[int, ...], ...], size: int) -> str:
    names = {p: string.ascii_uppercase[i] for i, block in enumerate(blocks) for p in block}
    return "".join(names[p] for p in range(size))


def _basis_map(h: Tensor, blocks: tuple[tuple[int, ...], ...], k: int) -> Tensor:
    letters = _letters(blocks, 2 * k)
    inputs, outputs = letters[:k], letters[k:]
    shared = "".join(letter for letter in dict.fromkeys(outputs) if letter in inputs)
    return _spread(torch.einsum(f"bc{inputs}->bc{shared}", h), shared, outputs, h.size(2))


def _spread(small: Tensor, axes: str, outputs: str, n: int) -> Tensor:
    """Broadcasts ``small`` to ``outputs``, on the diagonal where a letter repeats."""
    distinct = "".join(dict.fromkeys(outputs))
    small = small.reshape(*small.shape[:2], *[n if letter in axes else 1 for letter in distinct])
    small = small.expand(-1, -1, *[n] * len(distinct))
    if distinct == outputs:
        return small
    out = small.new_zeros(*small.shape[:2], *[n] * len(outputs))
    torch.einsum(f"bc{outputs}->bc{distinct}", out).copy_(small)
    return out
