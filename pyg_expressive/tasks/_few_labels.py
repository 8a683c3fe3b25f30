from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.functional import dropout, dropout1d
from torch_geometric.nn import APPNP
from torch_geometric.typing import Adj

from pyg_expressive._graph import as_arcs, check_integer
from pyg_expressive.nn._modules import reset_children

# At a scarcity of 1: the shares of entries and of whole nodes that are dropped, and the penalty.
_ENTRIES, _NODES, _PENALTY = 0.9, 0.6, 3e-3


class FewLabels(Module):
    """Keeps a network on nodes from learning a few labels by heart.

    With fewer labels than features, even a linear map of each node's own features fits them all.
    So, in proportion to the :attr:`scarcity`, this drops features and whole nodes' features in
    training, and mixes each output with its neighbours' by personalised PageRank. Training can
    turn that mixing off. With as many labels as features, the network runs as it is.

    Args:
        model: Is called with ``x``, ``edge_index`` and any keywords, and gives a row for each node.
        num_features: The columns of ``x``, which are real.
        num_labels: The number of labelled nodes in training.

    Attributes:
        scarcity: ``1 - num_labels / num_features``, and at least 0.

    Example:
        >>> from pyg_expressive.nn import MPNN
        >>> model = FewLabels(MPNN(100, 16, 2, 3), num_features=100, num_labels=25)
        >>> model.scarcity, model(torch.rand(3, 100), torch.tensor([[0, 1], [1, 2]])).shape
        (0.75, torch.Size([3, 3]))
    """

    def __init__(self, model: Module, num_features: int, num_labels: int) -> None:
        super().__init__()
        labels = check_integer("num_labels", num_labels, 1)
        self.num_features = check_integer("num_features", num_features, 0)
        self.scarcity = 1 - labels / max(self.num_features, labels)
        self.model, self.smooth = model, APPNP(K=10, alpha=0.1)
        self.mixing = Parameter(torch.tensor(self.scarcity))

    def reset_parameters(self) -> None:
        """Resets the network's too."""
        reset_children(self)
        torch.nn.init.constant_(self.mixing, self.scarcity)

    def forward(self, x: Tensor | None, edge_index: Adj, **inputs: Any) -> Tensor:
        if (columns := 0 if x is None else x.shape[1:].numel()) != self.num_features:
            raise ValueError(
                f"'x' has {columns} features, but 'num_features' is {self.num_features}"
            )
        if x is None or not self.scarcity:
            return self.model(x, edge_index, **inputs)
        if not x.is_floating_point():
            raise TypeError(f"FewLabels drops real features, but 'x' is {x.dtype}; cast it")
        x = dropout(x.to_dense(), _ENTRIES * self.scarcity, self.training)
        out = self.model(dropout1d(x, _NODES * self.scarcity, self.training), edge_index, **inputs)
        if len(out) != len(x):
            raise ValueError(f"The model gave {len(out)} rows, not one for each of {len(x)} nodes")
        return out + self.mixing * (self.smooth(out, as_arcs(edge_index)[0]) - out)

    def penalty(self) -> Tensor:
        """Add it to the loss: the network's squared weights, in proportion to the scarcity."""
        squares = [weight.square().sum() for weight in self.model.parameters()]
        return _PENALTY * self.scarcity / 2 * torch.stack(squares).sum()
