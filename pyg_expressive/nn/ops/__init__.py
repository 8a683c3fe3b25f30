"""The formulas that layers are written in. Each takes states with their layout, on any device."""

from pyg_expressive.nn.ops._attention import triangle_attention
from pyg_expressive.nn.ops._fusion import (
    fused_folklore,
    fused_folklore_states,
    fused_messages,
)
from pyg_expressive.nn.ops._links import add_at_nodes, collect, spread, sum_rows
from pyg_expressive.nn.ops._messages import sum_of_messages
from pyg_expressive.nn.ops._product import (
    folklore_product,
    multiply,
    pair_product,
    path_product,
    sum_along_arcs,
)
from pyg_expressive.nn.ops._reduce import (
    LINEAR_AGGRS,
    READOUT_AGGRS,
    pool_nodes,
    reduce_to_order,
    scale_sum,
    with_diagonal,
)
from pyg_expressive.nn.ops._rows import (
    add_branch,
    apply_to_columns,
    apply_to_rows,
    read_pairs_of,
    times_matrix,
)
