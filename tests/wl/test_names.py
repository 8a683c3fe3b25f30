import dataclasses

import pytest

from pyg_expressive.wl import WLTest, parse_test


@pytest.mark.parametrize(
    ("text", "k", "folklore", "name"),
    [("1-WL", 1, False, "1-WL"), ("3-wl", 3, False, "3-WL"), (" 12-Fwl", 12, True, "12-FWL")],
)
def test_names_are_read_in_any_case(text, k, folklore, name):
    test = parse_test(text)
    assert (test.k, test.folklore, test.name, str(test)) == (k, folklore, name, name)
    assert parse_test(test) == test


def test_descriptor_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        parse_test("2-WL").k = 3


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        (2, TypeError, "two ways"),
        (None, TypeError, "'test'"),
        ("2", ValueError, "such as"),
        ("k-WL", ValueError, "such as"),
        ("-1-WL", ValueError, "such as"),
        ("2-FGNN", ValueError, "such as"),
        ("0-WL", ValueError, "at least 1"),
        ("1-FWL", ValueError, "called '1-WL'"),
        (WLTest(0, False), ValueError, "at least 1"),
    ],
)
def test_bad_names_are_explained(name, error, message):
    with pytest.raises(error, match=message):
        parse_test(name)
