import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pyg_expressive._graph import as_index, as_rows, check_integer
from pyg_expressive.nn._modes import is_eager


class ColumnEmbedding(torch.nn.Module):
    r"""Sums an embedding for each column of integer features, such as those of ``from_smiles``.

    Pass it to a model as ``node_encoder`` or ``edge_encoder``. Its output starts at unit variance.

    Args:
        sizes: The number of values of each column.
        channels: The width of the output.

    Example:
        >>> from torch_geometric.utils.smiles import x_map
        >>> atoms = ColumnEmbedding([len(values) for values in x_map.values()], 16)
        >>> atoms(torch.zeros(5, 9, dtype=torch.long)).shape
        torch.Size([5, 16])
    """

    def __init__(self, sizes: Sequence[int], channels: int) -> None:
        super().__init__()
        if not hasattr(sizes, "__len__") or len(sizes) == 0:
            raise ValueError(
                f"'sizes' must list the number of values of each column, got {sizes!r}"
            )
        self.sizes = tuple(check_integer("sizes", size, 1) for size in sizes)
        self.channels = check_integer("channels", channels, 1)
        self.weight = torch.nn.Parameter(torch.empty(sum(self.sizes), self.channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.weight, std=1 / math.sqrt(len(self.sizes)))

    def forward(self, x: Tensor) -> Tensor:
        """Maps integers ``[N, len(sizes)]`` to ``[N, channels]``."""
        x = as_rows("x", as_index("x", x), None, "row")
        if x.size(1) != len(self.sizes):
            raise ValueError(f"'x' has {x.size(1)} columns, but 'sizes' has {len(self.sizes)}")
        sizes = torch.tensor(self.sizes, device=x.device)
        outside = (x < 0) | (x >= sizes)
        if is_eager() and outside.any():
            row, column = outside.nonzero()[0].tolist()
            raise ValueError(
                f"Column {column} of 'x' holds {int(x[row, column])} in row {row}, but 'sizes' "
                f"allows 0 to {self.sizes[column] - 1} there"
            )
        # Where values cannot be read, a bad one fails in torch and never finds another column's.
        rows = (x + (sizes.cumsum(0) - sizes)).masked_fill(outside, sum(self.sizes))
        return torch.nn.functional.embedding(rows, self.weight).sum(1)

    def extra_repr(self) -> str:
        return f"{list(self.sizes)}, {self.channels}"
