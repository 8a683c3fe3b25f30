"""Generates the basis of the linear equivariant maps between two orders.

A basis map is a partition of the input and output positions. Its blocks that hold both kinds are
the axes of a small intermediate state. So the map factors into a *reduction* of the input (take
diagonals, sum the other blocks), a permutation of those axes, and the transpose of a reduction of
the output. Many maps share each reduction, and each reduction is one step from a larger one.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

import torch

Blocks = tuple[tuple[int, ...], ...]
Function = TypeVar("Function", bound=Callable[..., Any])


def _remembered(function: Function) -> Function:
    """``functools.cache``, but ``torch.compile``, which warns of that, traces the function."""
    cached = functools.cache(function)

    @functools.wraps(function)
    def lookup(*arguments: Any) -> Any:
        return (function if torch.compiler.is_compiling() else cached)(*arguments)

    return cast(Function, lookup)


class Reduction(NamedTuple):
    """Positions in one block are equal. Kept blocks are the axes of the result, in order."""

    kept: Blocks
    summed: Blocks


class Step(NamedTuple):
    """How a reduction follows from ``parent``, which has one more axis."""

    parent: Reduction
    # Either the parent's axis that is summed, or which of our axes each of the parent's equals.
    summed_axis: int | None
    diagonal: tuple[int, ...]


def partitions(size: int) -> Iterator[Blocks]:
    """All partitions of ``range(size)``, blocks ordered by their first element."""
    if size == 0:
        yield ()
        return
    for blocks in partitions(size - 1):
        for i, block in enumerate(blocks):
            yield (*blocks[:i], (*block, size - 1), *blocks[i + 1 :])
        yield (*blocks, (size - 1,))


@functools.cache
def bell(size: int) -> int:
    """The number of partitions of ``size`` elements."""
    return sum(math.comb(size - 1, i) * bell(i) for i in range(size)) if size else 1


@_remembered
def reductions(order: int, axes: int) -> tuple[Reduction, ...]:
    """All reductions of a state of ``order`` that leave ``axes`` axes."""
    return tuple(
        Reduction(kept, tuple(block for block in blocks if block not in kept))
        for blocks in partitions(order)
        for kept in itertools.combinations(blocks, axes)
    )


@_remembered
def last_step(reduction: Reduction) -> Step:
    """Diagonals come first and sums last, so that sums run over as little as possible."""
    kept, summed = reduction
    if summed:
        axes = tuple(sorted((*kept, summed[0])))
        return Step(Reduction(axes, summed[1:]), axes.index(summed[0]), ())
    merged = next(block for block in kept if len(block) > 1)
    axes = tuple(sorted((*(b for b in kept if b != merged), merged[:-1], merged[-1:])))
    diagonal = tuple(next(i for i, b in enumerate(kept) if axis[0] in b) for axis in axes)
    return Step(Reduction(axes, ()), None, diagonal)


def basis(in_order: int, out_order: int) -> Iterator[Blocks]:
    """The partition of each basis map, in the order of the weights; inputs are numbered first."""
    for axes in range(min(in_order, out_order) + 1):
        for permutation, source, target in itertools.product(
            itertools.permutations(range(axes)),
            reductions(in_order, axes),
            reductions(out_order, axes),
        ):
            outputs = [tuple(in_order + p for p in b) for b in (*target.kept, *target.summed)]
            shared = [source.kept[a] + outputs[b] for a, b in enumerate(permutation)]
            yield tuple(sorted((*shared, *source.summed, *outputs[axes:])))
