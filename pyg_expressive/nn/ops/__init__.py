"""The formulas that layers are written in. Each takes states with their layout, on any device."""

from pyg_expressive.nn.ops._fusion import (
    apply_to_columns,
    fusable_folklore,
    fusable_messages,
    rows_fused_at_once,
)
from pyg_expressive.nn.ops._links import collect, spread, sum_rows
from pyg_expressive.nn.ops._product import folklore_product, pair_product
from pyg_expressive.nn.ops._reduce import (
    LINEAR_AGGRS,
    READOUT_AGGRS,
    pool_nodes,
    reduce_beside_diagonal,
    reduce_to_order,
    scale_sum,
)
from pyg_expressive.nn.ops._rows import add_branch, apply_to_rows, read_pairs_of

__all__ = [
    "LINEAR_AGGRS",
    "READOUT_AGGRS",
    "add_branch",
    "apply_to_columns",
    "apply_to_rows",
    "collect",
    "folklore_product",
    "fusable_folklore",
    "fusable_messages",
    "pair_product",
    "pool_nodes",
    "read_pairs_of",
    "reduce_beside_diagonal",
    "reduce_to_order",
    "rows_fused_at_once",
    "scale_sum",
    "spread",
    "sum_rows",
]
