"""The Weisfeiler-Leman tests: 1-WL, k-WL and k-FWL for any k, sparse ones, and four between."""

from pyg_expressive.wl._names import WLTest, parse_test
from pyg_expressive.wl._refine import Coloring, distinguishes, refine

__all__ = ["Coloring", "WLTest", "distinguishes", "parse_test", "refine"]
