"""torch's Muon, made quick for small matrices on a CPU."""

import torch
from torch import Tensor


class Muon(torch.optim.Muon):
    """Takes the matrices of one shape together, and in their own precision.

    torch takes them one by one in bfloat16, which many CPUs only emulate: there its step lasts as
    long as a small network's gradient. The updates have the size of Adam's, so one rate suits both.
    """

    def __init__(self, matrices: list[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, lr, weight_decay, adjust_lr_fn="match_rms_adamw")

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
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
            matrices = a * matrices + (b * gram + c * gram @ gram) @ matrices
        return matrices
