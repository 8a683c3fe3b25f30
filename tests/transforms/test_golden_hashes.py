"""Pins hash version 1. Users store these values: if one changes, raise ``HASH_VERSION``."""

import networkx as nx
import pytest
import torch
from torch_geometric.data import Data

from pyg_expressive.transforms import ColorVocabulary, WLColors
from tests.wl.graphs import from_nx, graph

GRAPHS = {
    "empty": lambda: graph(0),
    "lollipop": lambda: from_nx(nx.lollipop_graph(4, 3)),
    "labelled": lambda: graph(
        3,
        [(0, 1), (0, 1), (2, 2)],
        x=[[0.5, -2.0], [0.0, float("nan")], [0.5, -2.0]],
        edge_attr=[2**62, -1, 0],
        edge_weight=[1.0, 0.25, 3.0],
    ),
    "text": lambda: Data(x=["C", "N", 2**70 + 1], num_nodes=3),
    "many arcs": lambda: from_nx(nx.path_graph(50_001)),
}


def fingerprint(name, test, rounds):
    """The graph's hash, and one number for all its node, arc and tuple colours in their order."""
    extras = {"edge_color_name": "arcs", "tuple_color_name": "tuples"}
    data = WLColors(test, rounds=rounds, **extras)(GRAPHS[name]())
    colors = torch.cat([data.wl_color, data.arcs, data.tuples]).tolist()
    return data.wl_hash.item(), sum(i * color for i, color in enumerate(colors, 1)) % (2**61 - 1)


@pytest.mark.parametrize(
    ("name", "test", "rounds", "graph_hash", "colors"),
    [
        ("empty", "1-WL", None, -2152535657050944081, 0),
        ("text", "1-WL", 0, 7498618867419388272, 47543131468276415),
        ("many arcs", "1-WL", None, 6989554457494799973, 578491736316729756),
        ("labelled", "1-WL", 2, -2770214407265239174, 1847652619191738107),
        ("labelled", "1-WL", None, -4726796615506820508, 2053607502419124750),
        ("labelled", "2-FWL", 2, -6602608288646353996, 960482498237522914),
        ("labelled", "2-FWL", None, -4137281367111023213, 177232145750041079),
        ("lollipop", "1-WL", 2, 6234443488044955096, 1000171455670266425),
        ("lollipop", "1-WL", None, -8284289986731630799, 774118077292957149),
        ("lollipop", "2-WL", 2, 8159429769458114124, 1390584784083270434),
        ("lollipop", "2-WL", None, -856177192779690946, 1775383255611790416),
        ("lollipop", "3-WL", 2, 8611552953236012120, 2291498143083549687),
        ("lollipop", "3-WL", None, -2426532576866232807, 955716507621716946),
        ("lollipop", "4-WL", 2, -2333665837694597334, 1115128212102996764),
        ("lollipop", "4-WL", None, -7968073663437182965, 876256923786199915),
        ("lollipop", "2-FWL", 2, 7958693732142237591, 1438414944897026028),
        ("lollipop", "2-FWL", None, 5528085523001146162, 2138117806881809643),
        ("lollipop", "3-FWL", 2, -3887062802923422152, 699329956140647323),
        ("lollipop", "3-FWL", None, -6654783533815955964, 1489150811254229861),
        ("lollipop", "4-FWL", 2, -7956659781583917588, 962163960296603296),
        ("lollipop", "4-FWL", None, -8556053300123515504, 1562505435296243649),
    ],
)
def test_hashes_are_those_of_version_one(name, test, rounds, graph_hash, colors):
    assert fingerprint(name, test, rounds) == (graph_hash, colors)


def test_the_texts_by_which_pyg_knows_a_processed_dataset():
    assert repr(WLColors()) == (
        "WLColors('1-WL', rounds=None, node_attrs=None, edge_attrs=None, node_columns=None, "
        "edge_columns=None, color_name='wl_color', hash_name='wl_hash', round_color_name=None, "
        "edge_color_name=None, tuple_color_name=None, hash_version=1)"
    )
    assert repr(ColorVocabulary(torch.tensor([5, -1]))) == (
        "ColorVocabulary(size=3, color_name='wl_color', out_name='wl_color', "
        "digest='bd46f8d35b268bee')"
    )
