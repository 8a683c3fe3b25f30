"""Two gloo processes on loopback."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")

COMPARISON = """
import copy

import torch
import torch.distributed as dist
from distributed import backward, random_graph, shut_down, total_error
from torch_geometric.data import Batch

from pyg_expressive.loader import TupleBatchSampler
from pyg_expressive.nn import FGNN, LGNN, MPNN

dist.init_process_group("gloo")
graphs = [random_graph(seed) for seed in range(20)]
shares = [
    list(TupleBatchSampler(graphs, 500, shuffle=True, num_replicas=2, rank=rank)) for rank in (0, 1)
]
assert any(len(first) != len(second) for first, second in zip(*shares, strict=True))
for family, checkpoint in [(MPNN, False), (LGNN, False), (FGNN, False), (FGNN, True)]:
    shared = torch.nn.parallel.DistributedDataParallel(
        family(0, 8, 2, 1, level="graph", checkpoint=checkpoint).double()
    )
    single = copy.deepcopy(shared.module)
    for step in zip(*shares, strict=True):
        backward(shared, Batch.from_data_list([graphs[i] for i in step[dist.get_rank()]]))
        whole = Batch.from_data_list([graphs[i] for i in step[0] + step[1]])
        (total_error(single, whole) / whole.num_graphs).backward()
        torch.testing.assert_close(*([p.grad for p in m.parameters()] for m in (shared, single)))
        shared.zero_grad()
        single.zero_grad()
    print("same gradients", flush=True)
del shared
shut_down()
"""


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(EXAMPLES), *sys.path]),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    return subprocess.check_output([*command, *arguments], env=environment, text=True, timeout=240)


def test_two_processes_get_the_gradients_of_one(tmp_path):
    (tmp_path / "compare.py").write_text(COMPARISON)
    assert torchrun(tmp_path / "compare.py").count("same gradients") == 8


def test_the_example_trains():
    out = torchrun(EXAMPLES / "distributed.py", "--epochs", "4")
    first, *_, last = map(float, re.findall(r"error (\S+)", out))
    assert last < first
