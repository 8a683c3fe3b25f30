"""Refuses work that cannot fit, before anything is allocated."""

import functools
import math
import os

import psutil
import torch

LIMIT_VARIABLE = "PYG_EXPRESSIVE_MEMORY_GB"


@functools.cache
def _installed_memory(device: torch.device | None) -> int:
    if device is not None and device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return psutil.virtual_memory().total


def memory_limit(device: torch.device | None = None) -> float:
    """The bytes that one piece of work may need: the device's memory, unless overridden."""
    setting = os.environ.get(LIMIT_VARIABLE)
    if not setting:
        return _installed_memory(device)
    try:
        gigabytes = float(setting)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes > 0:
        raise ValueError(f"{LIMIT_VARIABLE} must be a positive number of GB, got {setting!r}")
    return gigabytes * 1e9


def require_memory(
    num_bytes: int, work: str, *, num_nodes: int, order: int, device: torch.device | None = None
) -> None:
    """Raises :class:`MemoryError` if ``work`` (such as ``"3-FWL"``) is over the limit.

    Pass Python integers: ``num_nodes ** order`` overflows int64 when it matters most.
    """
    limit = memory_limit(device)
    if num_bytes > limit:
        needed = f"{num_bytes / 1e9:,.3f}" if num_bytes < 10**21 else "over a trillion"
        raise MemoryError(
            f"{work} on graphs of up to {num_nodes:,} nodes at order {order} needs {needed} GB, "
            f"and the limit is {limit / 1e9:,.3f} GB. Use a lower order, or fewer or smaller "
            f"graphs at a time, or raise the limit with the environment variable {LIMIT_VARIABLE}"
        )
