"""Models as people write them, for the tests of ``separation`` and ``testing``."""

import warnings

import torch
import torch_geometric.transforms as T
from torch_geometric.nn import GCN, GIN, global_add_pool
from torch_geometric.utils import scatter


class OnWalks(torch.nn.Module):
    """A network on the encoding of ``AddRandomWalkPE(8)``."""

    def __init__(self, network=GCN):
        super().__init__()
        self.layers = network(8, 16, num_layers=3, act="tanh", jk="cat")

    def forward(self, x, edge_index, batch, random_walk_pe):
        return global_add_pool(self.layers(random_walk_pe, edge_index), batch)


class OnEgoNets(torch.nn.Module):
    """A GIN on each subgraph of ``RootedEgoNets``, with its root marked."""

    def __init__(self):
        super().__init__()
        self.layers = GIN(1, 16, num_layers=3, act="tanh", jk="cat")

    def forward(self, data):
        is_root = (data.n_id == data.n_sub_batch).to(data.x.dtype)[:, None]
        members = self.layers(data.x[data.n_id] + is_root, data.sub_edge_index)
        nodes = scatter(members, data.n_sub_batch, dim_size=data.num_nodes)
        return global_add_pool(nodes.sin(), data.batch)


class OnMatrix(torch.nn.Linear):
    """Reads the ``[n, n]`` attribute ``hops`` of one graph, together with its arcs."""

    def __init__(self):
        super().__init__(1, 16)

    def forward(self, data):
        hops = data.hops.to(self.weight.dtype)
        across = (hops[data.edge_index[0]] * hops[data.edge_index[1]]).sum(1, keepdim=True)
        return super().forward(across / 10).sin().sum(0, keepdim=True)


class OnPaths(torch.nn.Linear):
    """Reads ``paths``, a table of node numbers that nothing marks as such."""

    def __init__(self):
        super().__init__(1, 16)

    def forward(self, x, edge_index, paths):
        degrees = edge_index[0].bincount(minlength=len(x)).to(x.dtype)
        return super().forward(degrees[paths].prod(1, keepdim=True)).sin().sum(0, keepdim=True)


def add_ego_nets(data, hops=1):
    # torch remarks on the first sparse tensor of a process.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return T.RootedEgoNets(hops)(data)


def add_hops(data):
    hops = torch.full((data.num_nodes,) * 2, data.num_nodes).fill_diagonal_(0)
    hops[tuple(data.edge_index)] = 1
    for middle in range(data.num_nodes):
        hops = hops.minimum(hops[:, middle, None] + hops[middle])
    return data.update({"hops": hops})


def add_paths(data):
    arcs = data.edge_index.t().tolist()
    paths = [(u, v, w) for u, v in arcs for middle, w in arcs if middle == v and w != u]
    return data.update({"paths": torch.tensor(paths)})
