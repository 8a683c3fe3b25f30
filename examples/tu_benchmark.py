"""Cross-validates a model on a TU set, beside the best accuracy that its WL colours allow.

The default protocol is that of Errica et al. (2020): in each of ten folds the epoch is chosen on a
validation set, and the test set is scored once. That of Xu et al. (2019) reports the best epoch of
the mean test curve, for comparison with papers. Choose settings with "validation", which never
reads a test set. Each fold is saved when it ends, and the same command resumes from there. A set of
n graphs gets 10,000 / n epochs by default, from 20 to 100.
"""

import argparse
import functools
import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from experiment import at_least, make_parser
from saving import code_fingerprint, commit, fingerprint, settings_of
from torch_geometric.data import Data
from tqdm import tqdm
from tu import data, models, protocols, training

from pyg_expressive.io import replacing


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = make_parser(__doc__, seeds=False, hidden=None, layers=None, epochs=None, lr=3e-3)
    add, count = parser.add_argument, at_least(1)
    add("--dataset", default="MUTAG", help="the name of any TUDataset with class labels")
    add("--model", type=str.lower, choices=models.MODELS, default="node-pair", help="the family")
    add("--k", type=count, default=2, help="the order of lgnn and fgnn")
    add("--radius", type=count, help="keeps the tuples within so many hops; not for lgnn")
    add("--heads", type=count, help="gives fgnn attention over its triples")
    add("--protocol", type=str.lower, choices=protocols.PROTOCOLS, default="errica", help="above")
    add("--dropout", type=float, default=0.0, help="dropout probability")
    add("--retrainings", type=count, default=1, help="networks to average in each fold")
    add("--batch-size", type=count, help="graphs in a batch")
    add("--attributes", action="store_true", help="also use continuous node and edge attributes")
    add("--featureless", choices=["degree", "constant"], default="degree", help="x where none")
    add("--folds", type=int, choices=range(1, 11), default=10, metavar="N", help="folds to run")
    add("--splits", type=Path, help="a JSON file of fixed folds; else they are made, stratified")
    add("--root", type=Path, default="data", help="holds, or receives, ROOT/NAME/raw")
    options = parser.parse_args(argv)
    if options.model in ("lgnn", "fgnn") and options.k < 2:
        parser.error(f"--model {options.model} needs --k 2 or more")
    if options.radius and options.model not in ("fgnn", "node-pair", *models.LOCAL):
        parser.error("--radius needs --model fgnn, node-pair or a local family")
    if options.heads and options.model != "fgnn":
        parser.error("--heads needs --model fgnn")
    if options.retrainings > 1 and options.model == models.KERNEL:
        parser.error("the kernel has no random start, so it takes no --retrainings")
    return options


def fold_runner(
    graphs: list[Data], options: argparse.Namespace, bar: tqdm
) -> Callable[[data.Fold], dict[str, Any]]:
    if options.model != models.KERNEL:
        return lambda fold: training.run_fold(graphs, fold, options, bar.update)
    from tu import kernel  # Imports scikit-learn, which other models can do without.

    labels = torch.cat([graph.y for graph in graphs]).numpy()
    return functools.partial(kernel.run_fold, kernel.gram_matrices(graphs), labels)


def run(options: argparse.Namespace) -> None:
    graphs = data.load(options.root, options.dataset, options.attributes, options.featureless)
    options.epochs = options.epochs or training.epochs_for(len(graphs))
    if options.splits:
        folds = data.read_folds(options.splits, len(graphs))
    else:
        folds = data.stratified_folds(torch.cat([graph.y for graph in graphs]), options.seed)
    settings = settings_of(options, incidental={"folds", "splits", "root", "results", "device"})
    key = fingerprint([settings, folds, data.digest(graphs), code_fingerprint(__file__)])
    path = options.results / f"{options.dataset}-{options.model}-{key}.json"
    options.results.mkdir(parents=True, exist_ok=True)
    record = json.loads(path.read_text()) if path.exists() else {"settings": settings, "folds": []}
    test, ceiling = models.ceiling(graphs, options)

    done, epochs, code = record["folds"], options.retrainings * options.epochs, commit()
    total = options.folds * epochs
    with tqdm(total=total, initial=min(len(done) * epochs, total), unit="epoch") as bar:
        run_fold = fold_runner(graphs, options, bar)
        for number in range(len(done), options.folds):
            bar.set_description(f"Fold {number + 1} of {options.folds}")
            torch.manual_seed(options.seed * data.NUM_FOLDS + number)
            start = time.perf_counter()
            result = run_fold(protocols.parts(folds[number], options.protocol))
            done.append({**result, "seconds": time.perf_counter() - start, "commit": code})
            with replacing(path) as partial:
                partial.write_text(json.dumps(record))
            bar.update((number + 1) * epochs - bar.n)

    print(
        f"{options.dataset}, {models.display_name(settings)}: accuracy "
        f"{protocols.summary(done[: options.folds], options.protocol)} over {options.folds} of 10 "
        f"folds; {test} colours allow {ceiling:.1%} on the whole set"
    )
    print(f"Protocol: {protocols.PROTOCOLS[options.protocol]}.")
    if options.folds < data.NUM_FOLDS:
        print("With fewer than ten folds this is not comparable to published figures.")
    print(f"Saved in {path}")


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    try:
        run(options)
    except (ValueError, MemoryError) as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        raw = options.root / options.dataset / "raw"
        sys.exit(f"error: {error}\nWithout a download, the files of the set belong in {raw}")


if __name__ == "__main__":
    main()
