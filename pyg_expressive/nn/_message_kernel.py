"""``Σ_{j→i} relu(a_i + b_j + e_ji)`` on the CPU, with no tensor that has a row for each arc."""

import numpy as np

from pyg_expressive._jit import kernel


@kernel
def add_gated(
    at_i: np.ndarray,
    at_j: np.ndarray,
    at_arc: np.ndarray | None,
    receivers: np.ndarray,
    senders: np.ndarray,
    out: np.ndarray,
) -> None:
    zero = out.dtype.type(0)
    for arc in range(len(receivers)):
        a, b, total = at_i[receivers[arc]], at_j[senders[arc]], out[receivers[arc]]
        for c in range(len(total)):
            value = a[c] + b[c]
            if at_arc is not None:
                value += at_arc[arc, c]
            # Written this way round, NaN passes as it does through torch.relu.
            total[c] += zero if value <= zero else value


@kernel
def add_gradients(
    at_i: np.ndarray,
    at_j: np.ndarray,
    at_arc: np.ndarray | None,
    receivers: np.ndarray,
    senders: np.ndarray,
    grad: np.ndarray,
    grad_i: np.ndarray,
    grad_j: np.ndarray,
    grad_arc: np.ndarray | None,
) -> None:
    zero = grad.dtype.type(0)
    for arc in range(len(receivers)):
        i, j = receivers[arc], senders[arc]
        a, b, incoming, into_i, into_j = at_i[i], at_j[j], grad[i], grad_i[i], grad_j[j]
        for c in range(len(incoming)):
            value, passed = a[c] + b[c], incoming[c]
            if at_arc is not None:
                value += at_arc[arc, c]
            passed = zero if value <= zero else passed
            into_i[c] += passed
            into_j[c] += passed
            if grad_arc is not None:
                grad_arc[arc, c] = passed
