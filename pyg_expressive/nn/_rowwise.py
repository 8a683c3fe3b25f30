"""Runs modules that are known to treat each row alone with less memory traffic."""

import torch
import torch_geometric.nn
from torch import Tensor, nn
from torch.nn.modules import module as global_hooks
from torch.nn.parameter import is_lazy

_LINEAR = (nn.Linear, torch_geometric.nn.Linear)
_ROW_WISE = (
    *_LINEAR, nn.Identity, nn.LayerNorm, nn.RMSNorm, nn.ReLU, nn.LeakyReLU, nn.PReLU, nn.ELU,
    nn.SELU, nn.GELU, nn.SiLU, nn.Mish, nn.Softplus, nn.Sigmoid, nn.Tanh,
)  # fmt: skip


def is_unobserved(module: nn.Module) -> bool:
    """Whether no hook would notice that ``module`` is not called as usual."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in vars(module)
        or global_hooks._has_any_global_hook()
    )


def rowwise_steps(module: nn.Module) -> list[nn.Module] | None:
    """``module`` as a flat list of steps, or ``None`` unless each surely treats rows alone."""
    if not is_unobserved(module):
        return None
    if type(module) is not nn.Sequential:
        known = type(module) in _ROW_WISE and not any(map(is_lazy, module.parameters()))
        return [module] if known else None
    steps = []
    for child in module:
        if (inner := rowwise_steps(child)) is None:
            return None
        steps += inner
    return steps


def run_steps(steps: list[nn.Module], *columns: Tensor) -> Tensor:
    """Applies ``steps`` to ``cat(columns, dim=1)``; a linear first step needs no concatenation."""
    fresh = len(columns) > 1
    if not fresh:
        h = columns[0]
    elif steps and type(steps[0]) in _LINEAR:
        h, steps = _linear(steps[0], columns), steps[1:]
    else:
        h = torch.cat(columns, dim=1)
    for step in steps:
        h = h.relu_() if fresh and type(step) is nn.ReLU else step.forward(h)
        fresh = type(step) in _LINEAR
    return h


def _linear(step: nn.Module, columns: tuple[Tensor, ...]) -> Tensor:
    widths = [column.size(1) for column in columns]
    weight: Tensor = step.weight  # type: ignore[assignment]
    if sum(widths) != weight.size(1):
        raise ValueError(
            f"'update_nn' takes {weight.size(1)} channels, but gets {' + '.join(map(str, widths))}"
        )
    first, *others = weight.split(widths, dim=1)
    out = nn.functional.linear(columns[0], first, step.bias)  # type: ignore[arg-type]
    for column, part in zip(columns[1:], others, strict=True):
        # Autocast leaves in-place operations alone.
        out.addmm_(column.to(out.dtype), part.t().to(out.dtype))
    return out
