"""Graphs that are hard to tell apart, and public benchmarks of expressive power."""

from pyg_expressive.datasets._csl import CSL

__all__ = ["CSL"]
