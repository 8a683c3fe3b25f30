"""Scores a test or a model on BREC, or on any other list of pairs."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from tqdm import tqdm

from pyg_expressive._caller import as_graph_list
from pyg_expressive._graph import check_choice, check_integer
from pyg_expressive._text import format_table
from pyg_expressive.separation._brec_protocol import judge, train_and_test
from pyg_expressive.separation._families import Family
from pyg_expressive.separation._journal import Journal
from pyg_expressive.separation._noise import UnreliableModelError
from pyg_expressive.separation._probe import probe
from pyg_expressive.separation._separate import (
    Separator,
    build_model,
    builder_and_input,
    resolve_separator,
    seeded,
    separate,
)
from pyg_expressive.wl import WLTest


@dataclasses.dataclass(frozen=True)
class PairResult:
    """The verdict on one pair.

    Attributes:
        pair: The pair's number.
        part: The part of the benchmark that it belongs to.
        separated: Whether its graphs were told apart.
        problem: Why the verdict is unreliable, if it is.
        statistic: In the trained protocol, T² between the two graphs.
        control: In the trained protocol, T² between relabellings of the first graph.
    """

    pair: int
    part: str
    separated: bool
    problem: str | None = None
    statistic: float | None = None
    control: float | None = None


@dataclasses.dataclass(frozen=True)
class BRECResult:
    """What :func:`evaluate_brec` found. It prints as a table by part.

    Attributes:
        pairs: The verdict on each pair.
    """

    pairs: tuple[PairResult, ...]

    @property
    def separated(self) -> list[int]:
        """The numbers of the separated pairs."""
        return [result.pair for result in self.pairs if result.separated]

    @property
    def unreliable(self) -> list[int]:
        """The numbers of the pairs that failed the reliability check, or could not be judged."""
        return [result.pair for result in self.pairs if result.problem]

    @property
    def num_separated(self) -> int:
        """The score."""
        return len(self.separated)

    @property
    def by_part(self) -> dict[str, "BRECResult"]:
        """The result for each part."""
        parts = dict.fromkeys(result.part for result in self.pairs)
        return {part: BRECResult(tuple(r for r in self.pairs if r.part == part)) for part in parts}

    def __str__(self) -> str:
        rows = [
            (part, len(result.pairs), result.num_separated, len(result.unreliable))
            for part, result in [*self.by_part.items(), ("total", self)]
        ]
        table = format_table(("part", "pairs", "separated", "unreliable"), rows)
        problems = (f"\nPair {r.pair}: {r.problem}" for r in self.pairs if r.problem)
        return table + next(problems, "")

    def __repr__(self) -> str:
        return (
            f"BRECResult(num_pairs={len(self.pairs)}, num_separated={self.num_separated}, "
            f"num_unreliable={len(self.unreliable)})"
        )


def evaluate_brec(
    separator: Separator,
    dataset: Any,
    *,
    protocol: str = "noise",
    parts: str | Iterable[str] | None = None,
    pairs: Iterable[int] | None = None,
    resume: str | os.PathLike | None = None,
    trials: int = 2,
    ridge: float = 1e-7,
    seed: int = 0,
    progress: bool = False,
) -> BRECResult:
    r"""Counts the pairs of a benchmark that a test or a model separates.

    ``"noise"`` runs :func:`partition` on each pair, with untrained networks. A pair on which the
    model is NaN, not invariant or too noisy counts as unreliable, and not as separated.

    ``"trained"`` is the protocol of Wang and Zhang (2024). For each pair, a fresh model with 16
    outputs learns, in its own precision, to tell 32 relabellings of one graph from 32 of the other:
    Adam with rate and weight decay :math:`10^{-4}`, batches of 16, the cosine embedding loss, and
    at most 20 epochs. With :math:`D` the 32 differences of its outputs,

    .. math:: T^2 = \bar{D}^\top (\operatorname{cov} D + \text{ridge} \cdot I)^{+} \bar{D}.

    The pair is separated if :math:`T^2 > 72.34` and :math:`T^2` is not that of the first graph
    against its own relabellings. It is unreliable unless that second value is under 72.34.

    Args:
        separator: As in :func:`partition`, but a family is scored by single probes, never by a
            chain. Tests cannot be trained.
        dataset: :class:`~pyg_expressive.datasets.BREC`, or any graphs in consecutive pairs.
        protocol: ``"noise"`` or ``"trained"``.
        parts: The parts to run; by default all.
        pairs: The numbers of the pairs to run; by default all.
        resume: A JSON file that gets each verdict at once. A later call with the same file runs
            only what is missing, and gives what an unbroken run would. A file from another model,
            protocol or seed is refused.
        trials: The number of random networks for each pair, under ``"noise"``.
        ridge: The benchmark's remedy for outputs without rounding noise, whose covariance is zero.
            It can only lower :math:`T^2` where the covariance has full rank; 0 leaves it out.
        seed: Fixes the weights and the relabellings.
        progress: Whether to show a progress bar.

    Example:
        >>> import networkx as nx
        >>> from pyg_expressive.datasets import cfi_pair
        >>> graphs = [*cfi_pair(nx.cycle_graph(4)), *cfi_pair(nx.complete_graph(4))]
        >>> evaluate_brec("2-FGNN", graphs).separated
        [0]
    """
    check_choice("protocol", protocol, ("noise", "trained"))
    check_integer("trials", trials, 1)
    check_integer("seed", seed, 0)
    if not ridge >= 0:
        raise ValueError(f"'ridge' must not be negative, got {ridge}")
    resolved = resolve_separator(separator)
    if protocol == "trained" and isinstance(resolved, WLTest):
        raise ValueError(f"The test {resolved} cannot be trained; use protocol='noise'")
    chosen = _choose(_read_pairs(dataset), parts, pairs)
    settings = {"separator": _describe(separator), "protocol": protocol, "seed": seed}
    settings |= {"ridge": ridge} if protocol == "trained" else {"trials": trials}
    journal = Journal(resume, settings)

    results = []
    todo = tqdm(chosen.items(), unit="pair", leave=False) if progress else chosen.items()
    for number, graphs in todo:
        # The digest keeps a file from another dataset from being believed.
        key = f"{number}:{_digest(v for g in graphs for _, v in sorted(g.items()))}"
        if key not in journal.records:
            pair_seed = seed * 2**20 + number
            if protocol == "noise":
                verdict = _by_noise(resolved, graphs, trials, pair_seed)
            else:
                verdict = _by_training(resolved, graphs, ridge, pair_seed)
            journal.add(key, {"pair": number, "part": _part(graphs), **verdict})
        results.append(PairResult(**journal.records[key]))
    return BRECResult(tuple(results))


def _by_noise(separator: Any, graphs: list[Data], trials: int, seed: int) -> dict[str, Any]:
    try:
        classes = separate(separator, graphs, "graph", trials, seed, progress=False, chain=False)
        return {"separated": classes.num_classes == 2}
    except UnreliableModelError as error:
        return {"separated": False, "problem": str(error)}


def _by_training(separator: Any, graphs: list[Data], ridge: float, seed: int) -> dict[str, Any]:
    with seeded(seed):
        build, (first, second) = builder_and_input(separator, graphs, "graph")
        statistic, control = train_and_test(build_model(build), first, second, ridge)
    separated, reliable = judge(statistic, control)
    problem = None if reliable else f"T² between relabellings of one graph is {control:.4g}"
    return {"separated": separated, "problem": problem, "statistic": statistic, "control": control}


def _read_pairs(dataset: Any) -> dict[int, list[Data]]:
    graphs = as_graph_list(dataset)
    if len(graphs) % 2:
        raise ValueError(f"'dataset' must hold consecutive pairs, but has {len(graphs)} graphs")
    pairs = {}
    for position in range(len(graphs) // 2):
        pair = graphs[2 * position : 2 * position + 2]
        first, second = (int(graph.get("pair", position)) for graph in pair)
        if first != second or first in pairs:
            raise ValueError(
                f"'dataset' must hold each pair once, as consecutive graphs, but graphs "
                f"{2 * position} and {2 * position + 1} are of pairs {first} and {second}"
            )
        pairs[first] = pair
    return pairs


def _part(pair: list[Data]) -> str:
    return str(pair[0].get("part", "all"))


def _choose(
    available: dict[int, list[Data]], parts: str | Iterable[str] | None, pairs: Iterable[int] | None
) -> dict[int, list[Data]]:
    known_parts = tuple(dict.fromkeys(map(_part, available.values())))
    parts = known_parts if parts is None else [parts] if isinstance(parts, str) else list(parts)
    for part in parts:
        check_choice("parts", part, known_parts)
    numbers = available.keys() if pairs is None else {check_integer("pairs", p, 0) for p in pairs}
    if missing := numbers - available.keys():
        raise ValueError(f"'pairs' holds {min(missing)}, but the dataset has no such pair")
    return {n: pair for n, pair in available.items() if n in numbers and _part(pair) in parts}


def _describe(separator: Separator) -> str:
    """A name that changes with the model's layers and initial weights."""
    resolved = resolve_separator(separator)
    if isinstance(resolved, WLTest):
        return resolved.name
    with seeded(0):
        model = probe(str(resolved), 0) if isinstance(resolved, Family) else build_model(resolved)
    weights = [w for w in model.parameters() if not torch.nn.parameter.is_lazy(w)]
    # Addresses in a function's repr change from one process to the next.
    layers = [re.sub(r" at 0x\w+", "", repr(module)) for module in model.modules()]
    name = resolved if isinstance(resolved, Family) else type(model).__name__
    return f"{name} {_digest([*layers, *weights])}"


def _digest(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(repr(value.tolist() if isinstance(value, Tensor) else value).encode())
    return digest.hexdigest()[:12]
