"""Reads a TU dataset where it lies.

PyG's reader writes a cache beside the files, and silently drops a last line without a line end and
trailing graphs without edges.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.datasets import TUDataset
from torch_geometric.utils import coalesce, cumsum

from pyg_expressive._text import data_lines


def fetch_tu(name: str, root: Path) -> Path:
    """The folder of a TU dataset under ``root``, downloaded unless it is there."""
    folder = root / name
    if not any(folder.glob("raw/*_A.txt")):
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root) as staging:
            try:
                raw = Path(TUDataset(staging, name).raw_dir)
            except Exception as error:  # Each of fsspec's backends has errors of its own.
                raise OSError(
                    f"{name}: no such file or folder, and no TU dataset of that name could be "
                    f"downloaded ({type(error).__name__}: {error})"
                ) from error
            folder.mkdir(exist_ok=True)
            raw.replace(folder / "raw")
    return folder


def read_tu_folder(folder: Path, attributes: bool) -> list[Data]:
    """The graphs as ``TUDataset`` has them, without loops or repeated arcs, but labels as numbers.

    ``attributes`` adds the continuous node and edge attributes to the labels.
    """
    found = sorted([*folder.glob("*_A.txt"), *folder.glob("raw/*_A.txt")])
    if len(found) != 1:
        raise ValueError(
            f"{folder}: a TU folder holds one file NAME_A.txt, but this has {len(found)}"
        )

    def path(kind: str) -> Path:
        return found[0].with_name(found[0].name.removesuffix("A.txt") + f"{kind}.txt")

    def features(unit: str, num_rows: int) -> Tensor:
        kinds = [f"{unit}_labels", f"{unit}_attributes"][: 1 + attributes]
        tables = [_table(path(kind), num_rows) for kind in kinds if path(kind).exists()]
        return torch.cat(tables, dim=1) if tables else torch.zeros(num_rows, 1)

    batch = _indices(path("graph_indicator"), 1, None)[:, 0]
    if (batch.diff() < 0).any():
        raise ValueError(f"{path('graph_indicator')}: the graph numbers must not decrease")
    arcs = _indices(path("A"), 2, len(batch)).t()
    if (batch[arcs[0]] != batch[arcs[1]]).any():
        raise ValueError(f"{path('A')}: an edge joins nodes of different graphs")
    proper = arcs[0] != arcs[1]
    edge_attr = features("edge", arcs.size(1))[proper]
    arcs, edge_attr = coalesce(arcs[:, proper], edge_attr, len(batch), reduce="max")

    sizes = batch.bincount()
    arc_counts = batch[arcs[0]].bincount(minlength=len(sizes)).tolist()
    graphs = [
        Data(*fields)
        for fields in zip(
            features("node", len(batch)).split(sizes.tolist()),
            (arcs - cumsum(sizes)[batch[arcs]]).split(arc_counts, dim=1),
            edge_attr.split(arc_counts),
            strict=True,
        )
    ]
    if path("graph_attributes").exists():
        targets = _table(path("graph_attributes"), len(graphs))
    elif path("graph_labels").exists():
        targets = _table(path("graph_labels"), len(graphs)).unique(dim=0, return_inverse=True)[1]
    else:
        return graphs
    return [graph.update({"y": y}) for graph, y in zip(graphs, targets.split(1), strict=True)]


def _table(path: Path, num_rows: int | None = None) -> Tensor:
    lines = data_lines(path)
    if not lines or num_rows not in (None, len(lines)):
        raise ValueError(f"{path}: has {len(lines)} rows, but needs {num_rows or 'at least one'}")
    try:
        return torch.from_numpy(np.loadtxt((line.replace(",", " ") for _, line in lines), ndmin=2))
    except ValueError as error:
        raise ValueError(f"{path}: not a table of numbers: {str(error).split(';')[0]}") from None


def _indices(path: Path, width: int, count: int | None) -> Tensor:
    """Reads numbers from 1 to ``count``, by default the number of rows, and counts from 0."""
    table = _table(path)
    count = count or len(table)
    if table.size(1) != width or ((table < 1) | (table > count) | (table != table.round())).any():
        raise ValueError(f"{path}: each row must hold {width} whole number(s) from 1 to {count}")
    return table.long() - 1
