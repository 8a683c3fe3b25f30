import re


def test_the_csl_demo_reaches_what_theory_predicts(run):
    out = run("csl.py", "--steps", 70)
    assert re.search(r"1-WL +10% +10%\n2-LGNN +2-WL +10% +10%\n2-FGNN +2-FWL +100% +100%", out)
    assert "not generalisation" in out


def test_a_lifted_block_finds_triangles_where_gin_cannot(run):
    gin, lifted = map(int, re.findall(r"(\d+)%", run("own_model.py")))
    assert gin < 90 < 95 < lifted
