import json
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import networkx as nx
import pytest
from torch_geometric.datasets import TUDataset

from pyg_expressive._cli import ladder
from pyg_expressive._cli.edge_list import read_edge_list
from pyg_expressive.cli import main

HEXAGON = nx.cycle_graph(6)
TRIANGLES = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
ROOK_AND_SHRIKHANDE = [
    nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4)),
    nx.Graph(
        ((a, b), ((a + c) % 4, (b + d) % 4))
        for a in range(4)
        for b in range(4)
        for c, d in [(0, 1), (1, 0), (1, 1)]
    ),
]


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


@pytest.fixture
def toy(tmp_path):
    """A TU folder: a hexagon, two triangles, and last a graph without edges."""
    union = nx.disjoint_union(HEXAGON, TRIANGLES).to_directed()
    tables = {
        "A": [f"{u + 1}, {v + 1}" for u, v in union.edges],
        "graph_indicator": "1111112222223",
        "graph_labels": ["-1", "1", "1"],
    }
    (tmp_path / "toy").mkdir()
    for kind, rows in tables.items():
        (tmp_path / "toy" / f"TOY_{kind}.txt").write_text("\n".join(rows) + "\n")
    return tmp_path / "toy"


def column(report, key):
    return [row[key] for row in report["tests"]]


def test_audit_says_when_a_stronger_model_helps_and_writes_nothing(run, toy):
    report = run("audit", toy, "--json")
    assert (report["num_graphs"], report["can_help"]) == (3, True)
    assert column(report, "max_correct") == [2, 3, 3]
    assert column(report, "conflicts") == [[[0, 1]], [], []]
    assert "Yes: 2-FWL (2-FGNN) takes the best accuracy from 66.67% to 100.00%" in run("audit", toy)
    assert len(list(toy.iterdir())) == 3


def test_audit_uses_labels_always_and_attributes_on_request(run, toy):
    (toy / "TOY_node_attributes.txt").write_text("0.5, 1\n" + "0.25, 1\n" * 12)
    assert run("audit", toy, "--json")["can_help"] is True
    assert run("audit", toy, "--json", "--attributes")["can_help"] is False
    (toy / "TOY_edge_labels.txt").write_text("0\n" * 12 + "1\n" * 12)
    assert "No: 1-WL already separates" in run("audit", toy)


def test_audit_gives_the_least_error_for_real_targets(run, toy):
    (toy / "TOY_graph_attributes.txt").write_text("1.0\n4.0\n2.5\n")
    assert column(run("audit", toy, "--json"), "min_mae") == [1, 0, 0]


def test_audit_reads_tu_files_as_people_save_them(run, toy):
    clean = run("audit", toy)
    for path in toy.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().strip().replace(b"\n", b"\r\n\r\n"))
    assert run("audit", toy) == clean


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("graph_labels", "1\n", "has 1 rows, but needs 3"),
        ("graph_labels", "a\nb\nc\n", "not a table of numbers"),
        ("A", "0, 1\n", "from 1 to 13"),
        ("A", "1, 7\n", "different graphs"),
        ("graph_indicator", "2\n1\n", "must not decrease"),
    ],
)
def test_audit_names_a_bad_tu_file(failure, toy, kind, content, cause):
    (toy / f"TOY_{kind}.txt").write_text(content)
    message = failure("audit", toy)
    assert f"TOY_{kind}.txt" in message
    assert cause in message


def test_audit_downloads_a_name_once_and_keeps_no_failed_download(run, failure, toy, tmp_path):
    assert "TOY: no such file or folder" in failure("audit", "TOY", "--root", "sets")
    assert list((tmp_path / "sets").iterdir()) == []
    (tmp_path / "origin").mkdir()
    with zipfile.ZipFile(tmp_path / "origin" / "TOY.zip", "w") as archive:
        for path in toy.iterdir():
            archive.write(path, f"TOY/{path.name}")
    assert run("audit", "TOY", "--root", "sets", "--json")["num_graphs"] == 3
    (tmp_path / "origin" / "TOY.zip").unlink()
    assert run("audit", "TOY", "--root", "sets", "--json")["num_graphs"] == 3


