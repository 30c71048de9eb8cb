"""Tells whether builds differ by more than their seeds do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from webtext.terminal import printable

CONFIDENCE = 0.95


class Gap(NamedTuple):
    change: float  # as a share of the baseline's mean
    margin: float | None  # half the width of its confidence interval; None with one seed

    def __str__(self) -> str:
        if self.margin is None:
            return f"{self.change:+.2%}  (one seed can't tell chance)"
        verdict = "better" if self.change < 0 else "worse"
        verdict = f"{verdict}, beyond chance" if abs(self.change) > self.margin else "within chance"
        return f"{self.change:+.2%} ± {self.margin:.2%}  {verdict}"


def gap(baseline: np.ndarray, other: np.ndarray) -> Gap:
    """Welch's interval for the difference between the means of two equally long rows of runs."""
    change, seeds = float(other.mean() / baseline.mean() - 1), len(baseline)
    if seeds < 2:
        return Gap(change, None)
    variances = np.array([baseline.var(ddof=1), other.var(ddof=1)]) / seeds
    if not variances.any():
        return Gap(change, 0.0)
    freedom = (seeds - 1) * variances.sum() ** 2 / (variances**2).sum()
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * np.sqrt(variances.sum())
    return Gap(change, float(margin / baseline.mean()))


def gap_table(builds: Sequence[str], texts: Sequence[str], runs: np.ndarray) -> Iterator[str]:
    """`runs` holds bits per byte by build, seed and text. The first build is the baseline."""
    if len(texts) > 1:
        texts, runs = [*texts, "mean of the texts"], np.dstack([runs, runs.mean(axis=2)])
    names = [printable(build) for build in builds]
    width = max(map(len, names))
    yield f"{'':{width + 2}}  bits per byte  spread  against {names[0]}, with a {CONFIDENCE:.0%} interval"
    for text, by_build in zip(texts, np.moveaxis(runs, 2, 0), strict=True):
        yield printable(text)
        for place, (name, values) in enumerate(zip(names, by_build, strict=True)):
            spread = f"{values.std(ddof=1):.4f}" if len(values) > 1 else ""
            against = gap(by_build[0], values) if place else ""
            yield f"  {name:{width}}  {values.mean():>13.4f}  {spread:>6}  {against}".rstrip()
