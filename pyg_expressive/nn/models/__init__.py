"""Ready-made models: each embeds its input, applies its layers and reads them out."""

from pyg_expressive.nn.models._base import ExpressiveGNN
from pyg_expressive.nn.models._column_embedding import ColumnEmbedding
from pyg_expressive.nn.models._fgnn import FGNN
from pyg_expressive.nn.models._lgnn import LGNN
from pyg_expressive.nn.models._mpnn import MPNN

__all__ = ["FGNN", "LGNN", "MPNN", "ColumnEmbedding", "ExpressiveGNN"]
