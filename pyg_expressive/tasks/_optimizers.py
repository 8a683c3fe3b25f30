from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.optim import AdamW, Optimizer

from pyg_expressive._graph import check_choice
from pyg_expressive.nn._modules import uncompiled
from pyg_expressive.tasks._few_labels import FewLabels

_INPUT_LAYERS = ("node_encoder", "edge_encoder", "encoder")


def make_optimizers(
    model: torch.nn.Module, kind: str, lr: float, weight_decay: float
) -> list[Optimizer]:
    """Muon is for the matrices between the input and output layers; AdamW takes what it leaves."""
    check_choice("optimizer", kind, ("muon", "adam"))
    if any(map(is_lazy, model.parameters())):
        raise ValueError("The model has lazy weights; call it once, so that they get their sizes")
    network: Any = uncompiled(model)
    network = network.model if isinstance(network, FewLabels) else network
    ends = [w for w in getattr(network, "head", network).parameters() if w.dim() == 2][-1:]
    for name in _INPUT_LAYERS:
        if isinstance(layer := getattr(network, name, None), torch.nn.Module):
            ends += layer.parameters()
    hidden: list[Tensor] = []
    rest: list[Tensor] = []
    for weight in model.parameters():
        is_hidden = kind == "muon" and weight.dim() == 2 and not any(weight is end for end in ends)
        (hidden if is_hidden else rest).append(weight)
    adam = AdamW(rest, lr, weight_decay=weight_decay, fused=True)
    return [adam, Muon(hidden, lr, weight_decay)] if hidden else [adam]


class Muon(torch.optim.Muon):
    """torch's Muon, made quick: it takes the matrices of one shape together, in their own dtype.

    torch takes them one by one in bfloat16, which many CPUs only emulate: there its step lasts as
    long as a small network's gradient. The updates have the size of Adam's, so one rate suits both.
    """

    def __init__(self, matrices: list[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, lr, weight_decay, adjust_lr_fn="match_rms_adamw")

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Updates each matrix that has a gradient."""
        (group,) = self.param_groups
        by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}
        for weight in group["params"]:
            if weight.grad is not None:
                mean = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
                mean.lerp_(weight.grad, 1 - group["momentum"])
                ahead = weight.grad.lerp(mean, group["momentum"])
                by_shape.setdefault(weight.shape, []).append((weight, ahead))
        for shape, pairs in by_shape.items():
            weights, directions = zip(*pairs, strict=True)
            updates = self._orthogonalize(torch.stack(directions))
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * 0.2 * max(shape) ** 0.5)

    def _orthogonalize(self, matrices: Tensor) -> Tensor:
        """Moves the singular values towards 1, by Newton and Schulz's iteration."""
        if matrices.size(1) > matrices.size(2):
            return self._orthogonalize(matrices.mT).mT
        a, b, c = self.defaults["ns_coefficients"]
        norms = torch.linalg.matrix_norm(matrices, keepdim=True)
        matrices = matrices / norms.clamp(min=self.defaults["eps"])
        for _ in range(self.defaults["ns_steps"]):
            gram = matrices @ matrices.mT
            matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
        return matrices