@pytest.mark.parametrize(
    ("name", "classes", "correct"), [("PTC_MR", 337, 342), ("NCI1", 4039, 4103)]
)
def test_audit_finds_nothing_to_gain_on_tu_benchmarks(run, data_dir, name, classes, correct):
    report = run("audit", name, "--root", data_dir / "tu", "--json")
    assert (column(report, "num_classes"), column(report, "max_correct")) == (
        [classes] * 3,
        [correct] * 3,
    )
    assert report["can_help"] is False


def test_audit_counts_the_classes_of_a_graph6_file(run, graph6):
    path = graph6("all.g6", [HEXAGON, TRIANGLES, HEXAGON, *ROOK_AND_SHRIKHANDE])
    assert column(run("audit", path, "--json"), "num_classes") == [2, 3, 4]
    report = run("audit", path, "--json", "--tests", "4-wl,2-WL")
    assert (column(report, "test"), column(report, "num_classes")) == (["2-WL", "4-WL"], [2, 4])


@pytest.mark.parametrize("command", ["audit", "compare"])
def test_a_slow_test_runs_only_by_name(run, graph6, monkeypatch, command):
    monkeypatch.setattr(ladder, "MAX_STEPS", 10_000)
    path = graph6("pair.g6", ROOK_AND_SHRIKHANDE)
    assert "3-FWL was left out" in run(command, path)
    assert "3-FGNN" in run(command, path, "--tests", "3-FWL")


@pytest.mark.parametrize(
    ("graphs", "test", "families", "isomorphic"),
    [
        ([HEXAGON, nx.path_graph(6)], "1-WL", ["MPNN", "2-LGNN", "2-FGNN"], False),
        ([HEXAGON, TRIANGLES], "2-FWL", ["2-FGNN", "3-LGNN"], False),
        (ROOK_AND_SHRIKHANDE, "3-FWL", ["3-FGNN", "4-LGNN"], False),
        ([HEXAGON, HEXAGON], None, [], None),
        ([nx.Graph([(0, 1), (0, 2), (2, 3), (0, 4), (4, 5), (5, 6)])] * 2, None, [], True),
    ],
)
def test_compare_names_the_weakest_test(run, graph6, graphs, test, families, isomorphic):
    report = run("compare", graph6("pair.g6", graphs), "--json")
    assert (report["separated_by"], report["families"]) == (test, families)
    assert report["isomorphic"] is isomorphic


def test_compare_mixes_formats(run, graph6):
    nx.write_graphml(TRIANGLES, "a.GraphML")
    nx.write_edgelist(TRIANGLES, "b.txt")
    for name in ("a.GraphML", "b.txt"):
        assert "separates them: 2-FWL (equal to 3-WL)" in run(
            "compare", name, graph6("c.g6", [HEXAGON])
        )


def test_compare_reads_directions_on_request(run, tmp_path):
    (tmp_path / "a").write_text("a b\nb c\n")
    (tmp_path / "b").write_text("a b\nc b\n")
    assert run("compare", "a", "b", "--json")["separated_by"] is None
    assert run("compare", "a", "b", "--json", "--directed")["separated_by"] == "1-WL"


def test_compare_tries_2_wl_on_graphs_with_loops(run, tmp_path):
    (tmp_path / "a").write_text("a a\nb b\n")
    (tmp_path / "b").write_text("a b\n")
    report = run("compare", "a", "b", "--json")
    assert (report["separated_by"], report["families"]) == ("2-WL", ["2-LGNN", "2-FGNN"])


def test_compare_says_which_attributes_it_left_out(run, failure):
    for name, elements in [("a.graphml", "CCO"), ("b.graphml", "COC")]:
        graph = nx.path_graph(3)
        nx.set_node_attributes(graph, dict(enumerate(elements)), "element")
        nx.write_graphml(graph, name)
    files = ("a.graphml", "b.graphml")
    assert "Not compared, unless given to --node-attr: 'element'" in run("compare", *files)
    assert "separates them: 1-WL" in run("compare", *files, "--node-attr", "element")
    assert "a.graphml: node '0' has no attribute 'x'" in failure(
        "compare", *files, "--node-attr", "x"
    )


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n2 3",
        "\ufeff1\t2\r\n\r\n2\t3\r\n",
        "# a path, of two edges\n 1   2  # first\n% again\n2 3\n2 1\n",
        "Source,Target\n1, 2\n2, 3\n,\n",
        "Export of May\n\nFROM;TO;\n1;2;\n2;3;\n",
        'left,right\n"1","2"\n"2","3"\n',
        "1 2 {'weight': 1, 'kind': 'x'}\n2 3 {}\n",
        "weight,,target,source\n7,,2,1\n,,3,2\n",
        "source,target,weight\n1,2,\n2,3,7\n",
        "1;2;0,5\n2;3;1,5\n",
    ],
)
def test_edge_lists_as_people_save_them_read_like_clean_ones(tmp_path, content):
    (tmp_path / "edges").write_bytes(content.encode())
    assert list(read_edge_list(tmp_path / "edges", False).edges) == [("1", "2"), ("2", "3")]


