import networkx as nx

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
