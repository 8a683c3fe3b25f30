import pytest
import torch

from pyg_expressive.nn.kernels.cpu import _threads


@pytest.fixture(params=[1, 3], ids=["one thread", "threads"])
def threads(request, monkeypatch):
    monkeypatch.setattr(_threads, "MIN_PARALLEL_STEPS", 0)
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["kernel", "torch"])
def product_path(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setenv("PYG_EXPRESSIVE_BACKEND", "torch")
