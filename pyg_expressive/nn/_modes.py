"""Whether torch runs a call plainly, or watches it: by a transform, a tracer or a hook."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn.modules import module as global_hooks

P = ParamSpec("P")
T = TypeVar("T")
NO_EXPORT = (
    "LGNN, FGNN, Lifted and TupleLift cannot be exported, because their numbers of rows depend on "
    "the values of the input. MPNN and MPNNConv export, to ONNX too; all work with torch.compile"
)


def is_tracing() -> bool:
    """Under ``torch.compile``, ``torch.export`` or ONNX, where values cannot be read."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def refuse_export() -> None:
    if torch.compiler.is_exporting() or (torch.jit.is_tracing() and torch.onnx.is_in_onnx_export()):
        raise NotImplementedError(NO_EXPORT)


def is_transformed() -> bool:
    """Under ``torch.func``, or in forward mode."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def is_eager() -> bool:
    return not (is_tracing() or is_transformed())


def is_plain_backward(grad: Tensor) -> bool:
    """Whether nothing records or transforms the backward pass that was handed ``grad``."""
    return is_eager() and not torch.is_grad_enabled() and torch._C._has_storage(grad)


def is_differentiated(tensor: Tensor) -> bool:
    return tensor.requires_grad or (not is_tracing() and is_transformed())


def is_unobserved(module: torch.nn.Module) -> bool:
    """Whether no hook would notice that ``module`` is not called as usual."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in vars(module)
        or global_hooks._has_any_global_hook()
    )


def on_plain_indices(function: Callable[P, T]) -> Callable[P, T]:
    """Runs a function of a graph's structure outside ``torch.func``.

    A transform wraps every tensor that is made under it, and a wrapper has no memory to read.
    """

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if is_tracing() or not torch._C._are_functorch_transforms_active():
            return function(*args, **kwargs)
        results: list[T] = []
        _Untransformed.apply(lambda *plain: results.append(function(*plain, **kwargs)), *args)
        return results[0]

    return wrapper


class _Untransformed(torch.autograd.Function):
    @staticmethod
    def forward(run: Callable[..., None], *args: Any) -> Tensor:
        run(*args)
        return torch.empty(0, dtype=torch.long)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        pass

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> None:
        raise ValueError(
            "vmap can map over features and weights, but not over 'edge_index', 'batch' or "
            "other indices; put graphs that differ in a PyG batch"
        )
