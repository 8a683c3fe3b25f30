"""The layers, one a file."""

from pyg_expressive.nn.conv._equivariant_linear import EquivariantLinear
from pyg_expressive.nn.conv._fgnn_conv import FGNNConv
from pyg_expressive.nn.conv._lgnn_conv import LGNNConv
from pyg_expressive.nn.conv._lifted import Lifted
from pyg_expressive.nn.conv._mpnn_conv import MPNNConv

__all__ = ["EquivariantLinear", "FGNNConv", "LGNNConv", "Lifted", "MPNNConv"]
