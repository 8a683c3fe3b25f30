"""The one table of the families: their names, the tests that bound them, and their probes."""

import re
from typing import NamedTuple

from pyg_expressive.nn import FGNN, LGNN, MPNN
from pyg_expressive.wl import WLTest, parse_test


class Kind(NamedTuple):
    """What the families of one model class share, whatever their order."""

    model: type[MPNN | LGNN | FGNN]
    test: str  # The kind of test that bounds it.
    # The rest sets up a probe. Its weights are uniform within ± gain / √fan_in. Too small, and a
    # difference fades from layer to layer until rounding hides it; too large, and the rounding
    # errors grow instead.
    num_layers: int
    aggr: str
    gain: float
    equivariant_gain: float = 0.0


KINDS = {
    "MPNN": Kind(MPNN, "WL", num_layers=10, aggr="sum", gain=2.0),
    "LGNN": Kind(LGNN, "WL", num_layers=6, aggr="mean", gain=3.0, equivariant_gain=20.0),
    "FGNN": Kind(FGNN, "FWL", num_layers=6, aggr="sqrt", gain=3.0),
}


class Family(NamedTuple):
    """A model class at one order."""

    name: str  # A key of `KINDS`.
    k: int

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def test(self) -> WLTest:
        """The test that bounds it. An MPNN sees the whole graph, as 2-WL does."""
        return parse_test(f"{max(self.k, 2)}-{self.kind.test}")

    @property
    def knows_pairs(self) -> bool:
        """Whether a pair's colour holds more than its nodes' and its arcs', such as a distance."""
        return strength(self.test) > 2

    def __str__(self) -> str:
        return self.name if self.k == 1 else f"{self.k}-{self.name}"


def parse_family(name: str) -> Family:
    if not isinstance(name, str):
        raise TypeError(f"'family' must be a name such as 'MPNN' or '2-FGNN', got {name!r}")
    match = re.fullmatch(r"MPNN|([0-9]{1,4})-([LF]GNN)", name.strip().upper())
    if match is None or (match[1] and int(match[1]) < 2):
        raise ValueError(f"'family' must be 'MPNN', 'k-LGNN' or 'k-FGNN' with k ≥ 2, got {name!r}")
    return Family(match[2], int(match[1])) if match[1] else Family("MPNN", 1)


def parse_separator(name: str | WLTest) -> WLTest | Family:
    if isinstance(name, WLTest) or "WL" in name.upper():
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
    return parse_family(family).test.name


def strength(test: WLTest) -> int:
    """The k of the weakest k-WL that separates all the graphs that a test does."""
    return test.k + test.folklore


def families(test: WLTest, simple: bool) -> list[str]:
    """The lowest order of each family that separates all that the test does, cheapest first.

    On ``simple`` undirected graphs 2-WL separates no more than 1-WL.
    """
    k = strength(test)
    able = [Family("LGNN", max(k, 2)), Family("FGNN", max(k - 1, 2))]
    if k <= (2 if simple else 1):
        able.append(Family("MPNN", 1))
    return [str(family) for family in sorted(able, key=lambda family: family.k)]
