"""The names of the families, and the tests that bound them."""

import re
from typing import NamedTuple

from pyg_expressive.wl import WLTest, parse_test


class Family(NamedTuple):
    kind: str  # "MPNN", "LGNN" or "FGNN".
    k: int

    def __str__(self) -> str:
        return self.kind if self.kind == "MPNN" else f"{self.k}-{self.kind}"


def parse_family(name: str) -> Family:
    if not isinstance(name, str):
        raise TypeError(f"'family' must be a name such as 'MPNN' or '2-FGNN', got {name!r}")
    match = re.fullmatch(r"MPNN|([0-9]{1,4})-([LF]GNN)", name.strip().upper())
    if match is None or (match[1] and int(match[1]) < 2):
        raise ValueError(f"'family' must be 'MPNN', 'k-LGNN' or 'k-FGNN' with k ≥ 2, got {name!r}")
    return Family(match[2], int(match[1])) if match[1] else Family("MPNN", 1)


def parse_separator(name: str | WLTest) -> WLTest | Family:
    if isinstance(name, WLTest) or name.strip().upper().endswith("WL"):
        return parse_test(name)
    try:
        return parse_family(name)
    except ValueError:
        raise ValueError(
            f"'separator' must name a test ('1-WL', 'k-WL', 'k-FWL') or a family "
            f"('MPNN', 'k-LGNN', 'k-FGNN'), with a number of at least 2 for k, got {name!r}"
        ) from None


def matching_test(family: str) -> str:
    """The test that separates the same simple undirected graphs, and nodes, as a family.

    Example:
        >>> [matching_test(family) for family in ("MPNN", "3-LGNN", "3-FGNN")]
        ['2-WL', '3-WL', '3-FWL']
    """
    kind, k = parse_family(family)
    return f"{k}-FWL" if kind == "FGNN" else f"{max(k, 2)}-WL"
