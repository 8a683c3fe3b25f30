import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy

from pyg_expressive._graph import check_integer
from pyg_expressive.nn._fgnn_conv import FGNNConv
from pyg_expressive.nn._lgnn_conv import LGNNConv
from pyg_expressive.nn._lift import TupleLift
from pyg_expressive.nn._model import ExpressiveGNN, Graphs
from pyg_expressive.nn._modules import ROW_LAYER_NORM, linear
from pyg_expressive.nn._reduce import reduce_rows, reduce_to_order

# Not zero: the tuples across two components would stay zero, and no node would see beyond its own.
BIAS_SCALE = 0.1


class _DenseGNN(ExpressiveGNN):
    """Most tuples of a graph hold no arc. Were their rows as large as the others, they would drown
    the structure in every sum, so the first weights and the norm leave them small.

    Those weights suit the default norm and residual alone: without the norm the state would
    overflow, and without the residual it would fade.
    """

    # At least so many tensors of the state's size stay alive for each layer until backward.
    _states_kept = 4

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        *,
        k: int = 2,
        degrees: bool = True,
        **options: Any,
    ) -> None:
        self.k = check_integer("k", k, 2)
        default_norm = options.get("norm", ROW_LAYER_NORM) == ROW_LAYER_NORM
        self._favours_arcs = default_norm and options.get("residual", True)
        if self._favours_arcs:
            # With this much added to the variance, the norm shrinks large rows and no small ones.
            options["norm_kwargs"] = {"eps": 1.0, **(options.get("norm_kwargs") or {})}
        super().__init__(in_channels, hidden_channels, num_layers, out_channels, **options)
        node_channels = -1 if in_channels == -1 else in_channels + 1
        self.diagonal = linear(node_channels, hidden_channels, bias=False) if degrees else None
        self._adjust_weights()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self._adjust_weights()

    @torch.no_grad()
    def _adjust_weights(self) -> None:
        if not self._favours_arcs:
            return
        for name, parameter in self.convs.named_parameters():
            if name.endswith("bias"):
                parameter.mul_(BIAS_SCALE)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            self._amplify(conv)
            if norm.weight is not None:
                torch.nn.init.constant_(norm.weight, 0.5)  # type: ignore[arg-type]
        if -1 not in (self.in_channels, self.edge_dim):
            self._adjust_embedding(self.in_channels, self.edge_dim or 0)
        elif self.diagonal is not None and not is_lazy(self.embedding.weight):
            # A lazy model that was loaded and never called: only its weights know the widths.
            in_channels = self.diagonal.weight.size(1) - 1
            arc_channels = self.embedding.weight.size(1) - self.lift.out_channels(in_channels)
            self._adjust_embedding(in_channels, arc_channels // self.k**2)

    @torch.inference_mode(False)
    @torch.no_grad()
    def _adjust_embedding(self, in_channels: int, edge_dim: int) -> None:
        """Gives an equality, an arc and an arc's features each a vector of unit variance."""
        if is_lazy(self.embedding.weight):
            lifted = torch.empty(0, self.lift.out_channels(in_channels, edge_dim))
            self.embedding.initialize_parameters(self.embedding, (lifted,))
        structure = self.embedding.weight[:, self.k * in_channels :]
        structure.uniform_(-math.sqrt(3), math.sqrt(3))
        arcs = structure[:, math.comb(self.k, 2) :].unflatten(1, (self.k**2, 1 + edge_dim))
        arcs[..., 1:].div_(math.sqrt(edge_dim or 1))
        self.embedding.bias.mul_(BIAS_SCALE)

    def _amplify(self, conv: Any) -> None:
        """Scales a fresh layer's weights so that its branch is not lost beside the state."""
        raise NotImplementedError

    def _init_ends(self) -> tuple[int, int]:
        self.lift = TupleLift(self.k)
        lazy = -1 in (self.in_channels, self.edge_dim)
        lifted = -1 if lazy else self.lift.out_channels(self.in_channels, self.edge_dim)
        return lifted, self.hidden_channels * (3 if self.level == "edge" else 2)

    @torch.compiler.disable
    def _embed(self, graphs: Graphs) -> Tensor:
        x, edge_index, edge_attr, layout, *_ = graphs
        states = self._states_kept
        if torch.is_grad_enabled():
            states += (self.num_layers - 1) * (1 if self.checkpoint else states)
        state_bytes = layout.num_rows(self.k) * self.hidden_channels * x.element_size()
        layout._require_bytes(states * state_bytes, f"A {self.k}-{type(self).__name__}", self.k)
        lifted, _ = self.lift(x, edge_index, edge_attr, layout._select(1, ()), layout.num_graphs)
        if self._favours_arcs and is_lazy(self.embedding.weight):
            self._adjust_embedding(x.size(1), 0 if edge_attr is None else edge_attr.size(1))
        h = self.embedding(lifted)
        if self.diagonal is None:
            return h
        nodes = self.diagonal(torch.cat([x, self._degrees(graphs).asinh()], dim=1))
        return h.index_add(0, layout._select(1, (0,) * self.k), nodes)

    def _degrees(self, graphs: Graphs) -> Tensor:
        arcs = graphs.arcs
        dtype = torch.promote_types(graphs.x.dtype, torch.float32)
        counts = torch.ones_like(arcs.pairs[0]) if arcs.multiplicity is None else arcs.multiplicity
        # Through the lift's mask, so that explainers reach the counts.
        counts = self.lift.arcs(counts.to(dtype).unsqueeze(1), arcs.pairs)
        return reduce_rows(counts, arcs.pairs[1], len(graphs.x)).to(graphs.x.dtype)

    def _convolve(self, conv: Module, h: Tensor, graphs: Graphs) -> Tensor:
        return conv(h, graphs.layout)

    @torch.compiler.disable
    def _read_out(self, h: Tensor, graphs: Graphs) -> Tensor:
        # The diagonal is read apart: in a mean over all tuples it would fade as graphs grow.
        layout, k = graphs.layout, self.k
        diagonal = h.index_select(0, layout._select(1, (0,) * k))
        if self.level == "edge":
            pairs = reduce_to_order(h, layout, k, 2, self.readout[0])
            pairs = pairs.index_select(0, layout._locate_pairs(graphs.queries))
            return torch.cat([pairs, *(diagonal[nodes] for nodes in graphs.queries)], dim=1)
        return torch.cat([reduce_to_order(h, layout, k, 1, self.readout[0]), diagonal], dim=1)


class LGNN(_DenseGNN):
    r"""A linear (invariant) graph network of order ``k``, which separates what ``k``-WL does.

    It stacks :class:`LGNNConv` on a :class:`TupleLift`, by default with means. The tuples
    :math:`(u, \dots, u)` are read out beside the pooled state. The other options and the call are
    those of :class:`ExpressiveGNN`.

    Args:
        k: The order, at least 2.
        degrees: Whether the tuple :math:`(u, \dots, u)` also gets, through weights of its own, the
            features of :math:`u` and the inverse hyperbolic sine of its in-degree.

    Example:
        >>> model = LGNN(5, 16, num_layers=2, out_channels=3, k=3)
        >>> model(torch.ones(4, 5), torch.tensor([[0, 1], [1, 2]])).shape
        torch.Size([4, 3])
    """

    _default_aggr = "mean"

    def _init_conv(self, act: Module) -> Module:
        return LGNNConv(self.hidden_channels, self.hidden_channels, self.k, aggr=self.aggr, act=act)

    def _amplify(self, conv: Any) -> None:
        conv.lin.weight.mul_(2)


class FGNN(_DenseGNN):
    r"""A folklore graph network of order ``k``, which separates what ``(k + 1)``-WL does.

    It stacks :class:`FGNNConv` on a :class:`TupleLift`, by default with the product divided by
    :math:`\sqrt{n}`. The tuples :math:`(u, \dots, u)` are read out beside the pooled state. The
    other options and the call are those of :class:`ExpressiveGNN`.

    Args:
        k: The order, at least 2.
        degrees: Whether the tuple :math:`(u, \dots, u)` also gets, through weights of its own, the
            features of :math:`u` and the inverse hyperbolic sine of its in-degree.

    Example:
        >>> model = FGNN(0, 16, num_layers=2, out_channels=3, level="graph")
        >>> model(None, torch.tensor([[0, 2], [1, 3]]), batch=torch.tensor([0, 0, 1, 1])).shape
        torch.Size([2, 3])
    """

    _default_aggr = "sqrt"

    def _init_conv(self, act: Module) -> Module:
        return FGNNConv(self.hidden_channels, self.hidden_channels, self.k, aggr=self.aggr, act=act)

    def _amplify(self, conv: Any) -> None:
        # GELU halves a small signal, and the product would take that loss k times.
        for factor in conv.factors:
            factor[0].weight.mul_(2)
