import hashlib
from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import Data, Dataset
from torch_geometric.transforms import BaseTransform

from pyg_expressive._graph import as_index, check_attribute_name, check_homogeneous, check_integer


class ColorVocabulary(BaseTransform):
    r"""Turns colours into the indices :math:`0, \ldots, V - 1` of an embedding.

    Build it with :meth:`fit`, on the training graphs. :math:`V` is ``len(vocabulary)``: the known
    colours in ascending order, and last one index, :attr:`unseen_id`, for all others. Colours of
    any shape work, and those of different rounds never coincide, so one vocabulary serves all.

    Args:
        colors: The known colours, in any order and shape.
        color_name: The attribute that holds the colours.
        out_name: Where to store the indices; by default they replace the colours.

    Example:
        >>> from pyg_expressive.transforms import WLColors
        >>> color = WLColors(rounds=1)
        >>> path = color(Data(edge_index=torch.tensor([[0, 1], [1, 2]]), num_nodes=3))
        >>> star = color(Data(edge_index=torch.tensor([[0, 1], [2, 2]]), num_nodes=3))
        >>> vocabulary = ColorVocabulary.fit([path])
        >>> len(vocabulary)
        3
        >>> vocabulary(star).wl_color == vocabulary.unseen_id
        tensor([False, False,  True])
    """

    def __init__(
        self, colors: Tensor, *, color_name: str = "wl_color", out_name: str | None = None
    ) -> None:
        self.color_name = color_name
        self.out_name = color_name if out_name is None else out_name
        check_attribute_name("color_name", self.color_name)
        check_attribute_name("out_name", self.out_name)
        self.colors = as_index("colors", colors).cpu().unique()

    @classmethod
    def fit(
        cls,
        dataset: Dataset | Data | Iterable[Data],
        *,
        color_name: str = "wl_color",
        out_name: str | None = None,
        min_count: int = 1,
    ) -> Self:
        """Collects the colours of graphs that :class:`WLColors` has annotated.

        Args:
            dataset: A dataset, a ``Batch``, one graph, or an iterable of graphs or batches.
            color_name: The attribute that holds the colours.
            out_name: Where the transform stores the indices; by default they replace the colours.
            min_count: Colours that occur less often count as unseen, which trains that index.
        """
        check_attribute_name("color_name", color_name)
        check_homogeneous("dataset", dataset)
        min_count = check_integer("min_count", min_count, 1)
        graphs = [dataset] if isinstance(dataset, Data) else dataset
        if not isinstance(graphs, (Iterable, Dataset)):
            raise TypeError(f"'dataset' must hold graphs, got {type(dataset).__name__}")
        found = [
            _read_colors(f"dataset[{i}]", data, color_name).flatten().cpu()
            for i, data in enumerate(graphs)
        ]
        if not found:
            raise ValueError("'dataset' has no graphs")
        colors, counts = torch.cat(found).unique(return_counts=True)
        return cls(colors[counts >= min_count], color_name=color_name, out_name=out_name)

    @property
    def unseen_id(self) -> int:
        """The index of every colour that is not known."""
        return self.colors.numel()

    def __len__(self) -> int:
        return self.unseen_id + 1

    def forward(self, data: Data) -> Data:
        colors = _read_colors("data", data, self.color_name)
        wanted = colors.cpu().contiguous()
        first = torch.searchsorted(self.colors, wanted)
        is_known = torch.searchsorted(self.colors, wanted, right=True) > first
        data[self.out_name] = torch.where(is_known, first, self.unseen_id).to(colors.device)
        return data

    def __repr__(self) -> str:
        # PyG compares this text to tell whether a processed dataset is stale.
        digest = hashlib.blake2b(self.colors.numpy().astype("<i8").tobytes(), digest_size=8)
        return (
            f"{type(self).__name__}(size={len(self)}, color_name={self.color_name!r}, "
            f"out_name={self.out_name!r}, digest={digest.hexdigest()!r})"
        )


def _read_colors(name: str, data: Any, color_name: str) -> Tensor:
    if not isinstance(data, Data):
        check_homogeneous(name, data)
        raise TypeError(f"'{name}' must be a 'Data' or a 'Batch', got {type(data).__name__}")
    if color_name not in data:
        raise ValueError(f"'{name}' has no attribute {color_name!r}; apply 'WLColors' first")
    return as_index(color_name, data[color_name])
