"""Reads an edge list as people, spreadsheets, R, pandas and graph libraries write it.

``table`` cuts the text into fields, ``header`` and ``ends`` find what the columns are, ``values``
reads the attributes, and ``graph`` joins them. Where a file has two plausible readings, it is
refused; where the other reading is only possible, a note says so.
"""

from pyg_expressive._cli.edge_list.graph import read_edge_list

__all__ = ["read_edge_list"]
