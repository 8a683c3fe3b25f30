import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils.checkpoint
from torch.nn.parameter import is_lazy


@torch.compiler.disable
def checkpointed(modules: list[torch.nn.Module], function: Callable[..., Any], *args: Any) -> Any:
    """Calls ``function`` without keeping its intermediates; backward runs it again."""
    owner = torch.nn.ModuleList(modules)
    if any(map(is_lazy, owner.parameters())):
        # A pass that draws the weights cannot be repeated.
        return function(*args)
    return torch.utils.checkpoint.checkpoint(
        function,
        *args,
        use_reentrant=False,
        context_fn=lambda: (contextlib.nullcontext(), _ScratchBuffers(owner)),
    )


class _ScratchBuffers:
    """Keeps a repeated forward pass from updating running statistics a second time."""

    def __init__(self, owner: torch.nn.Module) -> None:
        self.owner = owner

    def _buffers(self) -> Iterator[tuple[torch.nn.Module, str, torch.Tensor]]:
        for module in self.owner.modules():
            for name, buffer in module.named_buffers(recurse=False):
                yield module, name, buffer

    def __enter__(self) -> None:
        self.originals = list(self._buffers())
        for module, name, buffer in self.originals:
            setattr(module, name, buffer.clone())

    def __exit__(self, *exception: object) -> None:
        for module, name, buffer in self.originals:
            setattr(module, name, buffer)
