"""The example of the approximation theorem and the separation benchmark."""

import runpy
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def approximation():
    return runpy.run_path(str(REPOSITORY / "examples" / "approximation.py"))


def test_the_example_never_beats_the_floor_and_saves_its_plot(approximation, tmp_path):
    fits = approximation["main"](["--steps", "5", "--plot", str(tmp_path / "fits.png")])
    assert len(fits) == 12
    for fit in fits:
        assert fit.floor - 1e-9 <= fit.errors[-1] < fit.errors[0]
        assert (fit.floor < 1e-20) == fit.constant_on_classes
    assert (tmp_path / "fits.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("constant_on_classes", [True, False])
@pytest.mark.parametrize(("family", "level"), [("MPNN", "graph"), ("2-FGNN", "graph")])
def test_training_reaches_the_floor(approximation, family, level, constant_on_classes):
    graphs = approximation["hard_graphs"]()
    fit = approximation["fit"](family, level, constant_on_classes, graphs, steps=400)
    assert fit.errors[-1] == pytest.approx(fit.floor, abs=2e-3)


def test_the_benchmark_reports_each_separator(capsys):
    main = runpy.run_path(str(REPOSITORY / "benchmarks" / "separation.py"))["main"]
    main(["small", "cfi", "--separators", "mpnn", "2-FWL"])
    out = capsys.readouterr().out
    assert "MPNN: 657 node classes, equal to those of 2-WL" in out
    assert "2-FWL: separates K2, K3\n" in out
