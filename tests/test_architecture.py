import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pyg_expressive

PACKAGE = Path(pyg_expressive.__file__).parent
# What each public part may import, beside the private modules at the top, which import none.
ALLOWED = {
    "wl": set(),
    "nn": set(),
    "loader": set(),
    "datasets": set(),
    "testing": set(),
    "transforms": {"wl"},
    "separation": {"wl", "nn", "datasets"},
    "cli": {"wl", "datasets", "separation"},
    "_cli": {"wl", "datasets", "separation"},
}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                if package == "pyg_expressive" and rest and not rest[0].startswith("_"):
                    yield rest[0]


def test_imports_point_one_way():
    found = set()
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        found |= {(part, other) for other in imported_parts(path) if other != part}
    assert ("transforms", "wl") in found
    assert {(part, other) for part, other in found if other not in ALLOWED.get(part, ())} == set()


# PyG itself imports numba where it is installed, so only our use of it can be checked.
@pytest.mark.parametrize(
    ("part", "unwanted"), [("nn", {"pyg_expressive._jit", "matplotlib"}), ("cli", {"matplotlib"})]
)
def test_an_import_does_not_pay_for_what_it_may_not_need(part, unwanted):
    program = f"import sys, pyg_expressive.{part}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert f"pyg_expressive.{part}" in modules
    assert not unwanted & set(modules)
