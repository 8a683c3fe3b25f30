"""Our layers inside a PyG model of your own: find the nodes that lie on a triangle.

Message passing cannot see triangles, and can only guess from the degrees. Putting a `Lifted` block
where one `GINConv` stood is enough to solve the task.
"""

import argparse
from collections.abc import Sequence

import networkx as nx
import torch
from torch.nn import LayerNorm, Linear
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, GINConv
from torch_geometric.utils import from_networkx

from pyg_expressive.nn import FGNNConv, Lifted, MPNNConv


class Net(torch.nn.Module):
    def __init__(self, dense: bool, width: int = 16) -> None:
        super().__init__()
        self.dense = dense
        self.first = MPNNConv(1, width)
        self.second = (
            Lifted(FGNNConv(-1, width), LayerNorm(width), aggr="mean")
            if dense
            else GINConv(MLP([width] * 3, norm=None))
        )
        self.head = Linear(width, 2)

    def forward(self, data: Batch) -> torch.Tensor:
        x = self.first(data.x, data.edge_index).relu()
        # Unlike GINConv, a dense block must know where one graph ends and the next begins.
        x = self.second(x, data.edge_index, *([data.batch] if self.dense else []))
        return self.head(x)


def random_graph(seed: int) -> Data:
    graph = nx.gnm_random_graph(10, 14, seed=seed)
    data = from_networkx(graph)
    data.x = torch.ones(len(graph), 1)
    data.y = torch.tensor([int(nx.triangles(graph, node) > 0) for node in graph])
    return data


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=30)
    options = parser.parse_args(argv)
    graphs = [random_graph(seed) for seed in range(300)]
    held_out = Batch.from_data_list(graphs[200:])
    for name, dense in [("GINConv", False), ("Lifted(FGNNConv)", True)]:
        torch.manual_seed(0)
        model = Net(dense)
        optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs)
        for _ in range(options.epochs):
            for batch in DataLoader(graphs[:200], batch_size=10, shuffle=True):
                optimizer.zero_grad()
                cross_entropy(model(batch), batch.y).backward()
                optimizer.step()
            schedule.step()
        accuracy = (model(held_out).argmax(1) == held_out.y).float().mean()
        print(f"{name}: {accuracy:.0%} of held-out nodes right")


if __name__ == "__main__":
    main()
