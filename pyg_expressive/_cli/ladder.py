"""The tests in order of strength, and what they cost."""

from collections.abc import Iterable

from pyg_expressive.separation._families import strength
from pyg_expressive.wl import WLTest, parse_test

DEFAULT_TESTS = ("1-WL", "2-FWL", "3-FWL")
# A test that was not asked for by name is left out if a round takes more steps than this.
MAX_STEPS = 3 * 10**10


def ascending(names: Iterable[str] | None) -> list[WLTest]:
    return sorted(dict.fromkeys(map(parse_test, names or DEFAULT_TESTS)), key=strength)


def is_slow(test: WLTest, sizes: Iterable[int]) -> bool:
    return test.k > 1 and sum(n ** strength(test) for n in sizes) > MAX_STEPS


def skip_note(test: WLTest) -> str:
    return f"{test} was left out, as it would take long on graphs this large; --tests runs it."
