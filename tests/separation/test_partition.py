import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pyg_expressive.separation import Partition

two_labellings = st.lists(st.tuples(st.integers(-2, 1), st.integers(0, 2)), max_size=6).map(
    lambda rows: ([a for a, _ in rows], [b for _, b in rows])
)


def separated(labels):
    pairs = itertools.combinations(range(len(labels)), 2)
    return {(i, j) for i, j in pairs if labels[i] != labels[j]}


@settings(max_examples=100)
@given(two_labellings)
def test_comparisons_agree_with_the_sets_of_separated_pairs(labellings):
    first, second = map(Partition, labellings)
    ours, theirs = map(separated, labellings)
    assert (first == second) == (ours == theirs)
    assert first.refines(second) == (ours >= theirs)
    assert first.witness(second) in (ours - theirs or {None})
    assert separated((first & second).classes.tolist()) == ours | theirs
    assert first.num_pairs_together + len(ours) == len(first) * (len(first) - 1) // 2


def test_classes_are_numbered_by_first_appearance():
    result = Partition(torch.tensor([9, -4, 9, 2**62, -4]))
    assert result.classes.tolist() == [0, 1, 0, 2, 1]
    assert result.members() == [[0, 2], [1, 4], [3]]
    assert repr(result) == "Partition(num_items=5, num_classes=3)"


def test_bad_input_names_its_cause():
    with pytest.raises(TypeError, match="must hold integers"):
        Partition([0.5])
    with pytest.raises(ValueError, match="shape"):
        Partition(torch.zeros(2, 2, dtype=torch.long))
    with pytest.raises(ValueError, match="same graphs, at the same level"):
        Partition([0]).refines(Partition([0, 1]))
