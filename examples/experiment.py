"""What the examples of real tasks share: their flags, and a record of each seed's figures."""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from saving import code_fingerprint, commit, fingerprint, settings_of
from torch import Tensor
from torch_geometric import seed_everything

from pyg_expressive.io import replacing
from pyg_expressive.tasks import fit

INCIDENTAL = {"runs", "test", "root", "results", "device"}


class Task(NamedTuple):
    """One seed's model and data. An experiment takes anything with ``train`` and ``score``."""

    model: torch.nn.Module
    batches: Collection[Any]
    loss: Callable[[Any], Tensor]
    #: The validation error that selects the epoch; lower is better.
    error: Callable[[], float]
    #: The figures, by name, of "validation" or "test".
    score: Callable[[str], dict[str, float]]
    validate_every: int = 1

    def train(self, options: argparse.Namespace, resume: Path) -> tuple[torch.nn.Module, float]:
        """The trained model, and the seconds that took."""
        settings = recipe(options) | {"validate_every": self.validate_every, "resume": resume}
        self.model.to(options.device)
        return self.model, fit(*self[:4], **settings).seconds


def at_least(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return integer


def device(name: str) -> str:
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise argparse.ArgumentTypeError(str(error).splitlines()[0]) from None
    return name


def plain_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--seed", type=at_least(0), default=0, help="of the first run; any others count on")
    add("--results", type=Path, default="results", help="the folder for records and models")
    add("--device", type=device, default="cpu", help="a torch device")
    return parser


def make_parser(description: str, seeds: bool = True, **defaults: Any) -> argparse.ArgumentParser:
    parser = plain_parser(description)
    add, count = parser.add_argument, at_least(1)
    add("--hidden", type=count, default=32, help="channels")
    add("--layers", type=count, default=4, help="layers")
    add("--epochs", type=count, default=100, help="epochs of a run")
    add("--optimizer", choices=["muon", "adam"], default="muon", help="for the hidden matrices")
    add("--lr", type=float, default=5e-3, help="the highest rate; it falls to zero")
    add("--weight-decay", type=float, default=0.0, help="decoupled, as in AdamW")
    if seeds:
        add("--runs", type=count, default=1, help="the number of runs")
        add("--test", action="store_true", help="also score the test set")
    parser.set_defaults(**defaults)
    return parser


def recipe(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments of ``fit`` among the flags."""
    return {
        name: vars(options)[name] for name in ("epochs", "lr", "weight_decay", "optimizer", "seed")
    }


class Experiment:
    """Runs seed after seed. The record, and a model for each seed, are in RESULTS/NAME."""

    def __init__(
        self,
        name: str,
        options: argparse.Namespace,
        make_task: Callable[[argparse.Namespace], Any],
        incidental: Collection[str] = (),
    ) -> None:
        self.name, self.options, self.make_task = name, options, make_task
        self.settings = settings_of(options, {*INCIDENTAL, *incidental})
        key = fingerprint([sorted(self.settings.items()), code_fingerprint(sys.argv[0])])
        self.path = options.results / name / f"{options.dataset}-{options.model}-{key}.json"

    def train(self, seed: int) -> tuple[Any, dict[str, Any]]:
        """The task with its model trained, or restored, and what a record says of that."""
        options = argparse.Namespace(**vars(self.options) | {"seed": seed})
        seed_everything(seed)
        task = self.make_task(options)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        model, seconds = task.train(options, self.path.with_name(f"{self.path.stem}-{seed}.pt"))
        weights = sum(weight.numel() for weight in model.parameters())
        facts = {
            "seed": seed,
            "parameters": weights,
            "seconds": round(seconds, 1),
            "commit": commit(),
        }
        return task, facts

    def run(self, splits: Sequence[str] = ()) -> None:
        options, runs = self.options, []
        splits = splits or ["validation", *["test"] * options.test]
        if self.path.exists():
            runs = json.loads(self.path.read_bytes())["runs"]
        for number in range(options.runs):
            if number < len(runs) and splits[-1] in runs[number]:
                continue
            task, facts = self.train(options.seed + number)
            with torch.no_grad():
                runs[number : number + 1] = [facts | {split: task.score(split) for split in splits}]
            record = {"task": self.name, "settings": self.settings, "runs": runs}
            with replacing(self.path) as partial:
                partial.write_text(json.dumps(record, indent=1) + "\n")

        runs = runs[: options.runs]
        seconds = sum(run["seconds"] for run in runs)
        print(
            f"{options.dataset}, {options.model}: {runs[0]['parameters']:,} parameters, "
            f"{len(runs)} run{'s' * (len(runs) > 1)}, trained for {seconds:.0f} s"
        )
        for split in splits:
            for figure in runs[0][split]:
                print(f"{split} {figure}: {spread([run[split][figure] for run in runs])}")
        print(f"Saved in {self.path}")


def spread(values: list[float]) -> str:
    """The mean and, of several values, their standard deviation."""
    mean = f"{statistics.mean(values):.4f}"
    return f"{mean} ± {statistics.pstdev(values):.4f}" if len(values) > 1 else mean


def exit_on_bad_input(main: Callable[[], None]) -> None:
    try:
        main()
    except (ValueError, MemoryError, OSError) as error:
        sys.exit(f"error: {error}")
