"""What each release stored still opens, and programs written against it still run.

If a test here fails, the code needs a migration. The files of a release never change.
"""

import gzip
import json
import pickle
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Batch

from tests.nn.helpers import call
from tests.releases import pin


@pytest.fixture(scope="module", params=["0.1.0"])
def release(request):
    folder = Path(__file__).parent / request.param
    stored = pickle.loads(gzip.decompress((folder / "objects.pickle.gz").read_bytes()))
    stored["graphs"] = Batch.from_data_list(stored["graphs"])
    return stored | json.loads((folder / "interface.json").read_bytes())


@pytest.mark.parametrize("name", pin.MODELS)
def test_a_pickled_model_gives_its_output_and_can_be_trained_and_saved_again(release, name):
    saved, expected = release["pickles"][name]
    model = pickle.loads(saved).double()  # torch pickles a lazy weight without its dtype.
    torch.manual_seed(0)
    out = call(model, release["graphs"])
    torch.testing.assert_close(out, expected, rtol=1e-9, atol=1e-9)
    out.sum().backward()
    assert next(model.parameters()).grad.any()
    torch.testing.assert_close(call(pickle.loads(pickle.dumps(model)), release["graphs"]), out)
    model.reset_parameters()
    assert not torch.allclose(call(model, release["graphs"]), out)


@pytest.mark.parametrize("name", pin.MODELS)
def test_a_seed_gives_the_released_modules_and_first_weights(release, name):
    tree, sums = pin.first_weights(name, release["graphs"])
    assert tree == release["first_weights"][name][0]
    assert sums == pytest.approx(release["first_weights"][name][1], rel=1e-4, abs=1e-4)


def test_a_pickled_layout_still_describes_its_state(release):
    saved, expected = release["pickles"]["layout"]
    h, layout, graphs, pairs = pickle.loads(saved)
    found = graphs(h, layout), pairs(h, layout, release["graphs"].edge_index), layout.tuples(2)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("test", ["1-WL", "2-FWL"])
def test_a_pickled_transform_and_vocabulary_give_their_colours(release, test):
    saved, expected = release["pickles"][test]
    colors, vocabulary = pickle.loads(saved)
    out = vocabulary(colors(release["graphs"]))
    assert (repr(colors), repr(vocabulary), out.wl_hash.tolist(), out.tokens.tolist()) == expected


def accepts_the_same_calls(old, new):
    def positional(parameters):
        return [p.partition("=")[0] for p in parameters if p.startswith("POSITIONAL")]

    kept = all(any(now == p or now.startswith(f"{p}=") for now in new) for p in old)
    optional = all("=" in p or p.startswith("VAR") or p in old for p in new)
    return kept and optional and positional(new)[: len(positional(old))] == positional(old)


def test_a_changed_signature_would_be_noticed():
    a, b = "POSITIONAL_OR_KEYWORD a", "POSITIONAL_OR_KEYWORD b=1"
    assert accepts_the_same_calls([a], [f"{a}=0", b])
    for new in ([a], [b, a], [a, b[:-1] + "2"], [a, b[:-2]], [a, b, "KEYWORD_ONLY c"]):
        assert not accepts_the_same_calls([a, b], new)


def test_every_released_call_is_still_accepted(release):
    now, released = pin.signatures(), dict(release["signatures"])
    # `audit` now names the options that it used to pass on to `refine`.
    released["separation.audit"] = released["separation.audit"][:-1] + released["wl.refine"][2:]
    # A corrected result: the constant ridge was not the benchmark's statistic.
    brec = released["separation.evaluate_brec"]
    released["separation.evaluate_brec"] = [p.replace("ridge=1e-07", "ridge=None") for p in brec]
    broken = {
        name: (old, now.get(name))
        for name, old in released.items()
        if name not in now or not accepts_the_same_calls(old, now[name])
    }
    assert broken == {}


@pytest.mark.parametrize("command", pin.COMMANDS)
def test_every_released_flag_is_still_there(release, command):
    assert set() < set(release["flags"][command]) <= set(pin.flags(command))
