"""How much memory a model on tuples needs.

The counts are of tensors that are surely alive together, so the estimate stays under the true peak
and refuses nothing that fits. A test holds the peak within 1.5 times the estimate.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from pyg_expressive._memory import LIMIT_VARIABLE, memory_limit
from pyg_expressive.nn._modules import extra_arguments
from pyg_expressive.nn.conv import FGNNConv, LGNNConv
from pyg_expressive.nn.ops import rows_fused_at_once
from pyg_expressive.nn.tuples import Graphs, Layout, bell, reductions

# Their gradient needs only their output, which the next linear map keeps anyway.
_KEEP_NO_INPUT = (nn.ReLU, nn.Tanh, nn.Sigmoid, nn.Identity)
# The counts are exact for the plainest models; this leaves room for options that need less.
_MARGIN = 0.95
# The CPU's product pads narrower rows to so many bytes.
_NARROWEST_ROW = 64


def check_weights_fit(model: Any) -> None:
    needed = model.num_layer_weights * torch.get_default_dtype().itemsize
    device = torch.get_default_device()
    if device.type != "meta" and needed > (limit := memory_limit(device)):
        raise MemoryError(
            f"The weights of a {model.k}-{type(model).__name__} with {model.num_layers} layers of "
            f"{model.hidden_channels} channels need {needed / 1e9:,.3f} GB, and the limit is "
            f"{limit / 1e9:,.3f} GB. Use a lower order, or fewer layers or channels, or raise the "
            f"limit with the environment variable {LIMIT_VARIABLE}"
        )


def num_equivariant_maps(k: int) -> int:
    # Bell(30) is past any memory, and larger ones would only be slow to compute.
    return bell(min(2 * k, 30))


class _States(NamedTuple):
    """A layer's needs, in tensors of the state's size."""

    kept: float  # Until the backward pass.
    working: float  # For a moment, in training beyond those that are kept.


class Footprint:
    """The peak of one call and, if autograd records it, of its backward pass."""

    def __init__(self, model: Any, graphs: Graphs, queries: Tensor) -> None:
        self.model, self.x = model, graphs.x
        self.jk_mode = getattr(model.jk, "mode", None)  # Users may have put in any module.
        self.num_outputs = {"graph": 0, "node": graphs.x.size(0), "edge": queries.size(1)}[
            model.level
        ]
        learns = model.embedding.bias.requires_grad or graphs.x.requires_grad
        self.training = learns and torch.is_grad_enabled()
        device = graphs.x.device.type
        autocasts = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        self.item_bytes = (torch.get_autocast_dtype(device) if autocasts else self.x.dtype).itemsize
        self.state_bytes = model.hidden_channels * self.item_bytes
        self.lifted_bytes = model.lift.copied_width(graphs, model.embedding) * self.x.element_size()

    def least_bytes_per_row(self) -> int:
        """For a sparse layout, whose rows are not known yet."""
        return int(_MARGIN * self._row_bytes(self._layer_states(1, 1, 0), 0))

    def peak_bytes(self, layout: Layout) -> int:
        model, k = self.model, self.model.k
        rows = max(layout.num_rows(k), 1)
        if rows > 2**64:
            return rows  # Past any memory, and perhaps past a float.
        largest = layout.max_size**k if model.radius is None else rows
        weights = sum(p.nbytes for p in model.parameters() if not is_lazy(p))
        lower_rows = scratch = 0
        if isinstance(model.convs[0], LGNNConv):
            lower_rows = sum(len(reductions(k, m)) * layout.num_rows(m) for m in range(k))
            # A layer rearranges its weights, a part at a time.
            scratch = weights // (3 * model.num_layers) + 8 * rows * (math.factorial(k) - 2)
        states = self._layer_states(rows, largest, lower_rows)
        tensors = rows * self._row_bytes(states, self._readout_bytes() / rows)
        if self.training and getattr(model, "relay", False):
            # At each node: the inputs of two linear maps and of the norm. None is checkpointed.
            tensors += layout.num_rows(1) * model.num_layers * (3 + k) * self.state_bytes
        return int(_MARGIN * (weights + scratch + max(tensors, weights * self.training)))

    def _row_bytes(self, states: _States, readouts: float) -> float:
        """The largest of three moments: the lift, the last layer, and the head."""
        model, lifted, state = self.model, self.lifted_bytes, self.state_bytes
        held, last = 0.0, states.working
        if self.training:
            held = lifted + state * model.num_layers * (1 if model.checkpoint else states.kept)
            last += states.kept - 1 if model.checkpoint else 0
        copies = 3 if self.jk_mode == "cat" else 2
        earlier = 0 if self.training else readouts * (model.num_layers - 1) / model.num_layers
        query_factors = 0
        if model.radius is not None and model.level == "edge" and model.k == 2:
            query_factors = 4 if self.training else 2
        indices = 8 * (model.k**2 + model.k)
        return indices + max(
            2 * lifted,
            held + last * state + (0 if model.jk is None else earlier),
            held + (1 + query_factors) * state + copies * readouts,
        )

    def _layer_states(self, rows: int, largest: int, lower_rows: int) -> _States:
        model, k, conv, norm = self.model, self.model.k, self.model.convs[0], self.model.norms[0]
        per_graph = bool(extra_arguments(norm))
        # The layer's input, what the norm keeps, and the dropout's mask.
        kept: float = 1 + (type(norm) is not nn.Identity) + 2 * per_graph
        kept += model.training and getattr(model.dropout, "p", 0) > 0 and self.x.is_cpu
        act_input = not any(isinstance(module, _KEEP_NO_INPUT) for module in conv.modules())
        if isinstance(conv, LGNNConv):
            lower = lower_rows / rows
            return _States(
                kept + 1 + act_input + lower, 2 + lower if self.training else 4 + 2 * lower
            )
        if not isinstance(conv, FGNNConv):
            return _States(kept, 2)
        if (piece := rows_fused_at_once(conv, self.x, model.hidden_channels)) is None:
            kept += (k + 1) * (1 + act_input) + k + 2
            return _States(kept, 2 if self.training else k + 5 + act_input)
        # A graph over the size of a piece is cut into equal strips.
        strip = largest / math.ceil(largest / piece) if largest > piece else min(piece, rows)
        whole = max(largest, strip)
        padding = k * _NARROWEST_ROW // self.state_bytes if self.state_bytes < _NARROWEST_ROW else 0
        if self.training:
            at_once = (2 + padding) * whole + strip
        else:
            # The factors, beside either their product or the last one's hidden layer.
            at_once = k * whole + max((1 + padding) * whole, (1 + act_input) * strip)
        working = 2 + at_once / rows
        return _States(kept + 2 * k + 2, working if self.training else max(3, working))

    def _readout_bytes(self) -> int:
        model = self.model
        layers = model.num_layers if self.jk_mode in ("max", "lstm") else 1
        width = getattr(next(model.head.children(), None), "in_channels", 0)
        return self.num_outputs * layers * width * self.item_bytes
