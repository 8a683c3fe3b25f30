"""``pyg-expressive audit``: can a more expressive model help on this data?"""

import argparse
import json
import math
import re
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import is_undirected

from pyg_expressive._cli.ladder import ascending, is_slow, skip_note
from pyg_expressive._cli.tu_folder import fetch_tu, read_tu_folder
from pyg_expressive._text import format_table
from pyg_expressive.datasets import Graph6Dataset
from pyg_expressive.separation import Audit, Partition
from pyg_expressive.separation._families import families
from pyg_expressive.wl import WLTest, refine

COLUMNS = {
    "test": ("test", "{}"),
    "family": ("cheapest model", "{}"),
    "num_classes": ("classes", "{:,}"),
    "graphs_not_alone": ("graphs not alone", "{:,}"),
    "graphs_in_conflict": ("in conflict", "{:,}"),
    "max_correct": ("most correct", "{:,}"),
    "ceiling": ("best accuracy", "{:.2%}"),
    "min_mae": ("least MAE", "{:.4g}"),
    "min_mse": ("least MSE", "{:.4g}"),
}


def run(args: argparse.Namespace) -> None:
    tests = ascending(args.tests)
    graphs = _load(args.data, args.root, args.attributes)
    targets = torch.cat([graph.y for graph in graphs]) if "y" in graphs[0] else None
    classes = Partition([0] * len(graphs))
    union = Batch.from_data_list(graphs)
    simple = is_undirected(union.edge_index, union.edge_attr, union.num_nodes)
    rows, notes = [], []
    for test in tests:
        # A graph that is alone in its class stays so under every stronger test.
        shared = (classes.sizes[classes.classes] > 1).nonzero().flatten()
        remaining = [graphs[i] for i in shared.tolist()]
        if not args.tests and is_slow(test, (graph.num_nodes for graph in remaining)):
            notes.append(skip_note(test))
            break
        finer = torch.zeros_like(classes.classes)
        finer[shared] = refine(remaining, test, progress=args.progress).graph_class
        classes &= Partition(finer)
        rows.append(_row(test, Audit(classes, targets), simple))

    can_help, verdict = _verdict(rows)
    if args.json:
        report = {"data": args.data, "num_graphs": len(graphs), "tests": rows}
        print(
            json.dumps(
                {**report, "can_help": can_help, "verdict": verdict, "notes": notes}, indent=2
            )
        )
        return
    keys = [key for key in COLUMNS if key in rows[0]]
    cells = [[COLUMNS[key][1].format(row[key]) for key in keys] for row in rows]
    print(f"{args.data}: {len(graphs):,} graphs\n")
    print(format_table([COLUMNS[key][0] for key in keys], cells))
    print(f"\nCan a more expressive model help? {verdict}", *notes, sep="\n")


def _load(data: str, root: Path, attributes: bool) -> list[Data]:
    path = Path(data)
    if path.is_dir():
        return read_tu_folder(path, attributes)
    if not path.exists() and re.fullmatch(r"[\w-]+", data, re.ASCII):
        return read_tu_folder(fetch_tu(data, root.expanduser()), attributes)
    return list(Graph6Dataset(path))


def _row(test: WLTest, audit: Audit, simple: bool) -> dict[str, Any]:
    sizes = audit.partition.sizes
    row = {
        "test": test.name,
        "family": families(test, simple)[0],
        "num_classes": audit.num_classes,
        "graphs_not_alone": int(sizes[sizes > 1].sum()),
    }
    if audit.task is None:
        return row
    row |= {"graphs_in_conflict": sum(map(len, audit.conflicts)), "conflicts": audit.conflicts}
    if audit.task == "regression":
        return row | {"min_mae": audit.min_mae, "min_mse": audit.min_mse}
    return row | {"max_correct": audit.max_correct, "ceiling": audit.ceiling}


def _verdict(rows: list[dict[str, Any]]) -> tuple[bool | None, str]:
    """Whether a stronger test improves on the weakest, or ``None`` if there is nothing to go by."""
    first, last = rows[0], rows[-1]
    if first.get("graphs_in_conflict", first["graphs_not_alone"]) == 0:
        which = " with different targets" if "conflicts" in first else ""
        return False, f"No: {first['test']} already separates all graphs{which}."
    if len(rows) == 1:
        return None, f"Unknown: only {first['test']} was run."
    key = next(key for key in ("ceiling", "min_mse", "num_classes") if key in first)
    # Splitting a class may change a mean by rounding alone.
    best = next(row for row in rows if math.isclose(row[key], last[key], rel_tol=1e-12))
    title, style = COLUMNS[key]
    if best is first:
        return False, f"Not up to {last['test']}: it gives the same {title} as {first['test']}."
    return True, (
        f"Yes: {best['test']} ({best['family']}) takes the {title} "
        f"from {style.format(first[key])} to {style.format(best[key])}."
    )
