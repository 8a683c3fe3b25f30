import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import Dropout, Module, ModuleList
from torch_geometric.nn import JumpingKnowledge

from pyg_expressive._graph import check_choice, check_integer
from pyg_expressive._memory import LIMIT_VARIABLE, memory_limit
from pyg_expressive.nn._modules import (
    ROW_LAYER_NORM,
    ModuleChoice,
    activation,
    as_module,
    mlp,
    normalization,
)
from pyg_expressive.nn.models._head import GatedHead, Head
from pyg_expressive.nn.models._readouts import Readout
from pyg_expressive.nn.ops import READOUT_AGGRS
from pyg_expressive.nn.tuples import Encoder


@dataclasses.dataclass
class Options:
    """The options that all families share, checked. :class:`ExpressiveGNN` describes them."""

    in_channels: int
    hidden_channels: int
    num_layers: int
    out_channels: Any = None
    _: dataclasses.KW_ONLY
    level: str = "node"
    edge_dim: int | None = None
    pair_dim: int | None = None
    act: Any = "gelu"
    act_kwargs: dict[str, Any] | None = None
    norm: ModuleChoice = ROW_LAYER_NORM
    norm_kwargs: dict[str, Any] | None = None
    dropout: float = 0.0
    jk: str | None = "cat"
    aggr: Any = None
    readout: Sequence[str] = ("mean", "max")
    readout_norm: ModuleChoice = None
    residual: bool = True
    node_encoder: Encoder | None = None
    edge_encoder: Encoder | None = None
    checkpoint: bool = False
    symmetric: bool = False
    multiply_ends: bool = False

    def __post_init__(self) -> None:
        check_choice("level", self.level, ("graph", "node", "edge"))
        check_choice("jk", self.jk, ("cat", "max", "lstm", "last", None))
        given: Any = self.readout
        self.readout = tuple(given) if isinstance(given, (list, tuple)) else (given,)
        for pooling in self.readout or [given]:
            check_choice("readout", pooling, READOUT_AGGRS)
        self.out_channels = self.hidden_channels if self.out_channels is None else self.out_channels
        for name in ("hidden_channels", "num_layers", "out_channels"):
            setattr(self, name, check_integer(name, getattr(self, name), 1))
        for name in ("in_channels", "edge_dim", "pair_dim"):
            if (value := getattr(self, name)) is not None or name == "in_channels":
                setattr(self, name, check_integer(name, value, -1))
        for name in ("symmetric", "multiply_ends"):
            if getattr(self, name) and self.level != "edge":
                raise ValueError(f"'{name}' needs level='edge', not {self.level!r}")
        for name in ("node_encoder", "edge_encoder"):
            if (encoder := getattr(self, name)) is not None:
                setattr(self, name, as_module(name, encoder))
        self.act = activation(self.act, self.act_kwargs)

    @property
    def reading(self) -> tuple[int, str, bool]:
        """The first arguments of a readout."""
        return self.hidden_channels, self.level, bool(self.multiply_ends)

    def make_factors(self, width: int, path_length: int) -> ModuleList:
        """For the products that a sparse model gives its queried pairs."""
        check_choice("path_length", path_length, (2, 3))
        if path_length == 3 and self.level != "edge":
            raise ValueError(f"path_length=3 needs level='edge', not {self.level!r}")
        count = {2: 2, 3: 5}[path_length] * (self.level == "edge")
        return ModuleList(mlp(width, width, width, self.act) for _ in range(count))

    def make_norm(self, **defaults: Any) -> Module:
        options = defaults | (self.norm_kwargs or {})
        return normalization("norm", self.norm, self.hidden_channels, options)

    def make_head(self, readout: Readout, typical_size: int | None = None) -> Head:
        """With a ``typical_size`` the poolings of a graph are gated."""
        width = readout.width * (len(self.readout) if self.level == "graph" else 1)
        jk = (
            None if self.jk in (None, "last") else JumpingKnowledge(self.jk, width, self.num_layers)
        )
        width = width * (self.num_layers if self.jk == "cat" else 1) + readout.last_width
        norm = normalization("readout_norm", self.readout_norm, width)
        last = mlp(width + readout.num_counts, self.hidden_channels, self.out_channels, self.act)
        parts = readout, self.level, self.readout, jk, norm, Dropout(self.dropout), last
        if typical_size is None or self.level != "graph":
            return Head(*parts)
        return GatedHead(typical_size, *parts)

    def require_weights(self, name: str, matrices: int) -> None:
        """Refuses, before any is made, layers of so many square matrices that cannot fit."""
        count = self.num_layers * matrices * self.hidden_channels**2
        needed, device = count * torch.get_default_dtype().itemsize, torch.get_default_device()
        if device.type != "meta" and needed > (limit := memory_limit(device)):
            raise MemoryError(
                f"The weights of a {name} with {self.num_layers} layers of {self.hidden_channels} "
                f"channels need {needed / 1e9:,.3f} GB, and the limit is {limit / 1e9:,.3f} GB. "
                f"Use a lower order, or fewer layers or channels, or raise the limit with the "
                f"environment variable {LIMIT_VARIABLE}"
            )
