"""What a row is: the layouts, the lift, the basis, and how input becomes them."""

from pyg_expressive.nn.tuples._bands import Bands
from pyg_expressive.nn.tuples._basis import Blocks, Reduction, basis, bell, last_step, reductions
from pyg_expressive.nn.tuples._checks import as_floating, in_range
from pyg_expressive.nn.tuples._dense import TupleLayout
from pyg_expressive.nn.tuples._explain import ExplainableArcs
from pyg_expressive.nn.tuples._footprint import Footprint, Load
from pyg_expressive.nn.tuples._input import (
    Arcs,
    Encoder,
    Graphs,
    arcs_on,
    check_edge_dim,
    check_widths,
    read_arcs,
    read_features,
    read_graphs,
    read_layout,
    read_queries,
)
from pyg_expressive.nn.tuples._layout import Layout, check_state
from pyg_expressive.nn.tuples._lift import TupleLift
from pyg_expressive.nn.tuples._link import Link
from pyg_expressive.nn.tuples._module import TupleModule, apply_to_state
from pyg_expressive.nn.tuples._neighbours import Neighbours
from pyg_expressive.nn.tuples._plans import (
    ArcPlan,
    DensePlan,
    ListedPlan,
    PairTable,
    PathPlan,
    Plan,
    SizeGroup,
    SparsePlan,
    remembered,
)
from pyg_expressive.nn.tuples._sparse_layout import SparseTupleLayout
from pyg_expressive.nn.tuples._types import one_hot_hops, walks_of
