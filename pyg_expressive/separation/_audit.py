"""The best that any model within a test can do on a dataset."""

import functools
from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_expressive._graph import as_index, as_rows, check_choice
from pyg_expressive._graph_list import unbatched
from pyg_expressive.separation._partition import Partition
from pyg_expressive.wl import WLTest, refine

Items = Tensor | np.ndarray | Sequence[int]


class Audit:
    r"""How well the items of a partition can be fitted by a function of their class alone.

    The figures are for these very items, as if a model were trained and scored on all of them.
    Targets that are NaN count as missing. Use :func:`audit` to get one for a dataset and a test.

    Args:
        partition: The classes.
        targets: A value or a row for each item, or ``None`` for unlabelled data. In
            classification a row is one label: it is right only if every column is.
        task: ``"classification"`` or ``"regression"``. By default, real targets mean regression.

    Attributes:
        partition: The classes.
        num_items: The number of graphs or nodes.
        num_classes: The number of classes.
        task: The task, or ``None`` if there are no targets.

    Example:
        >>> result = Audit(Partition([0, 0, 0, 1]), torch.tensor([1, 1, 0, 0]))
        >>> result.max_correct, result.ceiling, result.conflicts
        (3, 0.75, [[0, 1, 2]])
        >>> Audit(Partition([0, 0, 0, 1]), torch.tensor([0.0, 0.0, 3.0, 5.0])).min_mse
        1.5
    """

    def __init__(self, partition: Partition, targets: Tensor | None, task: str | None = None):
        if not isinstance(partition, Partition):
            raise TypeError(f"'partition' must be a Partition, got {type(partition).__name__}")
        check_choice("task", task, (None, "classification", "regression"))
        self.partition = partition
        self.num_items, self.num_classes = len(partition), partition.num_classes
        self.task = None
        if targets is not None:
            self._targets = as_rows("targets", targets, len(partition), "item").detach().cpu()
            if self._targets.isinf().any():
                raise ValueError("'targets' holds infinity; mark a missing target with NaN")
            if self._targets.isnan().all():
                raise ValueError("'targets' holds no value: it is empty or all NaN")
            self.task = task or ("regression" if targets.is_floating_point() else "classification")

    @functools.cached_property
    def conflicts(self) -> list[list[int]]:
        """The items of each class whose targets are not all equal."""
        self._require("conflicts", "classification", "regression")
        mixed = torch.zeros(self.num_classes, dtype=torch.bool)
        for classes, values in self._known_targets():
            lowest = values.new_zeros(self.num_classes)
            lowest.scatter_reduce_(0, classes, values, "amin", include_self=False)
            mixed[classes[values != lowest[classes]]] = True
        members = self.partition.members()
        return [members[i] for i in mixed.nonzero().flatten().tolist()]

    @functools.cached_property
    def max_correct(self) -> int:
        """The most items that a classifier can get right: each class's commonest label."""
        self._require("max_correct", "classification")
        labelled = self._labelled()
        labels = self._targets[labelled].unique(dim=0, return_inverse=True)[1]
        pairs = torch.stack([self.partition.classes[labelled], labels], dim=1)
        pairs, counts = pairs.unique(dim=0, return_counts=True)
        best = counts.new_zeros(self.num_classes).scatter_reduce_(0, pairs[:, 0], counts, "amax")
        return int(best.sum())

    @property
    def ceiling(self) -> float:
        """The best accuracy: :attr:`max_correct` as a share of the items that have a label."""
        self._require("ceiling", "classification")
        return self.max_correct / int(self._labelled().sum())

    @functools.cached_property
    def min_mse(self) -> float:
        """The least mean squared error, which each class's mean attains."""
        self._require("min_mse", "regression")
        errors = []
        for classes, values in self._known_targets():
            mean = values.new_zeros(self.num_classes, dtype=torch.float64)
            mean.scatter_reduce_(0, classes, values.double(), "mean", include_self=False)
            errors.append(values - mean[classes])
        return float(torch.cat(errors).square().mean())

    @functools.cached_property
    def min_mae(self) -> float:
        """The least mean absolute error, which each class's median attains."""
        self._require("min_mae", "regression")
        errors = []
        for classes, values in self._known_targets():
            values, by_value = values.double().sort()
            classes, by_class = classes[by_value].sort(stable=True)
            values, sizes = values[by_class], classes.bincount()
            middle = sizes.cumsum(0) - 1 - sizes // 2
            errors.append(values - values[middle[classes]])
        return float(torch.cat(errors).abs().mean())

    def overlap(self, train: Items, test: Items) -> Tensor:
        """The test items that share a class with a training item, so that they are not new.

        Args:
            train: Indices, or a mask with an entry for each item.
            test: The same.
        """
        train, test = self._indices("train", train), self._indices("test", test)
        classes = self.partition.classes
        return test[torch.isin(classes[test], classes[train])]

    def __repr__(self) -> str:
        best = ""
        if self.task == "classification":
            best = f", max_correct={self.max_correct}, ceiling={self.ceiling:.4f}"
        elif self.task == "regression":
            best = f", min_mse={self.min_mse:.4g}, min_mae={self.min_mae:.4g}"
        return f"Audit(num_items={self.num_items}, num_classes={self.num_classes}{best})"

    def _require(self, figure: str, *tasks: str) -> None:
        if self.task is None:
            raise ValueError(f"'{figure}' needs targets, and these graphs have none")
        if self.task not in tasks:
            raise ValueError(
                f"'{figure}' is for {tasks[0]}, but the task is {self.task}; pass task={tasks[0]!r}"
            )

    def _labelled(self) -> Tensor:
        missing = self._targets.isnan()
        if not torch.equal(missing.any(1), missing.all(1)):
            raise ValueError("Some labels are partly NaN; audit one column of 'targets' at a time")
        return ~missing.any(1)

    def _known_targets(self) -> list[tuple[Tensor, Tensor]]:
        """For each column, the classes and values of the items that have one."""
        columns = (self._targets if self._targets.is_floating_point() else self._targets.long()).t()
        return [(self.partition.classes[~c.isnan()], c[~c.isnan()]) for c in columns]

    def _indices(self, name: str, items: Items) -> Tensor:
        try:
            items = torch.as_tensor(items).cpu()
        except (TypeError, ValueError, RuntimeError):
            raise TypeError(f"'{name}' must be indices or a mask, got {items!r:.40}") from None
        if items.dim() != 1 or (items.dtype == torch.bool and len(items) != self.num_items):
            raise ValueError(
                f"'{name}' must be a list of indices or a mask of {self.num_items} entries, "
                f"got shape {list(items.shape)}"
            )
        if items.dtype == torch.bool or len(items) == 0:
            return items.nonzero().flatten()
        items = as_index(name, items)
        if items.min() < 0 or items.max() >= self.num_items:
            raise ValueError(f"'{name}' is out of range: there are {self.num_items} items")
        return items


