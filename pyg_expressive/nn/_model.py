from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module, ModuleList
from torch_geometric.nn import JumpingKnowledge
from torch_geometric.typing import Adj

from pyg_expressive._graph import as_pairs, as_rows, check_choice, check_integer, check_pairs
from pyg_expressive.nn._checkpoint import checkpointed
from pyg_expressive.nn._inputs import (
    Arcs,
    Encoder,
    check_edge_dim,
    read_arcs,
    read_layout,
    read_nodes,
)
from pyg_expressive.nn._layout import TupleLayout
from pyg_expressive.nn._modules import (
    ROW_LAYER_NORM,
    ModuleChoice,
    activation,
    apply_to_state,
    as_module,
    linear,
    mlp,
    normalization,
    reset_children,
)
from pyg_expressive.nn._reduce import READOUT_AGGRS, pool_nodes


class Graphs(NamedTuple):
    """A checked and encoded batch."""

    x: Tensor
    edge_index: Adj
    edge_attr: Tensor | None
    layout: TupleLayout
    # The node pairs to predict at edge level.
    queries: Tensor
    # As read from 'edge_index', which may still be a sparse matrix.
    arcs: Arcs


class ExpressiveGNN(Module):
    r"""What :class:`MPNN`, :class:`LGNN` and :class:`FGNN` share: their options and their call.

    A linear map embeds the input. Each layer then adds ``dropout(norm(conv(h)))`` to the state,
    which is read out after every layer. A two-layer perceptron maps the readouts to the output;
    it also gets the logarithm of the graph's size, which a mean would lose.

    Args:
        in_channels: Node features, counted after ``node_encoder`` and with ``graph_attr``.
            ``0`` takes ``x=None``; ``-1`` takes the number from the first input.
        hidden_channels: The width of the state.
        num_layers: The number of layers.
        out_channels: The width of the output; by default ``hidden_channels``.
        level: ``"graph"``, ``"node"`` or ``"edge"``: what has a row in the output.
        edge_dim: Arc features, counted after ``edge_encoder`` and with ``edge_weight``, or ``-1``.
        act: The activation: a name, a module or a function.
        act_kwargs: Arguments of an activation given by name.
        norm: The norm of each layer's branch: ``"row_layer_norm"`` for
            :class:`torch.nn.LayerNorm`, one of PyG's by name, a module, or ``None``. PyG's
            ``"layer_norm"`` and its other per-graph norms get each row's graph.
        norm_kwargs: Arguments of a norm given by name. In residual dense models the default norm
            has ``eps=1``, unless it is given here.
        dropout: The dropout probability of each branch and of the readouts.
        jk: How the layers' readouts are joined: ``"cat"``, ``"max"`` or ``"lstm"``; ``"last"`` or
            ``None`` reads out the last layer alone.
        aggr: How the layers aggregate; by default as the family says.
        readout: How the state is pooled: ``"mean"``, ``"sum"``, ``"sqrt"`` or ``"max"``. Of
            several, a graph gets each over its nodes, side by side; all other pooling uses the
            first.
        readout_norm: A norm of the joined readouts. ``"batch_norm"`` brings out small differences
            on a large constant, as between regular graphs, but mixes graphs while training.
        residual: Whether a layer adds to the state or replaces it.
        node_encoder: A module applied to ``x`` first, such as an embedding of integer features.
        edge_encoder: The same for ``edge_attr``.
        checkpoint: Whether to keep only each layer's input, and compute the rest again in the
            backward pass.
    """

    _default_aggr: str
    k: int = 1

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        *,
        level: str = "node",
        edge_dim: int | None = None,
        act: ModuleChoice = "gelu",
        act_kwargs: dict[str, Any] | None = None,
        norm: ModuleChoice = ROW_LAYER_NORM,
        norm_kwargs: dict[str, Any] | None = None,
        dropout: float = 0.0,
        jk: str | None = "cat",
        aggr: Any = None,
        readout: str | Sequence[str] = ("mean", "max"),
        readout_norm: ModuleChoice = None,
        residual: bool = True,
        node_encoder: Encoder | None = None,
        edge_encoder: Encoder | None = None,
        checkpoint: bool = False,
    ) -> None:
        super().__init__()
        check_choice("level", level, ("graph", "node", "edge"))
        check_choice("jk", jk, ("cat", "max", "lstm", "last", None))
        self.readout = tuple(readout) if isinstance(readout, (list, tuple)) else (readout,)
        for pooling in self.readout or [readout]:
            check_choice("readout", pooling, READOUT_AGGRS)
        self.in_channels = check_integer("in_channels", in_channels, -1)
        self.hidden_channels = check_integer("hidden_channels", hidden_channels, 1)
        self.num_layers = check_integer("num_layers", num_layers, 1)
        self.out_channels = check_integer(
            "out_channels", hidden_channels if out_channels is None else out_channels, 1
        )
        self.edge_dim = None if edge_dim is None else check_integer("edge_dim", edge_dim, -1)
        self.level = level
        self.aggr = self._default_aggr if aggr is None else aggr
        self.residual = residual
        self.checkpoint = checkpoint
        self.node_encoder = (
            None if node_encoder is None else as_module("node_encoder", node_encoder)
        )
        self.edge_encoder = (
            None if edge_encoder is None else as_module("edge_encoder", edge_encoder)
        )

        act = activation(act, act_kwargs)
        embedded_channels, width = self._init_ends()
        width *= len(self.readout) if level == "graph" else 1
        self.embedding = linear(embedded_channels, hidden_channels)
        self.convs = ModuleList(self._init_conv(act) for _ in range(num_layers))
        self.norms = ModuleList(
            normalization("norm", norm, hidden_channels, norm_kwargs) for _ in range(num_layers)
        )
        self.dropout = torch.nn.Dropout(dropout)
        self.jk = None if jk in (None, "last") else JumpingKnowledge(jk, width, num_layers)
        width *= num_layers if jk == "cat" else 1
        self.readout_norm = normalization("readout_norm", readout_norm, width)
        self.head = mlp(width + 1, hidden_channels, self.out_channels, act)

    def reset_parameters(self) -> None:
        """Resets all parameters, those of the encoders too."""
        reset_children(self)

    def forward(
        self,
        x: Tensor | None,
        edge_index: Adj,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        batch: Tensor | None = None,
        batch_size: int | None = None,
        *,
        edge_label_index: Tensor | None = None,
        graph_attr: Tensor | None = None,
        num_nodes: int | None = None,
    ) -> Tensor:
        """Returns ``[B, out_channels]``, ``[N, out_channels]`` or ``[P, out_channels]``.

        Args:
            x: Node features ``[N, F]``, or ``None``.
            edge_index: Arcs ``[2, E]``, or a sparse ``adj_t``. Its values are the arc features if
                ``edge_dim`` asks for some and none are given; else they weight each arc's
                message, or its count in the lift.
            edge_weight: One more arc feature, ``[E]``.
            edge_attr: Arc features ``[E, D]``.
            batch: PyG's sorted batch vector. Without it all nodes are **one** graph, at every
                level.
            batch_size: The number of graphs; needed if the last one may have no node.
            edge_label_index: At edge level the pairs ``[2, P]`` to predict, any two nodes of one
                graph; by default the arcs.
            graph_attr: Graph features ``[B, G]``, appended to those of each node.
            num_nodes: The number of nodes, if neither ``x`` nor ``batch`` is given.
        """
        graphs = self._read(
            x, edge_index, edge_weight, edge_attr, batch, batch_size,
            edge_label_index, graph_attr, num_nodes,
        )  # fmt: skip
        h = self._embed(graphs)
        readouts = []
        for depth, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True), 1):
            if self.checkpoint and torch.is_grad_enabled():
                h = checkpointed([conv, norm], self._layer, conv, norm, h, graphs)
            else:
                h = self._layer(conv, norm, h, graphs)
            if self.jk is not None or depth == self.num_layers:
                rows = self._read_out(h, graphs)
                readouts.append(self._pool(rows, graphs.layout) if self.level == "graph" else rows)
        if -1 in (self.in_channels, self.edge_dim):
            # The first input that has passed sets the widths of a lazy model.
            self.in_channels = graphs.x.size(1)
            self.edge_dim = None if graphs.edge_attr is None else graphs.edge_attr.size(1)
        pooled = readouts[0] if self.jk is None else self.jk(readouts)
        return self.head(self._head_input(pooled, graphs))

    def _layer(self, conv: Module, norm: Module, h: Tensor, graphs: Graphs) -> Tensor:
        branch = self._convolve(conv, h, graphs)
        branch = self.dropout(apply_to_state(norm, branch, graphs.layout, self.k))
        return h + branch if self.residual else branch

    @torch.compiler.disable
    def _pool(self, nodes: Tensor, layout: TupleLayout) -> Tensor:
        return torch.cat([pool_nodes(nodes, layout, how) for how in self.readout], dim=1)

    @torch.compiler.disable
    def _head_input(self, pooled: Tensor, graphs: Graphs) -> Tensor:
        layout = graphs.layout
        batch = layout._select(0 if self.level == "graph" else 1, ())
        if self.level == "edge":
            batch = batch[graphs.queries[0]]
        pooled = self.dropout(apply_to_state(self.readout_norm, pooled, layout, batch))
        # In float16 the size itself could overflow.
        sizes = layout._row_sizes(0).to(torch.promote_types(pooled.dtype, torch.float32))
        return torch.cat([pooled, sizes.log1p().to(pooled.dtype)[batch]], dim=1)

    @torch.compiler.disable
    def _read(
        self,
        x: Tensor | None,
        edge_index: Adj,
        edge_weight: Tensor | None,
        edge_attr: Tensor | None,
        batch: Tensor | None,
        batch_size: int | None,
        edge_label_index: Tensor | None,
        graph_attr: Tensor | None,
        num_nodes: int | None,
    ) -> Graphs:
        like = self.embedding.bias
        x = read_nodes(x, edge_index, batch, num_nodes, like=like, encoder=self.node_encoder)
        layout = read_layout(x, batch, batch_size)
        batch = layout._select(1, ())
        if graph_attr is not None:
            graph_attr = as_rows("graph_attr", graph_attr, layout.num_graphs, "graph")
            x = torch.cat([x, graph_attr.to(x.dtype)[batch]], dim=1)
        if self.in_channels not in (-1, x.size(1)):
            raise ValueError(
                f"'x' and 'graph_attr' give each node {x.size(1)} features in all, "
                f"but 'in_channels' is {self.in_channels}"
            )

        arcs = read_arcs(
            edge_index,
            edge_attr,
            edge_weight,
            needs_features=bool(self.edge_dim),
            encoder=self.edge_encoder,
        )
        check_edge_dim(arcs.features, self.edge_dim)
        check_pairs("edge_index", arcs.pairs, len(x), batch)
        queries = arcs.pairs
        if edge_label_index is not None:
            if self.level != "edge":
                raise ValueError(f"'edge_label_index' needs level='edge', not {self.level!r}")
            queries = as_pairs("edge_label_index", edge_label_index)
            check_pairs("edge_label_index", queries, len(x), batch)

        features = None if arcs.features is None else arcs.features.to(like.dtype)
        edge_index = arcs.pairs if arcs.multiplicity is None else edge_index
        return Graphs(x.to(like.dtype), edge_index, features, layout, queries, arcs)

    def _init_ends(self) -> tuple[int, int]:
        """Builds the family's own modules; returns the widths of the input and of ``_read_out``."""
        raise NotImplementedError

    def _init_conv(self, act: Module) -> Module:
        raise NotImplementedError

    def _embed(self, graphs: Graphs) -> Tensor:
        raise NotImplementedError

    def _convolve(self, conv: Module, h: Tensor, graphs: Graphs) -> Tensor:
        raise NotImplementedError

    def _read_out(self, h: Tensor, graphs: Graphs) -> Tensor:
        """A row for each queried pair at edge level, and else for each node."""
        raise NotImplementedError

    def __repr__(self) -> str:
        order = f", k={self.k}" if self.k > 1 else ""
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"num_layers={self.num_layers}{order}, level={self.level!r})"
        )
