"""Layers, readouts and models of known expressive power."""

from pyg_expressive.nn._dense_models import FGNN, LGNN
from pyg_expressive.nn._equivariant_linear import EquivariantLinear
from pyg_expressive.nn._fgnn_conv import FGNNConv
from pyg_expressive.nn._global_context import GlobalContext
from pyg_expressive.nn._layout import TupleLayout
from pyg_expressive.nn._lgnn_conv import LGNNConv
from pyg_expressive.nn._lift import TupleLift
from pyg_expressive.nn._lifted import Lifted
from pyg_expressive.nn._model import ExpressiveGNN
from pyg_expressive.nn._mpnn import MPNN
from pyg_expressive.nn._mpnn_conv import MPNNConv
from pyg_expressive.nn._readout import GraphReadout, NodeReadout, PairReadout

__all__ = [
    "FGNN",
    "LGNN",
    "MPNN",
    "EquivariantLinear",
    "ExpressiveGNN",
    "FGNNConv",
    "GlobalContext",
    "GraphReadout",
    "LGNNConv",
    "Lifted",
    "MPNNConv",
    "NodeReadout",
    "PairReadout",
    "TupleLayout",
    "TupleLift",
]
