"""Modules that are plain perceptrons, with a backward pass written by hand."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pyg_expressive.nn._modes import is_plain_backward, is_unobserved
from pyg_expressive.nn._modules import LINEAR_MODULES, Function, size_lazy_linear
from pyg_expressive.nn.kernels._backend import can_fuse
from pyg_expressive.nn.kernels.cpu._buffers import empty, strips
from pyg_expressive.nn.kernels.cpu._gelu import derive_gelu, gelu, is_exact_gelu
from pyg_expressive.nn.kernels.cpu._matmul import matmul
from pyg_expressive.nn.kernels.cpu._replay import gradients_by_formula

# The values of a strip's widest layer.
STRIP_VALUES = 2**18


class Activation(NamedTuple):
    apply: Callable[[Tensor], Tensor]
    # Overwrites the output's gradient with the input's and returns the output, given the input as
    # `apply` left it.
    derive: Callable[[Tensor, Tensor], Tensor]
    in_place: bool


def _derive_relu(grad: Tensor, h: Tensor) -> Tensor:
    torch.ops.aten.threshold_backward(grad, h, 0, grad_input=grad)
    return h


def _derive_sine(grad: Tensor, h: Tensor) -> Tensor:
    grad.mul_(h.cos())
    return h.sin()


_NONE = Activation(lambda h: h, lambda _, h: h, True)
_RELU = Activation(torch.relu_, _derive_relu, True)
_GELU = Activation(gelu, derive_gelu, False)
_SINE = Activation(torch.sin, _derive_sine, False)


class Layer(NamedTuple):
    weight: Any
    bias: Any
    activation: Activation


class Perceptron(tuple[Layer, ...]):
    """Linear maps, each with its activation. The input comes as columns, never concatenated."""

    @classmethod
    def of(cls, module: nn.Module, in_channels: int) -> "Perceptron | None":
        """``module`` as a perceptron on so many channels, if it surely is one."""
        layers: list[Layer] = []
        _size_first_step(module, in_channels)
        for step in _steps(module):
            bare = bool(layers) and layers[-1].activation is _NONE
            if type(step) in LINEAR_MODULES:
                layers.append(Layer(step.weight, step.bias, _NONE))
            elif bare and type(step) is nn.ReLU:
                layers[-1] = layers[-1]._replace(activation=_RELU)
            elif bare and is_exact_gelu(step):
                layers[-1] = layers[-1]._replace(activation=_GELU)
            elif bare and type(step) is Function and step.function is torch.sin:
                layers[-1] = layers[-1]._replace(activation=_SINE)
            else:
                return None
        fits = bool(layers) and layers[0].weight.size(1) == in_channels
        return cls(layers) if fits and layers[-1].activation.in_place else None

    @property
    def out_channels(self) -> int:
        return len(self[-1].weight)

    def parameters(self) -> list[Any]:
        return [tensor for layer in self for tensor in layer[:2]]

    def with_parameters(self, tensors: Iterator[Any]) -> "Perceptron":
        """The same structure around the next of ``tensors``, which may also be gradients."""
        return Perceptron(Layer(next(tensors), next(tensors), layer.activation) for layer in self)

    def for_tall_input(self) -> "Perceptron":
        """With weights stored by columns: the BLAS is then faster on many rows."""
        return Perceptron(
            layer._replace(weight=layer.weight.t().contiguous().t()) for layer in self
        )

    def forward(
        self, *columns: Tensor, out: Tensor | None = None, kept: list[Tensor] | None = None
    ) -> Tensor:
        """Adds to ``kept`` a tensor for each hidden layer. Differentiable without ``out``."""
        for depth, (weight, bias, activation) in enumerate(self, 1):
            first, *others = (part.t() for part in _parts(weight, columns))
            target = out if depth == len(self) else None
            h = matmul(columns[0], first, bias, target)
            for column, part in zip(columns[1:], others, strict=True):
                matmul(column, part, h, h)
            if kept is not None and depth < len(self):
                kept.append(h)
            columns = (activation.apply(h),)
        return columns[0]

    def backward(
        self, grad: Tensor, columns: Sequence[Tensor], states: Sequence[Any], sums: "Perceptron"
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Adds the parameters' gradients to ``sums``. ``states`` is what was kept, then the output.

        Returns a gradient, and for each column the matrix that turns it into the column's.
        A last activation overwrites ``grad``.
        """
        self[-1].activation.derive(grad, states[-1])
        for depth in reversed(range(len(self))):
            inputs, below = columns, grad
            if depth > 0:
                below = matmul(grad, self[depth].weight)
                inputs = [self[depth - 1].activation.derive(below, states[depth - 1])]
            if sums[depth].weight is not None:
                for part, h in zip(_parts(sums[depth].weight, inputs), inputs, strict=True):
                    matmul(grad.t(), h, part, part)
            if sums[depth].bias is not None:
                sums[depth].bias.add_(grad.sum(0))
            grad = below
        return grad, _parts(self[0].weight, columns)

    @property
    def needs_output(self) -> bool:
        """Whether :meth:`backward` reads the last of its ``states``."""
        return self[-1].activation is not _NONE


