"""Fast versions of the ops. Each returns ``None`` where it does not apply.

The compiled ones import numba, so they load at their first use.
"""

from pyg_expressive.nn.kernels._backend import is_enabled
from pyg_expressive.nn.kernels._indexing import permute, reduce_rows
from pyg_expressive.nn.kernels.cpu._fused_layer import (
    Product,
    fusable_networks,
    fused_layer,
    piece_rows,
)
from pyg_expressive.nn.kernels.cpu._fused_messages import sum_messages
from pyg_expressive.nn.kernels.cpu._perceptron import apply_to_columns
from pyg_expressive.nn.kernels.cpu._products import contract_dense, contract_sparse

__all__ = [
    "Product",
    "apply_to_columns",
    "contract_dense",
    "contract_sparse",
    "fusable_networks",
    "fused_layer",
    "is_enabled",
    "permute",
    "piece_rows",
    "reduce_rows",
    "sum_messages",
]
