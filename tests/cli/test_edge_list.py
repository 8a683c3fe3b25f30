import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyg_expressive._cli.edge_list import read_edge_list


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


# A triangle with a tail, as each program writes it by default. {a} to {d} are the nodes.
EDGES = ["ab", "bc", "ac", "cd"]
SAVED = {
    "R write.csv": ('"","V1","V2"', '"{n}",{qu},{qv}'),
    "R write.csv twice": ('"","X","V1","V2"', '"{n}",{n},{qu},{qv}'),
    "R write.csv, no row names": ('"V1","V2"', "{qu},{qv}"),
    "R write.csv2": ('"";"from";"to";"weight"', '"{n}";{qu};{qv};0,{n}'),
    "R write.table": ('"V1" "V2"', '"{n}" {qu} {qv}'),
    "R write.table of igraph": ('"from"\t"to"\t"weight"', '"{n}"\t{qu}\t{qv}\t{n}'),
    "R write.table with commas": ('"from","to"', '"{n}",{qu},{qv}'),
    "pandas": (",source,target", "{i},{u},{v}"),
    "pandas without names": (",0,1", "{i},{u},{v}"),
    "pandas with other names": (",person,friend,since", "{i},{u},{v},199{i}"),
    "pandas with tabs": ("\tleft\tright", "{i}\t{u}\t{v}"),
    "pandas twice": (",Unnamed: 0,u,v", "{i},{i},{u},{v}"),
    "pandas to_string": ("  source target  weight", "{i}   {u}   {v}   0.5"),
    "ids": ("edge_id,source_id,target_id", "{n},{u},{v}"),
    "short ids": ("eid,u,v", "{n},{u},{v}"),
    "ids and a pair": ("id,gene_a,gene_b,score", "{n},{u},{v},0.{n}"),
    "ids and names": ("from_name,from_id,to_name,to_id", "x,{u},y,{v}"),
    "a source of facts": ("node1,node2,source", "{u},{v},web"),
    "dates": ("person,friend,start,end", "{u},{v},199{i},200{i}"),
    "triples": ("head\trelation\ttail", "{u}\tknows\t{v}"),
    "STRING": ("protein1 protein2 combined_score", "{u} {v} 90{i}"),
    "Neo4j": (":START_ID,role,:END_ID", "{u},x,{v}"),
    "Excel": ("sep=;\nSource;Target", "{u};{v}"),
    "Excel from column B": (",,\n,From,To", ",{u},{v}"),
    "Excel from column B, no header": (",,", ",{u},{v}"),
    "Excel with a title": ("Export of May,,\n,V1,V2", "{n},{u},{v}"),
    "Gephi": ("Source,Target,Type,Id,Label,timeset,Weight", "{u},{v},Undirected,{i},,,1.0"),
    "networkx": ("", "{u} {v} {{}}"),
    "networkx and numpy": ("", "{u},{v},{{'weight': np.float64(0.5), 'color': 'a #f00'}}"),
    "numpy": ("# id src dst", "{i} {u} {v}"),
    "igraph ncol": ("", "{u} {v} 0.{n}"),
    "SNAP": ("# Undirected graph: a.txt\n# Nodes: 4 Edges: 4\n# FromNodeId\tToNodeId", "{u}\t{v}"),
    "SNAP csv": ("node_1,node_2", "{u},{v}"),
    "KONECT": ("% sym positive\n% 4 4 4", "{u} {v} 1 100{i}"),
    "a commented header": ("#source,target", "{u},{v}"),
    "a decimal comma": ("", "{u} {v} 0,5"),
    "thousands": ("", "{u} {v} 1,200.5"),
    "kinds": ("", "{u},{v},friend"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "edges").write_bytes(content.encode())
        return read_edge_list(tmp_path / "edges", **options)

    return read


def edges(graph):
    return {frozenset(edge) for edge in graph.edges}


@pytest.mark.parametrize("nodes", [["1", "2", "3", "4"], ["Ann", "Bob", "Cy", "Di"]])
@pytest.mark.parametrize("program", SAVED)
def test_what_programs_write_is_read_right_and_without_doubt(read, program, nodes):
    header, row = SAVED[program]
    pairs = [[nodes["abcd".index(end)] for end in edge] for edge in EDGES]
    quote = "{}" if nodes[0].isdigit() else '"{}"'
    lines = [
        row.format(i=i, n=i + 1, u=u, v=v, qu=quote.format(u), qv=quote.format(v))
        for i, (u, v) in enumerate(pairs)
    ]
    graph = read("\n".join([header, *lines]), directed=program not in ("Gephi", "SNAP", "KONECT"))
    assert set(graph.edges) == set(map(tuple, pairs))
    assert graph.graph["notes"] == []


@pytest.mark.parametrize(
    ("content", "pairs"),
    [
        ('"Room #1",hall\n"Room #2",hall\n', [("Room #1", "hall"), ("Room #2", "hall")]),
        ('"Room #1" hall # first\nhall "Room #2"\n', [("Room #1", "hall"), ("Room #2", "hall")]),
        ("hall,Room #1\nhall,Room #2 # new\n", [("Room #1", "hall"), ("Room #2", "hall")]),
        ('"#python",java\njava,#c\n', [("#python", "java"), ("java", "#c")]),
        ('"a;b",c\nc,"{d}"\n', [("a;b", "c"), ("c", "{d}")]),
        ("Lee, A;Roe, B\nRoe, B;Doe, C\n", [("Lee, A", "Roe, B"), ("Roe, B", "Doe, C")]),
        ("node1 node2\nnode2 node3\n", [("node1", "node2"), ("node2", "node3")]),
        ("v1 v2\nv3 v4\n", [("v1", "v2"), ("v3", "v4")]),
        ("from,to\n1,2\nfrom,to\n2,3\n", ["12", "23"]),
        ("1,2\n#2,4\n2,3\n", ["12", "23"]),
        ("0 1 2\n1 2 3\n2 3 1\n", ["01", "12", "23"]),
        ("1 6 1.0\n2 7 3.0\n3 6 3.0\n4 8 2.0\n", ["16", "27", "36", "48"]),
        ("left,right,km\n0,1,2\n1,2,3\n", ["01", "12"]),
        ("TP53,MDM2\nKRAS,MYC\n", [("TP53", "MDM2"), ("KRAS", "MYC")]),
        ("1,2,5\n2,3,7\n", ["12", "23"]),
        ("a b friend\na c friend\n", ["ab", "ac"]),
        ("source target\n1 2 0.5\n2 3 0.5\n", ["12", "23"]),
        ("a 12e45678901234567890123456789012\n", [("a", "12e45678901234567890123456789012")]),
        ("% bip unweighted\n1 1\n2 1\n", [("left 1", "right 1"), ("left 2", "right 1")]),
    ],
)
def test_names_that_look_like_something_else_are_kept(read, content, pairs):
    assert edges(read(content)) == set(map(frozenset, pairs))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("java,c\n#python,java\n", "line 2: '#python,java' may be a comment or an edge"),
        ("#python,java\njava,c\n", "line 1: '#python,java' may be a comment or an edge"),
        ("a b\n#python #java\n", "may be a comment or an edge"),
        ("a,b #first\nb,c\n", "may be a comment or part of a name"),
        ("A pp B\n", "columns 1,2 or 1,3"),
        ("A pp B\nB pd C\n", "columns 1,2 or 1,3"),
        ("1\tpp\t2\n2\tpp\t3\n", "columns 1,2 or 1,3"),
        ("A -> B\nC -> D\n", "columns 1,2 or 1,3"),
        ("0 -- 1\n2 -- 3\n", "columns 1,2 or 1,3"),
        ("A -> B, 5\nB -> C, 6\n", "remove the arrows"),
        ("(0, 1)\n(1, 2)\n", "remove the brackets"),
        ("[0 1]\n[1 2]\n", "remove the brackets"),
        ("[[0, 1],\n [1, 2]]\n", "remove the brackets"),
        ("0: 1\n1: 2\n", "one kind of delimiter"),
        ("0 1,5\n1 2,6\n", "one kind of delimiter"),
        ("a,b,red;bold\nb,c,red;thin\n", "one kind of delimiter"),
        ("source,target,weight\n1,2,0,5\n2,3,1,5\n", "quotes around a number with a comma"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 1\n", "Matrix Market"),
        ("*Vertices 2\n1 a\n2 b\n", "Pajek"),
        ("4 3\n1 2\n2 3\n3 4\n", "the numbers of nodes and edges"),
        ("4 4 3\n1 2 1\n2 3 1\n3 4 1\n", "the numbers of nodes and edges"),
        ("0,a,b\n1,b,c\n", "columns 1,2 or 2,3"),
        ("0,a,b\n1,a,c\n", "columns 1,2 or 2,3"),
        ("0,0,1\n1,0,2\n2,0,3\n", "columns 1,2 or 2,3"),
        ("0,5,6\n1,6,7\n2,7,5\n", "columns 1,2 or 2,3"),
        ('"1" 5 6\n"2" 7 8\n', "columns 1,2 or 2,3"),
        ("e 1 2\ne 2 3\n", "columns 1,2 or 2,3"),
        ("e 1 2\ne 3 4\n", "columns 1,2 or 2,3"),
        ("e1,a,b\ne2,c,b\n", "columns 1,2 or 2,3"),
        ("A 0.5 B\nB 0.7 C\n", "columns 1,2 or 1,3"),
        ("1 0.5 2\n2 0.7 3\n", "columns 1,2 or 1,3"),
        ("0.5,1,2\n0.2,2,3\n", "columns 1,2 or 2,3"),
        ("0 Ann Hal\n1 Bob Hal\n", "columns 1,2 or 2,3"),
        ("1,70,80\n2,70,81\n3,71,80\n4,71,81\n", "columns 1,2 or 2,3"),
        ("9 3\n0 1\n1 2\n2 3\n", "the numbers of nodes and edges"),
        ("0 1,\n1 2,\n2 0\n", "one kind of delimiter"),
        ("0: 1,2\n1: 0,2\n2: 0,1\n", "one kind of delimiter"),
        ("<0,1>\n<1,2>\n", "remove the brackets"),
        ("nodedef>name,label\na,x\nedgedef>node1,node2\na,a\n", "GDF"),
        ("0,1\na,b\nb,c\n", "may be an edge or a header"),
        ("Person,Friend\nAnn,Bob\nBob,Cy\n", "may be an edge or a header"),
        ("boss,staff\nAnn,Bob\nBob,Cy\n", "may be an edge or a header"),
        ("u,v\nTP53,PTEN\nPTEN,myc\n", "may be an edge or a header"),
        ("time,who,whom\n5,1,2\n5,2,3\n", "does not say which of 'time', 'who', 'whom'"),
        ("SUID,interaction,name\n71,pp,A (pp) B\n72,pp,B (pp) C\n", "does not say which"),
        ("0 1 1\n1 0 1\n1 1 0\n", "looks like a matrix"),
        (";A;B;C\nA;0;2;0\nB;0;0;1\nC;0;0;0\n", "looks like a matrix"),
        ("0 1 2\n1 2 0\n", "looks like an edge_index"),
        ("from,to\n1,2\n3,NA\n", "'NA' may stand for a missing end"),
        ("from,to\na,b\nb,c\nTotal,2\n", "'Total' may stand for"),
        ("from\tto\tw\na\tb\t1\n\tc\t1\n", "line 3: expected two node names"),
        ("from,to\n-,-\n1,2\n", "line 2: expected two node names"),
        ("|from|to|\n|---|---|\n|a|b|\n", "line 2: expected two node names"),
        ('from,to\n"a\nb",c\n', "line 2: a quote is not closed"),
        ('1200,1\n"1,200",2\n', "may or may not be one node"),
        ("a\0 \0b\0", "not UTF-8"),
    ],
)
def test_a_file_with_two_readings_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(ValueError, match="edges: ") as error:
        read(content)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a,b\nc,d\nd,e\n", "line 1 was read as an edge"),
        ("0,1\n1,2\n", "pandas' names for the columns"),
        ("0 1 2\n1 2 3\n2 3 1\n", "pass --columns 2,3"),
        ("a b\nb c\n#python b\n", "line 3 was read as a comment"),
        ("a b\na b\n", "1 line(s) repeat an edge"),
        ("EU,NA\nEU,SA\n", "'NA' may stand for a missing end"),
        ("% asym unweighted\n1 2\n", "pass --directed"),
        ("# Directed graph (each pair once)\n1\t2\n", "pass --directed"),
        ("Source,Target,Type\n1,2,Directed\n", "pass --directed"),
        ("# Nodes: 5 Edges: 1\n1\t2\n", "it has 5 nodes"),
    ],
)
def test_a_reading_that_is_only_likely_gets_a_note(read, content, note):
    (found,) = read(content).graph["notes"]
    assert note in found


