import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from thermolib.companion.claims import verdict


@given(st.integers(0, 999), st.integers(2, 8), st.floats(-2, 2))
def test_the_verdict_is_that_of_two_one_sided_t_tests(seed, count, margin):
    values = np.random.default_rng(seed).normal(size=count)
    above, below = (stats.ttest_1samp(values, margin, alternative=side).pvalue < 0.05 for side in ("greater", "less"))
    assert verdict(pd.Series(values), margin) == ("agrees" if above else "differs" if below else "inconclusive")


@pytest.mark.parametrize("values", [[], [5.0], [np.nan, 5.0], [np.nan, np.nan]])
def test_too_little_evidence_settles_nothing(values):
    assert verdict(pd.Series(values, dtype=float)) == "inconclusive"


def test_our_own_limits_can_excuse_a_claim_but_not_confirm_it():
    assert [verdict(mean, standard_error=1) for mean in (-1.7, 1.6, 1.7)] == ["differs", "inconclusive", "agrees"]
    assert [verdict(mean, standard_error=1, confounded=True) for mean in (-9, 9)] == ["inconclusive", "agrees"]
