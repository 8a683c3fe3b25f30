"""Trains a 2-FGNN to count triangles on several processes or machines.

    torchrun --standalone --nproc-per-node 2 examples/distributed.py

`TupleBatchSampler` gives every process the same number of batches, of similar cost.
"""

import argparse
import gc
import os
from collections.abc import Sequence

import networkx as nx
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_networkx

from pyg_expressive.loader import TupleBatchSampler
from pyg_expressive.nn import FGNN


def random_graph(seed: int) -> Data:
    graph = nx.gnp_random_graph(6 + seed % 10, 0.3, seed=seed)
    data = from_networkx(graph)
    data.y = torch.tensor([sum(nx.triangles(graph).values()) / 3])
    return data


def total_error(model: torch.nn.Module, batch: Batch) -> torch.Tensor:
    out = model(None, batch.edge_index, batch=batch.batch, batch_size=batch.num_graphs)
    return (out.squeeze(1) - batch.y).abs().sum()


def backward(model: DistributedDataParallel, batch: Batch) -> float:
    """Leaves the gradient of the mean error over the graphs of all processes; returns that mean."""
    error = total_error(model, batch)
    totals = torch.stack([error.detach(), error.new_tensor(batch.num_graphs)])
    dist.all_reduce(totals)
    # DDP averages over processes, but their batches hold different numbers of graphs.
    (error * dist.get_world_size() / totals[1]).backward()
    return float(totals[0] / totals[1])


def train(epochs: int, device: torch.device) -> None:
    graphs = [random_graph(seed) for seed in range(200)]
    sampler = TupleBatchSampler(
        graphs, 1000, shuffle=True, num_replicas=dist.get_world_size(), rank=dist.get_rank()
    )
    loader = DataLoader(graphs, batch_sampler=sampler)
    torch.manual_seed(0)
    model = DistributedDataParallel(FGNN(0, 24, 2, 1, level="graph").to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(epochs):
        errors = []
        for batch in loader:
            optimizer.zero_grad()
            errors.append(backward(model, batch.to(device)))
            optimizer.step()
        if dist.get_rank() == 0:
            print(f"Epoch {epoch + 1}: training error {sum(errors) / len(errors):.2f} triangles")


def shut_down() -> None:
    # A DDP model that outlives its gloo group can deadlock in its destructor, so it goes first.
    gc.collect()
    dist.destroy_process_group()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args(argv)
    if "LOCAL_RANK" not in os.environ:
        parser.error("start this with torchrun")
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(options.epochs, device)
    shut_down()


if __name__ == "__main__":
    main()
