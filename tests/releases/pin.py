"""Records what a release promises: ``python -m tests.releases.pin`` fills a folder of its name."""

import contextlib
import gzip
import hashlib
import importlib
import inspect
import io
import json
import pickle
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import torch
from torch_geometric.nn import GraphNorm

import pyg_expressive
from pyg_expressive import nn
from pyg_expressive.transforms import ColorVocabulary, WLColors
from tests.nn.helpers import FAMILIES, LEVELS, RELEASED_FAMILIES, call, random_batch, randomized

ROOT = Path(__file__).parents[2]
PARTS = ["nn", "wl", "transforms", "separation", "datasets", "loader", "testing"]
COMMANDS = [
    "pyg_expressive/cli.py",
    "pyg_expressive/cli.py audit",
    "pyg_expressive/cli.py compare",
    "examples/approximation.py",
    "examples/cycle_counting.py",
    "examples/tu_benchmark.py",
    "examples/tu_report.py",
]


def _model(family, *widths, **options):
    return lambda: FAMILIES[family](widths[0], 3, 2, 2, edge_dim=widths[1], **options)


MODELS = {
    **{
        f"{family}, {level}": _model(family, 2, 2, level=level)
        for family in RELEASED_FAMILIES
        for level in (["graph"] if family.startswith("3") else LEVELS)
    },
    **{f"{family}, lazy": _model(family, -1, -1) for family in ("MPNN", "2-LGNN", "2-FGNN")},
    "2-FGNN, options": _model("2-FGNN", 2, 2, act=torch.sin, norm="graph_norm", checkpoint=True),
    "Lifted": lambda: nn.Lifted(
        nn.FGNNConv(-1, 3), GraphNorm(3), torch.tanh, nn.LGNNConv(3, 3), nn.EquivariantLinear(3, 2)
    ),
}


def first_weights(name, graphs):
    """A digest of the module tree, the reprs and the weights that a seed gives, also on a reset."""
    torch.manual_seed(0)
    model = MODELS[name]().double()
    call(model, graphs)
    tree = [(path, repr(module)) for path, module in model.named_modules()]
    sums = []
    for _ in range(2):
        sums += [float(weight.detach().flatten().cumsum(0).sum()) for weight in model.parameters()]
        model.reset_parameters()
    return hashlib.sha256(repr(tree).encode()).hexdigest()[:16], sums


def signatures():
    """Each public function, class and method: its parameters' names, kinds and defaults."""
    found = {}
    nn.MPNNConv(1, 1)  # PyG generates two methods when the first instance is made.
    for part in PARTS:
        module = importlib.import_module(f"pyg_expressive.{part}")
        for name in module.__all__:
            item = getattr(module, name)
            found[f"{part}.{name}"] = _parameters(item)
            for base in item.__mro__ if inspect.isclass(item) else ():
                for member in vars(base) if base.__module__.startswith("pyg_expressive") else ():
                    if not member.startswith("_"):
                        found[f"{part}.{name}.{member}"] = _parameters(getattr(item, member))
    return found


def _parameters(item):
    if not callable(item) or (inspect.isclass(item) and issubclass(item, Exception)):
        return []
    return [
        f"{p.kind.name} {p.name}" + ("" if p.default is p.empty else f"={p.default!r}")
        for p in inspect.signature(item).parameters.values()
    ]


def flags(command):
    script, *arguments = command.split()
    with (
        mock.patch.object(sys, "argv", [script, *arguments, "--help"]),
        mock.patch.object(sys, "path", [str(ROOT / "examples"), *sys.path]),
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.suppress(SystemExit),
    ):
        runpy.run_path(str(ROOT / script), run_name="__main__")
    return sorted(set(re.findall(r"(?<=\[)--[\w-]+", out.getvalue())))


def pickles():
    """Each pickled object, with what it must give."""
    torch.manual_seed(0)
    graphs, stored = random_batch(), {}
    for name, build in MODELS.items():
        model = build().double().eval()
        if "lazy" not in name:
            call(model, graphs)
            randomized(model)
        saved = pickle.dumps(model)
        torch.manual_seed(0)
        stored[name] = saved, call(model, graphs).detach()
    h, layout = nn.TupleLift(2)(graphs.x, graphs.edge_index, None, graphs.batch)
    readouts = nn.GraphReadout(2, "mean"), nn.PairReadout(2)
    outputs = readouts[0](h, layout), readouts[1](h, layout, graphs.edge_index), layout.tuples(2)
    stored["layout"] = pickle.dumps((h, layout, *readouts)), outputs
    for test in ("1-WL", "2-FWL"):
        colors = WLColors(test, rounds=2, node_columns=[0])
        vocabulary = ColorVocabulary.fit([colors(graphs[0])], out_name="tokens")
        out = vocabulary(colors(graphs))
        outputs = repr(colors), repr(vocabulary), out.wl_hash.tolist(), out.tokens.tolist()
        stored[test] = pickle.dumps((colors, vocabulary)), outputs
    weights = {name: first_weights(name, graphs) for name in MODELS}
    return {"graphs": graphs.to_data_list(), "pickles": stored, "first_weights": weights}


if __name__ == "__main__":
    folder = Path(__file__).parent / pyg_expressive.__version__
    folder.mkdir(exist_ok=True)
    with gzip.open(folder / "objects.pickle.gz", "xb") as file:
        pickle.dump(pickles(), file)
    interface = {"signatures": signatures(), "flags": {name: flags(name) for name in COMMANDS}}
    with (folder / "interface.json").open("x") as file:
        json.dump(interface, file, indent=1)
