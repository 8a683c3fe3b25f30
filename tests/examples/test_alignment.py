import argparse

import pytest
import torch

from tests.examples.conftest import figures


@pytest.mark.usefixtures("run")
def test_a_copy_is_shuffled_has_the_stated_noise_and_belongs_to_one_split():
    from alignment import draw_pair

    options = argparse.Namespace(nodes=50, degree=10, seed=0)
    lost = gained = 0
    for number in range(10):
        first, second, truth = draw_pair(options, "train", number, 0.2)
        assert first.sum(1).tolist() == [10] * 50
        assert torch.equal(second, second.t())
        assert (truth == torch.arange(50)).sum() < 10
        second = second[truth][:, truth]
        lost, gained = lost + (first & ~second).sum(), gained + (second & ~first).sum()
    assert [lost / 5000, gained / 5000] == pytest.approx([0.2, 0.2], abs=0.03)
    assert torch.equal(draw_pair(options, "train", 9, 0.2)[0], first)
    for split in ("validation", "test"):
        assert not torch.equal(draw_pair(options, split, 9, 0.2)[0], first)


def test_the_folklore_model_matches_nodes_where_message_passing_guesses(run):
    small = ["--nodes", 12, "--degree", 4, "--noise", 0, "--hidden", 8, "--layers", 2]
    small += ["--epochs", 1, "--held-out", 5, "--lr", 0.02]
    out = run("alignment.py", *small, "--steps", 30)
    assert figures(out)["accuracy at noise 0.0"] > 0.7
    assert figures(out, "test") == {}
    out = run("alignment.py", *small, "--steps", 2, "--model", "mpnn")
    assert figures(out)["accuracy at noise 0.0"] < 0.3
