"""Fast versions of the ops. Each returns ``None`` where it does not apply.

The compiled ones import numba or Triton, so they load at their first use.
"""

from pyg_expressive.nn.kernels._backend import is_accelerated
from pyg_expressive.nn.kernels._torch_scatter import reduce_rows
from pyg_expressive.nn.kernels.cpu._fused_attention import attend, derive_attention
from pyg_expressive.nn.kernels.cpu._fused_layer import (
    Product,
    fusable_networks,
    fused_layer,
    working_states,
)
from pyg_expressive.nn.kernels.cpu._fused_messages import sum_activated, sum_messages
from pyg_expressive.nn.kernels.cpu._fused_norm import add_normalized
from pyg_expressive.nn.kernels.cpu._fused_rows import collect, share_maxima, spread
from pyg_expressive.nn.kernels.cpu._perceptron import apply_to_columns, apply_to_rows, times_matrix
from pyg_expressive.nn.kernels.cpu._products import contract_dense, contract_sparse, derive_paths
from pyg_expressive.nn.kernels.cpu._replay import gradients_by_formula
from pyg_expressive.nn.kernels.triton._products import contract_by_triton