def audit(
    dataset: Any,
    test: str | WLTest = "1-WL",
    *,
    level: str = "graph",
    target: str | Tensor | None = None,
    task: str | None = None,
    **options: Any,
) -> Audit:
    r"""Finds the best fit to a dataset that any model bounded by a test can reach.

    If a stronger test gives the same figures, a more expressive model has nothing to gain here.

    Args:
        dataset: A dataset, a ``Batch``, or a sequence of ``Data`` or networkx graphs.
        test: ``"1-WL"``, ``"k-WL"`` or ``"k-FWL"``. At node level, ``"1-WL"`` bounds models that
            only pass messages, and ``"2-WL"`` those that also see the whole graph, as
            :class:`~pyg_expressive.nn.MPNN` does.
        level: ``"graph"`` or ``"node"``: what the targets belong to.
        target: The name of the attribute that holds them, by default ``y`` if there is one; or a
            tensor with a row for each graph or node.
        task: ``"classification"`` or ``"regression"``. By default, real targets mean regression.
        **options: For :func:`~pyg_expressive.wl.refine`: ``rounds``, ``node_attrs``,
            ``edge_attrs``, ``progress``, ….

    Example:
        >>> from pyg_expressive.datasets import CSL
        >>> audit(CSL())
        Audit(num_items=150, num_classes=1, max_correct=15, ceiling=0.1000)
        >>> audit(CSL(), "2-FWL").ceiling
        1.0
    """
    check_choice("level", level, ("graph", "node"))
    check_choice("task", task, (None, "classification", "regression"))
    dataset = unbatched(dataset, "dataset")  # Read once: a transform may be slow or random.
    coloring = refine(dataset, test, **options)
    classes = coloring.graph_class if level == "graph" else coloring.node_class
    if target is None or isinstance(target, str):
        target = _read_targets(dataset, target, level)
    return Audit(Partition(classes), target, task)


def _read_targets(graphs: Sequence[Data | nx.Graph], name: str | None, level: str) -> Tensor | None:
    key = name or "y"
    found = [_target_of(graph, key, level) for graph in graphs]
    if name is None and all(values is None for values in found):
        return None
    rows, per_node = [], []
    for i, (graph, values) in enumerate(zip(graphs, found, strict=True)):
        num_nodes = len(graph) if isinstance(graph, nx.Graph) else graph.num_nodes
        if level == "node" and not num_nodes:
            continue  # An empty list is real, and would turn labels into a regression.
        if values is None:
            raise ValueError(f"Graph {i} has no {level} target {key!r}")
        try:
            # Through numpy, Python's floats keep their precision.
            values = values if isinstance(values, Tensor) else torch.tensor(np.asarray(values))
        except (TypeError, ValueError, RuntimeError):
            raise TypeError(f"The target {key!r} of graph {i} must be numbers") from None
        if level == "graph":
            rows.append(values.reshape(1, -1))
            per_node.append(values.shape[:1] == (num_nodes,))
        elif values.shape[:1] == (num_nodes,):
            rows.append(as_rows(key, values, None, "node"))
        else:
            raise ValueError(
                f"The target {key!r} of graph {i} has shape {list(values.shape)}, not a row "
                f"for each of its {num_nodes} nodes; for graph targets pass level='graph'"
            )
    # Some graphs may have as many nodes as targets by chance.
    if per_node and all(per_node) and any(values.numel() > 1 for values in rows):
        raise ValueError(
            f"The target {key!r} has a row for each node; pass level='node', "
            f"or give a graph's target the shape [1, channels]"
        )
    if len({values.size(1) for values in rows}) > 1:
        raise ValueError(f"The target {key!r} must have the same number of columns in all graphs")
    return torch.cat(rows) if rows else None


def _target_of(graph: Data | nx.Graph, key: str, level: str) -> Any:
    if isinstance(graph, Data):
        return graph.get(key)
    if level == "graph":
        return graph.graph.get(key)
    values = [value for _, value in graph.nodes(data=key)]
    return None if any(value is None for value in values) else values