@pytest.mark.parametrize(
    ("content", "options", "arcs"),
    [
        ("A pp B\nB pd C\n", {"columns": ["1", "3"]}, ["AB", "BC"]),
        ("A <- B\nB <- C\n", {"columns": ["3", "1"]}, ["BA", "CB"]),
        ("0,5,6\n1,6,7\n", {"columns": ["2", "3"]}, ["56", "67"]),
        ("title\ntime,who,whom\n5,1,2\n", {"columns": ["WHOM", "who"]}, ["21"]),
        ("time,who,whom\n5,1,2\n", {"columns": ["2", "3"]}, ["12"]),
        ("0,1\n0,1\n1,2\n", {"header": True}, ["01", "12"]),
        ("4 3\n1 2\n2 3\n3 4\n", {"header": True}, ["12", "23", "34"]),
        ("a b\n1 2\n", {"header": False}, ["ab", "12"]),
    ],
)
def test_options_settle_a_doubt(read, content, options, arcs):
    assert set(read(content, directed=True, **options).edges) == set(map(tuple, arcs))


@pytest.mark.parametrize("columns", [["a"], ["a", "1"], ["0", "1"], ["1", "3"], ["a", "c"]])
def test_bad_columns_are_refused(read, columns):
    with pytest.raises(ValueError, match="--columns"):
        read("a,b\n1,2\n", columns=columns)


