import random
from collections.abc import Iterator, Sequence

import torch
from torch.utils.data import Sampler
from torch_geometric.data import Data, Dataset

from pyg_expressive._graph import check_choice, check_homogeneous, check_integer

# Attempted exchanges for each graph in a shuffle.
_EXCHANGES = 8


class TupleBatchSampler(Sampler[list[int]]):
    r"""Batches graphs so that :math:`\sum_g n_g^k`, which sets a dense model's memory, stays
    within a budget. Pass it to PyG's ``DataLoader`` as ``batch_sampler``.

    An epoch holds every graph once, and every epoch has exactly ``len(sampler)`` batches: the
    graphs are packed once, and a shuffle exchanges graphs between batches where both still fit.

    Args:
        dataset: The graphs. Each is read once, for its number of nodes.
        max_tuples: The budget of a batch.
        k: The order of the model.
        shuffle: Whether each epoch has other batches, in another order.
        max_graphs: A limit on the number of graphs in a batch, if any.
        oversize: What happens to a graph that is over the budget by itself: ``"alone"`` gives it
            a batch of its own, ``"skip"`` leaves it out and ``"error"`` refuses the dataset.
        seed: Fixes the shuffles. By default it is drawn from torch's generator, or is 0 with
            several replicas, which must agree on it.
        num_replicas: The number of processes that share the batches. All get equally many, and
            batches of similar cost at each step. Batches are split to even the numbers out; only
            if all hold one graph are some repeated.
        rank: This process, from 0.

    Attributes:
        oversized: The indices of the graphs that are over the budget by themselves.

    Example:
        >>> graphs = [Data(num_nodes=n) for n in (3, 4, 9, 2, 2)]
        >>> list(TupleBatchSampler(graphs, max_tuples=25))
        [[0, 1], [2], [3, 4]]
    """

    def __init__(
        self,
        dataset: Dataset | Sequence[Data],
        max_tuples: int,
        k: int = 2,
        *,
        shuffle: bool = False,
        max_graphs: int | None = None,
        oversize: str = "alone",
        seed: int | None = None,
        num_replicas: int = 1,
        rank: int = 0,
    ) -> None:
        check_choice("oversize", oversize, ("alone", "skip", "error"))
        self.max_tuples = check_integer("max_tuples", max_tuples, 1)
        self.k = check_integer("k", k, 1)
        self.max_graphs = None if max_graphs is None else check_integer("max_graphs", max_graphs, 1)
        self.num_replicas = check_integer("num_replicas", num_replicas, 1)
        self.rank = check_integer("rank", rank, 0)
        if rank >= num_replicas:
            raise ValueError(f"'rank' must be under 'num_replicas' ({num_replicas}), got {rank}")
        if seed is None:
            seed = int(torch.randint(2**62, ())) if shuffle and num_replicas == 1 else 0
        self.seed = check_integer("seed", seed, 0)
        self.shuffle = shuffle
        self.epoch = 0

        self._costs = [_count_nodes(graph) ** self.k for graph in dataset]
        self.oversized = [i for i, cost in enumerate(self._costs) if cost > max_tuples]
        if self.oversized and oversize == "error":
            raise ValueError(
                f"Graph {self.oversized[0]} has {self._costs[self.oversized[0]]:,} tuples of order "
                f"{k}, over 'max_tuples' ({max_tuples:,}); raise that, or pass oversize='alone'"
            )
        order = [
            i for i, cost in enumerate(self._costs) if oversize == "alone" or cost <= max_tuples
        ]
        if shuffle:
            random.Random(self.seed).shuffle(order)
        self._batches = self._pack(order)
        self._split_for_replicas()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next shuffle, as when resuming. Otherwise each pass advances it by one."""
        self.epoch = check_integer("epoch", epoch, 0)

    def __len__(self) -> int:
        return -(-len(self._batches) // self.num_replicas)

    def __iter__(self) -> Iterator[list[int]]:
        rng = random.Random(f"{self.seed} {self.epoch}")
        self.epoch += 1
        batches = [list(batch) for batch in self._batches]
        if self.shuffle:
            self._exchange(batches, rng)
        if self.num_replicas > 1:
            batches.sort(key=self._cost, reverse=True)
            batches += [list(b) for b in batches[-1:] * (-len(batches) % self.num_replicas)]
        steps = list(range(len(self)))
        if self.shuffle:
            rng.shuffle(steps)
        for step in steps:
            # Taking turns keeps rank 0 from always having the dearest batch of a step.
            yield batches[step * self.num_replicas + (self.rank + step) % self.num_replicas]

    def _cost(self, batch: list[int]) -> int:
        return sum(self._costs[i] for i in batch)

    def _pack(self, order: list[int]) -> list[list[int]]:
        batches: list[list[int]] = []
        room = -1
        for i in order:
            if self._costs[i] > room or len(batches[-1]) == self.max_graphs:
                batches.append([])
                room = self.max_tuples
            batches[-1].append(i)
            room -= self._costs[i]
        return batches

    def _split_for_replicas(self) -> None:
        while len(self._batches) % self.num_replicas:
            fullest = max(self._batches, key=len)
            if len(fullest) == 1:
                return
            self._batches.append(fullest[len(fullest) // 2 :])
            del fullest[len(fullest) // 2 :]

    def _exchange(self, batches: list[list[int]], rng: random.Random) -> None:
        rooms = [self.max_tuples - self._cost(batch) for batch in batches]
        seats = [(b, i) for b, batch in enumerate(batches) for i in range(len(batch))]
        for _ in range(_EXCHANGES):
            for (a, i), (b, j) in zip(seats, rng.choices(seats, k=len(seats)), strict=True):
                gain = self._costs[batches[b][j]] - self._costs[batches[a][i]]
                if a == b or -rooms[b] <= gain <= rooms[a]:
                    batches[a][i], batches[b][j] = batches[b][j], batches[a][i]
                    rooms[a] -= gain
                    rooms[b] += gain

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(max_tuples={self.max_tuples}, k={self.k}, "
            f"shuffle={self.shuffle}, batches={len(self)})"
        )


def _count_nodes(graph: Data) -> int:
    check_homogeneous("dataset", graph)
    if not isinstance(graph, Data):
        raise TypeError(f"'dataset' must hold 'Data' objects, got {type(graph).__name__}")
    return int(graph.num_nodes or 0)