def apply_to_columns(module: nn.Module, columns: Sequence[Tensor]) -> Tensor | None:
    if not all(map(can_fuse, columns)):
        return None
    network = Perceptron.of(module, sum(column.size(1) for column in columns))
    if network is None or any(len(column) != len(columns[0]) for column in columns):
        return None
    return _apply(network, *columns)


def times_matrix(rows: Tensor, matrix: Tensor) -> Tensor | None:
    if not (can_fuse(rows) and can_fuse(matrix) and rows.dtype == matrix.dtype):
        return None
    return _apply(Perceptron([Layer(matrix.t(), None, _NONE)]), rows)


def _apply(network: Perceptron, *columns: Tensor) -> Tensor:
    if network.needs_output:
        return network.forward(*columns)
    return _Applied.apply(network, torch.is_grad_enabled(), *network.parameters(), *columns)


class _Applied(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, network: Perceptron, training: bool, *tensors: Any) -> Tensor:
        columns, hidden = tensors[2 * len(network) :], [] if training else None  # type: ignore[var-annotated]
        out, tall = (
            empty(columns[0], len(columns[0]), network.out_channels),
            network.for_tall_input(),
        )
        ctx.network, ctx.max_rows = (
            network,
            max(1, STRIP_VALUES // max(len(each.weight) for each in network)),
        )
        for target, *own in strips(ctx.max_rows, out, *columns):
            tall.forward(*own, out=target, kept=hidden)
        ctx.save_for_backward(*tensors, *hidden or ())
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        needed, saved, cut = ctx.needs_input_grad[2:], ctx.saved_tensors, 2 * len(ctx.network)
        inputs, hidden, count = saved[: len(needed)], iter(saved[len(needed) :]), len(needed) - cut

        def formula(*inputs: Any) -> Tensor:
            return ctx.network.with_parameters(iter(inputs)).forward(*inputs[cut:])

        with torch.autocast("cpu", enabled=False):
            if not is_plain_backward(grad):
                return None, None, *gradients_by_formula(formula, inputs, needed, grad)
            makers = [torch.zeros_like] * cut + [empty] * count
            grads = [
                make(t) if n else None for make, t, n in zip(makers, inputs, needed, strict=True)
            ]
            network, sums = (ctx.network.with_parameters(iter(each)) for each in (inputs, grads))
            for incoming, *own in strips(ctx.max_rows, grad, *inputs[cut:], *grads[cut:]):
                states = *itertools.islice(hidden, len(network) - 1), None
                inner, parts = network.backward(incoming.contiguous(), own[:count], states, sums)
                for part, target in zip(parts, own[count:], strict=True):
                    if target is not None:
                        matmul(inner, part, out=target)
        return None, None, *grads


def apply_to_rows(module: nn.Module, h: Tensor) -> Tensor | None:
    """For GELU and then a perceptron."""
    if not can_fuse(h) or type(module) is not nn.Sequential or not is_unobserved(module):
        return None
    if len(module) != 2 or not (is_exact_gelu(module[0]) and is_unobserved(module[0])):
        return None
    network = Perceptron.of(module[1], h.size(1))
    return None if network is None else _apply(network, gelu(h))


def _parts(weight: Tensor, columns: Sequence[Tensor]) -> Sequence[Tensor]:
    return weight.split([h.size(1) for h in columns], dim=1) if len(columns) > 1 else (weight,)


def _size_first_step(module: Any, in_channels: int) -> None:
    """Else a lazy layer's first call would differ from its second, and break checkpointing."""
    while type(module) is nn.Sequential and len(module) > 0:
        module = module[0]
    size_lazy_linear(module, in_channels)


def _steps(module: nn.Module) -> Iterator[Any]:
    """The modules that run in turn, with ``None`` for one whose call must not be skipped."""
    if not is_unobserved(module):
        yield None
    elif type(module) is nn.Sequential:
        for child in module:
            yield from _steps(child)
    elif type(module) is not nn.Identity:
        yield module
