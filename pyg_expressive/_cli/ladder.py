"""The tests in order of strength, and what they cost."""

from collections.abc import Iterable

from pyg_expressive.wl import WLTest, parse_test

DEFAULT_TESTS = ("1-WL", "2-FWL", "3-FWL")
# A test that was not asked for by name is left out if a round takes more steps than this.
MAX_STEPS = 3 * 10**10


def strength(test: WLTest) -> int:
    """The k of the k-WL that separates the same graphs."""
    return test.k + test.folklore


def ascending(names: Iterable[str] | None) -> list[WLTest]:
    return sorted(dict.fromkeys(map(parse_test, names or DEFAULT_TESTS)), key=strength)


def families(test: WLTest, simple: bool) -> list[str]:
    """The lowest order of each family that separates all that the test does, cheapest first.

    On ``simple`` undirected graphs 2-WL separates no more than 1-WL.
    """
    k = strength(test)
    if k <= 2:
        return ["MPNN", "2-LGNN", "2-FGNN"][0 if simple else k - 1 :]
    return [f"{k - 1}-FGNN", f"{k}-LGNN"]


def is_slow(test: WLTest, sizes: Iterable[int]) -> bool:
    return test.k > 1 and sum(n ** strength(test) for n in sizes) > MAX_STEPS


def skip_note(test: WLTest) -> str:
    return f"{test} was left out, as it would take long on graphs this large; --tests runs it."
