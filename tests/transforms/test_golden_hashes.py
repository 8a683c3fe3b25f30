"""Pins hash version 1. Users store these values: if one changes, raise ``HASH_VERSION``."""

import networkx as nx
import pytest
import torch
from torch_geometric.data import Data

from pyg_expressive.transforms import ColorVocabulary, WLColors
from tests.wl.graphs import circulant, from_nx, graph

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
    "circulant": lambda: circulant(12, 1, 2, 4),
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
        ("labelled", "2-FWL@1", None, 3594422145018216980, 1012941501946369943),
        ("lollipop", "2-FWL@1", 2, 4734687403805133764, 2174031727589385840),
        ("lollipop", "2-FWL@1", None, 1830955040937483108, 2262410635408643245),
        ("lollipop", "2-FWL@3", 2, 4685698400101001911, 382691514405592523),
        ("lollipop", "2-FWL@3", None, -979776087797354190, 1082442144810781679),
        ("lollipop", "3-FWL@2", 2, -5171914699494523460, 2178984057246656341),
        ("lollipop", "3-FWL@2", None, 3920580766807804090, 2109979987459227950),
        ("labelled", "distance-WL", None, 304905460526626451, 1018779201703867980),
        ("lollipop", "distance-WL", 2, -3801953020733636712, 1684596963735097364),
        ("lollipop", "distance-WL", None, -1761991056425532288, 1128256055608676989),
        ("labelled", "subgraph-WL", None, 2178205998430790076, 739093990711430255),
        ("lollipop", "subgraph-WL", 2, -4071578774181022061, 1431680099154008150),
        ("lollipop", "subgraph-WL", None, 8234450540227763173, 468279667962619245),
        ("labelled", "local-2-WL", None, 8299155404192225665, 1361293321715169657),
        ("lollipop", "local-2-WL", 2, -5089082737577119714, 967718625353023852),
        ("lollipop", "local-2-WL", None, 7574221927034982208, 1830036212517481537),
        ("labelled", "local-2-FWL", None, -8844694645015852248, 1027963638412664064),
        ("lollipop", "local-2-FWL", 2, 6938493228923230264, 2273809686654428071),
        ("lollipop", "local-2-FWL", None, -7893300432561877008, 1718109910091591258),
        ("circulant", "2-FWL@1", None, 900919882308167243, 1189622185073993527),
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