def test_edge_lists_keep_names_and_columns(tmp_path):
    (tmp_path / "edges").write_text('source,target,Km\nNew York,"Paris, TX",2e3\n')
    edges = read_edge_list(tmp_path / "edges", False).edges(data=True)
    assert list(edges) == [("New York", "Paris, TX", {"Km": 2000})]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.txt", None, "No such file"),
        ("bad.txt", "", "holds no edge"),
        ("bad.txt", "1 2\n3\n", "line 2: expected two node names"),
        ("bad.txt", "a b\nb New York\n", "line 2: has 3 fields, but line 1 has 2"),
        ("bad.txt", "Ann Bob\nbob Cy\n", "'bob' and 'Bob' may or may not be one node"),
        ("bad.txt", "a \u00e9\ne\u0301 b\n", "may or may not be one node"),
        ("bad.txt", "1 2\n2.0 3\n", "'2.0' and '2' may or may not be one node"),
        ("bad.txt", "1 2 5\n2 1 6\n", "listed before with other values"),
        ("bad.txt", "0 1 1 0\n1 0 0 1\n", "Adjacency matrices"),
        ("bad.g6", "Bw\nBw\n", "holds 2 graphs"),
        ("bad.g6", "1 2\n", "not a graph6 character"),
        ("bad.graphml", "<graphml>", "not valid GraphML"),
        ("bad.graphml", "<html/>", "not valid GraphML"),
        ("bad.gml", "graph []", "only graph6, GraphML and edge lists"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(
    failure, graph6, tmp_path, name, content, cause
):
    if content is not None:
        (tmp_path / name).write_bytes(content.encode())
    message = failure("compare", graph6("good.g6", [HEXAGON]), name)
    assert message.startswith(f"pyg-expressive: {name}: ")
    assert cause in message


def test_the_plot_shows_names_as_text_and_a_colour_for_each_class(run, graph6, tmp_path):
    (tmp_path / "$a^$.txt").write_text("$x_$ <b>\n<b> $\\frac$\n")
    run("compare", "$a^$.txt", graph6("b.g6", [nx.cycle_graph(3)]), "--plot", "out.svg")
    elements = list(ElementTree.parse(tmp_path / "out.svg").iter())
    assert {"$a^$.txt", "$x_$", "<b>", "$\\frac$"} <= {element.text for element in elements}
    styles = [element.get("style", "") for element in elements]
    fills = [style for style in styles if style.startswith("fill: #") and "stroke" in style]
    assert sorted(map(fills.count, set(fills))) == [1, 2, 3]


def test_a_plot_that_cannot_be_made_is_refused_before_the_work(failure, graph6):
    pair, large = graph6("a.g6", [HEXAGON] * 2), graph6("b.g6", [nx.path_graph(500)] * 2)
    assert "must end in .png" in failure("compare", pair, "--plot", "a.g6")
    assert "no folder" in failure("compare", pair, "--plot", "missing/out.png")
    assert "up to 499 nodes" in failure("compare", large, "--plot", "out.png")


def test_help_does_not_wait_for_torch():
    command = [sys.executable, "-X", "importtime", "-m", "pyg_expressive.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "compare" in done.stdout
    assert "torch" not in done.stderr


def test_an_mpnn_matches_2_wl_on_simple_undirected_graphs(run, graph6):
    pair = graph6("pair.g6", [HEXAGON, nx.path_graph(6)])
    assert run("compare", pair, "--tests", "2-WL", "--json")["families"][0] == "MPNN"
    assert run("audit", pair, "--tests", "2-WL", "--json")["tests"][0]["family"] == "MPNN"


def test_a_large_graph6_file_under_another_suffix_gets_one_line(failure, tmp_path):
    (tmp_path / "large.txt").write_text("~" * 200_000)
    assert "large.txt: line 1" in failure("compare", "large.txt")
