from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from thermolib import start
from thermolib.companion.claims import interval, read_claims, verdict, verdict_on_equality


def saved(run):
    run.finish()
    return pd.read_csv(run.out / "figures/claims.csv")


@given(st.integers(0, 999), st.integers(2, 8), st.floats(-1, 3), st.floats(0.1, 3))
def test_the_verdicts_are_those_of_one_sided_t_tests(seed, count, effect, half):
    values = np.random.default_rng(seed).normal(effect, size=count)

    def clearly(side, level):
        return stats.ttest_1samp(values, level, alternative=side).pvalue < 0.05

    if clearly("greater", 0):
        assert verdict(interval(values), half) == ("reproduced" if values.mean() >= half else "smaller")
    else:
        assert verdict(interval(values), half) == ("not reproduced" if clearly("less", half) else "undecided")
    within, outside = (
        clearly("less", half) and clearly("greater", -half),
        clearly("greater", half) or clearly("less", -half),
    )
    expected = "reproduced" if within else "not reproduced" if outside else "undecided"
    assert verdict_on_equality(interval(values), half) == expected


@pytest.mark.parametrize("values", [[], [5.0], [np.nan, 5.0], [-5.0]])
def test_too_little_evidence_settles_nothing(values):
    assert verdict(interval(values), 1) == verdict_on_equality(interval(values), 9) == "undecided"


def test_a_row_holds_its_evidence(tmp_path):
    run = start("mine", out=tmp_path)
    run.claim("A Table 2", "It leads", [3, 4, 5], "dB", "panels", 13.5)
    run.claim("A §4.5", "It is faster", [1, 10, 100], "×", "one core", 30)
    lead, speed = saved(run).set_index("claim").loc[["It leads", "It is faster"]].itertuples()
    assert (lead.reported, lead.ours, lead.verdict) == ("13.5 dB", "4.0 dB (2.3 to 5.7)", "smaller")
    assert (lead.estimate, lead.low, lead.high, lead.half_claim, lead.n) == (4, 2.31, 5.69, 6.75, 3)
    assert (speed.estimate, speed.half_claim, speed.verdict) == (9, 14.5, "undecided") and speed.low < 0


def test_a_reader_s_verdict_is_marked_as_theirs(tmp_path):
    row = read_claims().query("verdict == 'not testable'").iloc[0]
    run = start(row.notebook, out=tmp_path)
    for ours in (row.ours, "0 mK"):
        run.not_testable(f"{row.paper} {row['item']}", row.claim, row.reported, ours, row.scope)
    assert saved(run).origin.tolist() == ["thermolib", "your run"]
    assert run.your_claims().ours.tolist() == ["0 mK"]


@pytest.mark.parametrize("release", ["0.2", "0.4"])
def test_the_rows_of_an_earlier_release_stay_as_they_were(tmp_path, release):
    old, run = Path(__file__).parent / f"claims-{release}.csv", start("mine", out=tmp_path)
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/claims.csv").write_bytes(old.read_bytes())
    run.illustration("B Fig. 99", "Something new")
    before, after = pd.read_csv(old), saved(run)
    assert len(before.merge(after, on=list(before))) == len(before) == len(after) - 1
    assert "Something new" in run.your_claims().claim.tolist()
