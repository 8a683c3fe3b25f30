import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from torch_geometric.datasets import TUDataset

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data_dir():
    """The read-only folder of public data."""
    folder = os.environ.get("PYG_EXPRESSIVE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PYG_EXPRESSIVE_DATA does not name the folder of public data")
    return Path(folder)


@pytest.fixture(scope="session")
def tu_root(data_dir, tmp_path_factory):
    """A writable copy of the TU sets."""
    root = tmp_path_factory.mktemp("tu")
    for source in (data_dir / "tu").glob("*/raw/*"):
        target = root / source.relative_to(data_dir / "tu")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return root


@pytest.fixture(scope="session")
def load_tu(tu_root):
    return lambda name, **options: TUDataset(str(tu_root), name, **options)
