"""The names of the tests."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class WLTest:
    """One Weisfeiler-Leman test, as :func:`parse_test` returns it.

    Attributes:
        k: The length of the tuples that the test colours.
        folklore: Whether it is the folklore variant, which separates what (k+1)-WL does.
    """

    k: int
    folklore: bool

    @property
    def name(self) -> str:
        """The canonical name, such as ``"2-FWL"``."""
        return f"{self.k}-{'FWL' if self.folklore else 'WL'}"

    def __str__(self) -> str:
        return self.name


def parse_test(name: str | WLTest) -> WLTest:
    """Reads the name of a test.

    The literature numbers the tests in two ways, so a bare number is refused.

    Args:
        name: ``"1-WL"``, or ``"k-WL"`` or ``"k-FWL"`` with :math:`k \\geq 2`, in any letter case.

    Example:
        >>> test = parse_test("2-fwl")
        >>> test.k, test.folklore, test.name
        (2, True, '2-FWL')
    """
    if isinstance(name, WLTest):
        name = name.name
    if not isinstance(name, str):
        raise TypeError(
            f"'test' must be a name such as '1-WL', '3-WL' or '2-FWL', got {name!r}: "
            f"the literature numbers the tests in two ways, so a number alone is ambiguous"
        )
    match = re.fullmatch(r"([0-9]{1,4})-(F?)WL", name.strip().upper())
    if match is None:
        raise ValueError(f"'test' must be a name such as '1-WL', '3-WL' or '2-FWL', got {name!r}")
    test = WLTest(k=int(match[1]), folklore=bool(match[2]))
    if test.k == 0:
        raise ValueError(f"'test' must have k of at least 1, got {name!r}")
    if test.k == 1 and test.folklore:
        raise ValueError(
            f"'test' is {name!r}, but the folklore tests start at '2-FWL'; "
            f"colour refinement is called '1-WL'"
        )
    return test
