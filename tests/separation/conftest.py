import shutil

import networkx as nx
import pytest

from pyg_expressive.datasets import BREC


@pytest.fixture(scope="session")
def small_graphs():
    """All 208 graphs with 1 to 6 nodes."""
    return nx.graph_atlas_g()[1:209]


@pytest.fixture(scope="session")
def public_root(data_dir, tmp_path_factory):
    """Makes a dataset's root from a folder of public files."""

    def make(folder):
        root = tmp_path_factory.mktemp("public")
        (root / "raw").mkdir()
        for source in (data_dir / folder).iterdir():
            shutil.copyfile(source, root / "raw" / source.name)
        return root

    return make


@pytest.fixture(scope="session")
def brec(public_root):
    return BREC(public_root("brec/raw"))
