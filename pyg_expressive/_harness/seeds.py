"""Fixes random numbers for a while, wherever they are drawn."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np
import torch

from pyg_expressive._graph import check_integer


@contextlib.contextmanager
def forked() -> Iterator[None]:
    """Restores torch's generators, on all devices, and those that transforms draw from."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    devices = range(torch.accelerator.device_count() if accelerator else 0)
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices, device_type=getattr(accelerator, "type", "cuda")):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds all of those generators, and restores them afterwards."""
    seed = check_integer("seed", seed, 0)
    with forked():
        torch.default_generator.manual_seed(seed)
        if accelerator := torch.accelerator.current_accelerator(check_available=True):
            module = torch.get_device_module(accelerator.type)
            getattr(module, "manual_seed_all", module.manual_seed)(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        yield


@contextlib.contextmanager
def making_a_model() -> Iterator[None]:
    """Unseeds Python's generator while a model is built or copied.

    PyG's ``Sequential`` names its compiled ``forward`` by a draw from it, and takes over the one of
    any earlier model that drew the same name.
    """
    state = random.getstate()
    random.seed()
    try:
        yield
    finally:
        random.setstate(state)
