from typing import Any

import torch
from torch import Tensor
from torch.nn import LayerNorm, Module, Parameter
from torch.nn.functional import cross_entropy, dropout, dropout1d, normalize, one_hot
from torch_geometric.data import Data
from torch_geometric.nn import APPNP
from torch_geometric.typing import Adj

from pyg_expressive._graph import as_arcs
from pyg_expressive._graph_list import data_arcs
from pyg_expressive.nn import ExpressiveGNN
from pyg_expressive.nn._modules import reset_children

# All at a scarcity of 1. The shares of entries and of whole nodes that are dropped:
_ENTRIES, _NODES = 0.9, 0.6
# The labels' smoothing, and the prices of a squared weight and of a branch's mean gain:
_SMOOTHING, _WEIGHTS, _BRANCHES = 0.5, 1.5e-3, 0.48
_FOLDS = 5


class FewLabels(Module):
    """Keeps a classifier of nodes from learning a few labels by heart. Train it on :meth:`loss`.

    With fewer labels than features, even a linear map of each node's own features fits them all.
    So, in proportion to the :attr:`scarcity`, this drops features in training. Where neighbours
    are alike, it also drops whole nodes' features, and mixes each output with its neighbours' by
    personalised PageRank. With as many labels as features, the network runs as it is.

    Args:
        model: Is called with ``x``, ``edge_index`` and any keywords, and gives a row for each node.
        data: A graph with a real ``x``, a ``train_mask``, and classes in ``y``. Only the labels
            under that mask are read.

    Attributes:
        scarcity: ``1 - labels / features``, and at least 0.
        smooths: Whether the neighbours help a nearest-centroid rule on the training labels.

    Example:
        >>> from pyg_expressive.nn import MPNN
        >>> data = Data(torch.rand(30, 100), torch.randint(30, (2, 90)), y=torch.arange(30) % 3)
        >>> data.train_mask = torch.arange(30) < 25
        >>> model = FewLabels(MPNN(100, 16, 2, 3), data)
        >>> model.scarcity, model(data.x, data.edge_index, batch_size=1).shape
        (0.75, torch.Size([30, 3]))
    """

    def __init__(self, model: Module, data: Data) -> None:
        super().__init__()
        mask, y, x = (getattr(data, key, None) for key in ("train_mask", "y", "x"))
        if mask is None or mask.dtype != torch.bool or mask.dim() != 1 or not mask.any():
            raise ValueError("'data' needs a 'train_mask': a vector of booleans, some of them true")
        if y is None or y.is_floating_point() or y.shape != mask.shape:
            raise ValueError("'data' needs a 'y' that holds an integer class for each node")
        labels = int(mask.sum())
        self.scarcity = 1 - labels / max(data.num_node_features, labels)
        self.model, self.smooth, self.smooths = model, APPNP(K=10, alpha=0.1), False
        if self.scarcity:
            if x is None or not x.is_floating_point():
                raise TypeError("FewLabels drops real features; cast 'x' to floats")
            self.smooths = self._neighbours_help(x.to_dense(), data_arcs(data)[1], mask, y[mask])
        self.mixing = Parameter(torch.tensor(self.scarcity, device=mask.device))

    @torch.no_grad()
    def _neighbours_help(self, x: Tensor, arcs: Tensor, mask: Tensor, labels: Tensor) -> bool:
        """By cross-validation. Training could not tell, since it fits its labels either way."""
        x = normalize(x.float())
        x, (labels, order) = x - x.mean(0), labels.unique(return_inverse=True)[1].sort(stable=True)
        nodes, classes, gain = mask.nonzero()[order, 0], one_hot(labels).float(), 0
        for fold in range(_FOLDS):
            is_held = torch.arange(len(nodes), device=x.device) % _FOLDS == fold
            members = normalize(classes[~is_held], p=1, dim=0)
            scores = x @ (x[nodes[~is_held]].t() @ members)
            for sign, each in (1, self.smooth(scores, arcs)), (-1, scores):
                gain += sign * int((each[nodes].argmax(1) == labels)[is_held].sum())
        return gain > 0

    def reset_parameters(self) -> None:
        """Resets the network's too."""
        reset_children(self)
        torch.nn.init.constant_(self.mixing, self.scarcity)

    def forward(self, x: Tensor, edge_index: Adj, **inputs: Any) -> Tensor:
        if self.scarcity:
            x = dropout(x.to_dense(), _ENTRIES * self.scarcity, self.training)
        if not self.smooths:
            return self.model(x, edge_index, **inputs)
        out = self.model(dropout1d(x, _NODES * self.scarcity, self.training), edge_index, **inputs)
        if len(out) != len(x):
            raise ValueError(f"The model gave {len(out)} rows, not one for each of {len(x)} nodes")
        return out + self.mixing * (self.smooth(out, as_arcs(edge_index)[0]) - out)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy. With few labels it smooths them, and penalises weights and depth."""
        loss = cross_entropy(logits, labels, label_smoothing=_SMOOTHING * self.scarcity)
        if not self.scarcity:
            return loss
        squares = sum(weight.square().sum() for weight in self.model.parameters())
        gains = sum(gain.abs().mean() for gain in _branch_gains(self.model))
        return loss + self.scarcity * (_WEIGHTS * squares + _BRANCHES * gains)


def _branch_gains(model: Module) -> list[Tensor]:
    """A residual branch ends in a norm, so only that norm's gains can switch it off."""
    networks = [part for part in model.modules() if isinstance(part, ExpressiveGNN)]
    return [
        part.weight
        for network in networks
        for block in network.blocks
        for part in block.modules()
        if getattr(block, "residual", True) and type(part) is LayerNorm and part.weight is not None
    ]
