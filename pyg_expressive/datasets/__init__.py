"""Graphs that are hard to tell apart, and public benchmarks of expressive power."""

from pyg_expressive.datasets._brec import BREC
from pyg_expressive.datasets._constructions import cfi_pair, rook_graph, shrikhande_graph
from pyg_expressive.datasets._csl import CSL
from pyg_expressive.datasets._cycle_counting import CycleCounting
from pyg_expressive.datasets._cycles import CycleCounts, count_cycles
from pyg_expressive.datasets._exp import EXP
from pyg_expressive.datasets._graph6 import Graph6Dataset
from pyg_expressive.datasets._graph8c import Graph8c
from pyg_expressive.datasets._strongly_regular import StronglyRegular

__all__ = [
    "BREC",
    "CSL",
    "EXP",
    "CycleCounting",
    "CycleCounts",
    "Graph6Dataset",
    "Graph8c",
    "StronglyRegular",
    "cfi_pair",
    "count_cycles",
    "rook_graph",
    "shrikhande_graph",
]
