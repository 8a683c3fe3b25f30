"""Triton's kernels without a GPU: run by its interpreter, and compiled for two GPUs."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

from pyg_expressive.nn import TupleLayout
from pyg_expressive.nn.kernels import _backend, contract_by_triton
from pyg_expressive.nn.kernels.triton._products import OPTIONS
from pyg_expressive.nn.ops import folklore_product
from tests.nn.test_sparse import UNEVEN, layout_of

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")


@needs_triton
def test_the_interpreter_passes_the_tests_of_the_product():
    # Triton reads the variable when it is imported, which torch has done here.
    selection = "triton and (product or nan or stall) and not compiled"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "tests/nn/test_cuda.py", "-k", selection],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "skipped" not in run.stdout


def compiled(kernel, arguments, capability):
    """What a launch would compile, on a stand-in for the driver."""
    from triton.backends.compiler import GPUTarget

    with mock.patch("triton.runtime.jit.driver") as driver:
        driver.active.get_current_device.return_value = capability
        driver.active.get_current_target.return_value = GPUTarget("cuda", capability, 32)
        return kernel.warmup(*arguments, grid=(1,), **OPTIONS)


@needs_triton
@pytest.mark.parametrize("radius", [None, 1])
@pytest.mark.parametrize(
    ("capability", "k", "target", "channels", "dtype"),
    [
        (80, 2, 0, 1, torch.float16),
        (90, 2, 2, 64, torch.bfloat16),
        (90, 3, 1, 35, torch.float32),
    ],
)
def test_the_kernels_compile(radius, capability, k, target, channels, dtype, tmp_path, monkeypatch):
    from pyg_expressive.nn.kernels.triton import _dense_product, _sparse_product

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    layout = layout_of(UNEVEN, radius) if radius else TupleLayout([2, 3])
    product = _sparse_product if radius else _dense_product
    out, *others = torch.empty(k + 1, layout.num_rows(k), channels, dtype=dtype)
    _, arguments = product.launch_of(out, others, layout.plan(k), 0.5, target)
    code = compiled(product.kernel, arguments, capability).asm
    assert f".target sm_{capability}" in code["ptx"]
    assert code["cubin"].startswith(b"\x7fELF")


def test_a_missing_triton_is_named(monkeypatch):
    monkeypatch.setenv("PYG_EXPRESSIVE_BACKEND", "triton")
    monkeypatch.setattr(_backend, "_has_triton", lambda: False)
    with pytest.raises(ImportError, match="is 'triton', but Triton is not installed"):
        folklore_product([torch.ones(1, 1)] * 2, TupleLayout([1]))


@pytest.mark.parametrize(("backend", "interpret"), [("auto", "1"), ("triton", "0")])
def test_the_kernels_run_only_where_they_are_asked_for_and_can(backend, interpret, monkeypatch):
    monkeypatch.setenv("PYG_EXPRESSIVE_BACKEND", backend)
    monkeypatch.setenv("TRITON_INTERPRET", interpret)
    monkeypatch.setattr(_backend, "_has_triton", lambda: True)
    assert contract_by_triton(TupleLayout([1]).plan(2), 0, 2, [torch.ones(1, 1)] * 2) is None
    assert _backend.is_cpu_memory(torch.ones(1))
