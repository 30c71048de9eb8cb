import numpy as np
import pytest

from webtext.pipeline.stages.select import order


def drawn(seed, count=300):
    """Scores with ties and oddities, their keys, weights, and the order by plain sorting."""
    rng = np.random.default_rng(seed)
    pool = [np.nan, -np.inf, np.inf, 0.0, -0.0, 5e-324, *rng.normal(size=rng.integers(1, 200))]
    scores, hashes = rng.choice(pool, count), rng.integers(0, 2**64, count, np.uint64)
    hashes[::3] &= ~np.uint64(0xFFFF)  # numpy drops a string's last zero bytes
    ranked = sorted(
        range(count), key=lambda row: (np.isnan(scores[row]), np.nan_to_num(-scores[row]), hashes[row])
    )
    return order.keys_of(scores, hashes), rng.integers(0, 10 ** rng.integers(1, 4, count)), ranked


def in_batches(keys, weights):
    return lambda: zip(np.array_split(keys, 4), np.array_split(weights, 4), strict=True)


@pytest.mark.parametrize("seed", range(20))
def test_the_crossing_is_that_of_a_sorted_list(seed, monkeypatch):
    monkeypatch.setattr(order, "ROWS_HELD", [0, 20, 1000][seed % 3])
    keys, weights, ranked = drawn(seed)
    assert np.argsort(keys).tolist() == ranked
    sums = weights[ranked].cumsum()
    for target in (1, int(sums[100]), int(sums[100]) + 1, int(sums[-1])):
        place = int(np.argmax(sums >= target))
        found = order.crossing(in_batches(keys, weights), target)
        assert (keys[ranked] <= found.key).sum() == place + 1
        assert (found.before + found.weight, found.weight) == (sums[place], weights[ranked[place]])
    assert order.crossing(in_batches(keys, weights), int(sums[-1]) + 1) is None


@pytest.mark.parametrize("seed", range(30))
def test_filling_takes_the_best_that_fit(seed):
    keys, weights, ranked = drawn(seed)
    target = int(np.random.default_rng(seed).integers(1, weights.sum() // (1 + seed % 5) ** 3))
    slack, left, expected, has_passed_over = target // 100, target, set(), False
    for row in ranked:
        over = weights[row] - left
        if over < 0 or over <= min(left, slack):
            expected |= {row} if weights[row] or not has_passed_over else set()
            left -= weights[row]
            if left <= 0:
                break
        elif left <= slack and not has_passed_over:
            break
        else:
            has_passed_over = True
    filling = order.fill(in_batches(keys, weights), target, slack)
    chosen = filling.holds(keys, weights)
    assert abs(filling.weight - target) <= slack and filling.weight == weights[chosen].sum()
    missing = expected - set(np.flatnonzero(chosen))
    assert set(np.flatnonzero(chosen)) <= expected and weights[list(missing)].sum() <= 2 * slack
    assert has_passed_over or not missing
