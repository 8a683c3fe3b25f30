import json

import networkx as nx
import pytest
from torch_geometric.datasets import TUDataset

from pyg_expressive.cli import main


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(TUDataset, "url", (tmp_path / "origin").as_uri())


@pytest.fixture
def run(capsys):
    def run(*argv):
        assert main(list(map(str, argv))) == 0
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in argv else out

    return run


@pytest.fixture
def failure(capsys):
    def failure(*argv):
        assert main(list(map(str, argv))) == 1
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        return err

    return failure


@pytest.fixture
def graph6(tmp_path):
    def write(name, graphs):
        (tmp_path / name).write_bytes(b"".join(map(nx.to_graph6_bytes, graphs)))
        return name

    return write
