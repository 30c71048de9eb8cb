import numpy as np
import pytest
from scipy import stats

from webtext.probe.gaps import gap, gap_table


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_the_interval_is_welch_s(seeds):
    baseline, other = np.random.default_rng(seeds).normal([[2.3], [2.2]], [[0.01], [0.03]], (2, seeds))
    low, high = stats.ttest_ind(other, baseline, equal_var=False).confidence_interval() / baseline.mean()
    found = gap(baseline, other)
    assert (found.change - found.margin, found.change + found.margin) == pytest.approx((low, high))


def test_the_table_says_which_gaps_are_beyond_chance():
    first = np.array([[2.00, 3.00], [2.01, 3.01], [2.02, 3.02]])
    lines = list(gap_table(["a", "b"], ["x", "y"], np.array([first, first + np.array([-0.2, 0.005])])))
    verdicts = [line.rpartition("  ")[2] for line in lines if line.startswith("  b")]
    assert verdicts == ["better, beyond chance", "within chance", "better, beyond chance"]
