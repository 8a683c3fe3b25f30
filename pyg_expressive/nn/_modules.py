"""Building, resetting and calling the row-wise modules inside layers."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Identity, Module, Sequential
from torch_geometric.nn import Linear
from torch_geometric.nn.resolver import activation_resolver, normalization_resolver

from pyg_expressive._graph import check_integer
from pyg_expressive.nn._layout import TupleLayout

ModuleChoice = str | Callable[..., Tensor] | None
ROW_LAYER_NORM = "row_layer_norm"


class Function(Module):
    """Lets a plain function stand among modules."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, h: Tensor) -> Tensor:
        return self.function(h)

    def extra_repr(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))


def as_module(name: str, function: Any) -> Module:
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"'{name}' must be a module or a function, got {function!r}")
    return function if isinstance(function, Module) else Function(function)


def check_in_channels(value: Any, name: str = "in_channels") -> int:
    """Returns a positive number of channels, or -1 for "take it from the first input"."""
    return -1 if value == -1 else check_integer(name, value, 1)


def activation(act: ModuleChoice, options: dict[str, Any] | None = None) -> Module:
    """A fresh activation, so that no two places share its parameters."""
    if act is None:
        return Identity()
    return copy.deepcopy(as_module("act", activation_resolver(act, **(options or {}))))


def normalization(
    name: str, norm: ModuleChoice, channels: int, options: dict[str, Any] | None = None
) -> Module:
    """A fresh norm: one of PyG's by name, a copy of a module, or a layer norm of each row."""
    if norm is None:
        return Identity()
    if norm == ROW_LAYER_NORM:
        return torch.nn.LayerNorm(channels, **(options or {}))
    return copy.deepcopy(as_module(name, normalization_resolver(norm, channels, **(options or {}))))


# Lazy weights are sized outside inference mode, so they must be made outside it too.
@torch.inference_mode(False)
def linear(in_channels: int, out_channels: int, bias: bool = True) -> Linear:
    # torch's default shrinks a signal at each map, and a product of two then hides under the bias.
    return Linear(in_channels, out_channels, bias, weight_initializer="glorot")


def mlp(in_channels: int, hidden_channels: int, out_channels: int, act: ModuleChoice) -> Sequential:
    return Sequential(
        linear(in_channels, hidden_channels), activation(act), linear(hidden_channels, out_channels)
    )


def reset_children(module: Module) -> None:
    for child in module.children():
        if hasattr(child, "reset_parameters"):
            child.reset_parameters()  # type: ignore[operator]
        else:
            reset_children(child)


@functools.cache
def _parameter_names(forward: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(forward).parameters)


def _wanted(module: Module) -> frozenset[str]:
    """Which of ``layout``, ``batch`` and ``batch_size`` a module, or a step of it, takes."""
    module = getattr(module, "_orig_mod", module)  # What torch.compile has wrapped.
    if isinstance(module, torch.jit.ScriptModule):
        names = frozenset(argument.name for argument in module.forward.schema.arguments)  # type: ignore[attr-defined]
    elif type(module) is Sequential:
        names = frozenset().union(*map(_wanted, module))
    else:
        names = _parameter_names(type(module).forward)
    return names & {"layout", "batch", "batch_size"}


@torch.compiler.disable
def _context(module: Module, layout: TupleLayout, rows: int | Tensor) -> dict[str, Any]:
    wanted = _wanted(module)
    if "layout" in wanted:
        return {"layout": layout}
    if "batch" not in wanted:
        return {}
    batch = rows if isinstance(rows, Tensor) else layout._select(rows, ())
    return {"batch": batch} | ({"batch_size": layout.num_graphs} if "batch_size" in wanted else {})


def apply_to_state(module: Module, h: Tensor, layout: TupleLayout, rows: int | Tensor) -> Tensor:
    """Calls a module with the ``layout`` or ``batch`` that it takes, so graphs stay apart.

    ``rows`` is the order of ``h``, or each row's graph.
    """
    context = _context(module, layout, rows)
    steps = getattr(module, "_orig_mod", module)
    if not context or type(steps) is not Sequential:
        return module(h, **context)
    for step in steps:
        h = apply_to_state(step, h, layout, rows)
    return h