@pytest.mark.parametrize(
    ("fields", "weights"),
    [
        (["0,5", "2"], [0.5, 2]),
        (["1,200.5", "1,200"], [1200.5, 1200]),
        (["1.200,5", "1.200", "1,200"], [1200.5, 1200, 1.2]),
        (["1.200", "2"], [1.2, 2]),
        (["1,200", "2"], ["1,200", 2]),
        (["9007199254740993", "1e3"], [9007199254740993, 1000]),
    ],
)
def test_a_weight_is_a_number_unless_its_comma_is_ambiguous(read, fields, weights):
    graph = read("".join(f"hub\tn{i}\t{field}\n" for i, field in enumerate(fields)))
    assert [weight for _, _, weight in graph.edges(data="weight")] == weights


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=2, max_size=12, unique=True),
    st.sampled_from(["{}", "n{}", "Room #{}", "#tag{}", "a, b; {}", 'say "{}"']),
    st.sampled_from(",;\t "),
    st.booleans(),
)
def test_a_quoted_table_reads_back(tmp_path_factory, arcs, name, delimiter, numbered):
    arcs = [(name.format(u), name.format(v)) for u, v in arcs]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", newline="") as file:
        rows = [("", "V1", "V2"), *((i, *arc) for i, arc in enumerate(arcs))]
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows(row[not numbered :] for row in rows)
    assert set(read_edge_list(path, directed=True).edges) == set(arcs)
