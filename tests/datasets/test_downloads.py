"""Downloading and caching, with a local folder standing in for the origin."""

import hashlib
import pathlib

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import Constant

from pyg_expressive.datasets import BREC, EXP, Graph8c, StronglyRegular, _base

TWO_GRAPHS = b"2\n3 1\n0 1 1\n1 1 0\n0 0\n2 0\n1 1 1\n1 1 0\n"


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """The file that ``EXP`` downloads."""
    path = tmp_path / "origin" / "GRAPHSAT.txt"
    path.parent.mkdir()
    path.write_bytes(TWO_GRAPHS)
    monkeypatch.setattr(EXP, "url", path.parent.as_uri())
    monkeypatch.setattr(EXP, "checksums", {path.name: hashlib.sha256(TWO_GRAPHS).hexdigest()})
    return path


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root" / "raw").mkdir(parents=True)
    return tmp_path / "root"


def test_a_dataset_downloads_once_and_parses(origin, root):
    EXP(root)
    origin.unlink()
    first, second = EXP(root)
    assert first.x.tolist() == [[1, 0], [0, 1], [1, 0]]
    assert first.edge_index.tolist() == [[0, 1], [1, 0]]
    assert (int(first.y), int(second.y), second.num_nodes) == (1, 0, 2)


def test_pre_filter_and_pre_transform_apply(origin, root):
    (graph,) = EXP(root, pre_filter=lambda graph: graph.y == 0, pre_transform=Constant(7))
    assert graph.x.tolist() == [[0, 1, 7], [0, 1, 7]]
    with pytest.raises(ValueError, match="rejects every graph"):
        EXP(root, pre_filter=lambda graph: False, force_reload=True)


def test_a_short_download_is_not_kept(origin, root):
    origin.write_bytes(TWO_GRAPHS[:-6])
    with pytest.raises(OSError, match="incomplete or changed"):
        EXP(root)
    assert list((root / "raw").iterdir()) == []
    origin.write_bytes(TWO_GRAPHS)
    assert len(EXP(root)) == 2


def test_an_unreachable_origin_says_where_the_file_belongs(origin, root):
    origin.unlink()
    with pytest.raises(OSError, match=r"Could not download .* save the file yourself as .*raw"):
        EXP(root)


def test_an_interrupted_download_is_not_kept(origin, root, monkeypatch):
    def interrupted(url, folder, log):
        pathlib.Path(folder, origin.name).write_bytes(TWO_GRAPHS[:9])
        raise KeyboardInterrupt

    monkeypatch.setattr(_base, "download_url", interrupted)
    with pytest.raises(KeyboardInterrupt):
        EXP(root)
    assert list((root / "raw").iterdir()) == []


@pytest.mark.parametrize("cached", [False, True])
def test_interrupted_processing_leaves_no_broken_cache(origin, root, monkeypatch, cached):
    def interrupted(graphs, path):
        pathlib.Path(path).write_bytes(b"PK")
        raise KeyboardInterrupt

    if cached:
        EXP(root)
    with monkeypatch.context() as patch:
        patch.setattr(EXP, "save", staticmethod(interrupted))
        with pytest.raises(KeyboardInterrupt):
            EXP(root, force_reload=True)
    assert len(EXP(root)) == 2


def test_a_cache_without_the_record_of_its_pre_transform_is_rebuilt(origin, root):
    EXP(root, pre_transform=Constant())
    (root / "processed" / "pre_transform.pt").unlink()
    assert EXP(root).num_node_features == 2


def test_exp_reads_a_copy_saved_on_windows(origin, root):
    (root / "raw" / origin.name).write_bytes(TWO_GRAPHS.replace(b"\n", b" \r\n\r\n"))
    assert [graph.num_nodes for graph in EXP(root)] == [3, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TWO_GRAPHS[:-6], "ends too early"),
        (TWO_GRAPHS[:-2], "a degree and that many neighbours"),
        (TWO_GRAPHS + b"1 0\n", "goes on after"),
        (b"<html>", "line 1"),
    ],
)
def test_a_damaged_copy_of_exp_is_refused(origin, root, content, cause):
    (root / "raw" / origin.name).write_bytes(content)
    with pytest.raises(ValueError, match=f"GRAPHSAT.txt: .*{cause}"):
        EXP(root)


def test_a_short_copy_of_a_collection_is_refused(root):
    (root / "raw" / "graph8c.g6").write_text("G???F{\n")
    with pytest.raises(ValueError, match="holds 1 graphs, not 11117"):
        Graph8c(root)


def test_an_unknown_family_lists_the_known_ones(root):
    with pytest.raises(ValueError, match=r"'family' must be one of \(16, 6, 2, 2\)"):
        StronglyRegular(root, (10, 3, 0, 1))


def test_brec_reads_text_and_byte_arrays_into_numbered_pairs(root):
    for number, (part, size) in enumerate(BREC.parts.items()):
        np.save(root / "raw" / part, np.full((size, 2), "Bw" if number % 2 else b"Bg"))
    batch = next(iter(DataLoader(BREC(root)[118:122], batch_size=4)))
    assert batch.pair.tolist() == [59, 59, 60, 60]
    assert batch.part == ["basic", "basic", "regular", "regular"]
    assert batch.num_edges == 2 * 4 + 2 * 6


def test_brec_never_unpickles(root):
    class LeavesAMark:
        def __reduce__(self):
            return pathlib.Path.touch, (root / "mark",)

    for part in BREC.parts:
        np.save(root / "raw" / part, np.array([LeavesAMark()]), allow_pickle=True)
    with pytest.raises(ValueError, match=r"basic.npy: .*pickles are never loaded"):
        BREC(root)
    assert not (root / "mark").exists()


@pytest.mark.parametrize(
    ("dataset", "folder"),
    [(BREC, "brec/raw"), (EXP, "exp"), (Graph8c, "graph8c"), (StronglyRegular, "sr")],
)
def test_the_checksums_are_those_of_the_public_files(data_dir, dataset, folder):
    for name, checksum in dataset.checksums.items():
        assert hashlib.sha256((data_dir / folder / name).read_bytes()).hexdigest() == checksum


def test_strongly_regular_families_share_a_root_and_have_their_parameters(
    data_dir, root, monkeypatch
):
    monkeypatch.setattr(
        StronglyRegular, "source_url", lambda self, name: (data_dir / "sr" / name).as_uri()
    )
    for (n, degree, adjacent, apart), size in StronglyRegular.families.items():
        dataset = StronglyRegular(root, (n, degree, adjacent, apart))
        assert torch.equal(dataset.y, torch.arange(size))
        for graph in dataset:
            array = nx.intersection_array(nx.Graph(graph.edge_index.t().tolist()))
            assert (graph.num_nodes, array) == (n, ([degree, degree - adjacent - 1], [1, apart]))
