"""What holds of the bounds for any arguments, the extreme ones included."""

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import binom

from semantic_entropy_guard import bounds

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SLACK = 1e-7
SHARE = st.floats(0, 1)
POSITIVE_SHARE = st.floats(0, 1, exclude_min=True)
BITS = st.floats(0, 8) | st.floats(0)
FACTS = st.integers(2, 20) | st.integers(2, 2**53)
CONFIDENCE = st.floats(0.5, 1)


def rising(values):
    return st.tuples(values, values).map(sorted)


@given(rising(BITS), rising(FACTS))
@example([0, 5e-324], [2, 2**53])
def test_fanos_floor_falls_with_information_and_stays_below_guessing(bits, facts):
    for count in facts:
        less, more = (bounds.fano_error(some, count) for some in bits)
        assert 0 <= more <= less + SLACK and less <= 1 - 1 / count
        assert 0 <= bounds.uniform_fano_error(bits[0], count) <= less + SLACK
    assert bounds.fano_error(bits[0], facts[0]) <= bounds.fano_error(bits[0], facts[1]) + SLACK


@given(FACTS, SHARE)
def test_fanos_floor_inverts_his_inequality(facts, share):
    error = share * (1 - 1 / facts)
    missing = bounds.binary_entropy_bits(error) + error * math.log2(facts - 1)
    bits = max(0, math.log2(facts) - missing)
    assert bounds.fano_error(bits, facts) == pytest.approx(error, abs=1e-6)


@given(rising(BITS), POSITIVE_SHARE, rising(POSITIVE_SHARE))
@example([0, math.inf], 5e-324, [5e-324, 1])
@example([1, 2], 5e-324, [0.5, 1])
def test_the_floor_falls_with_information_and_rises_with_coverage(bits, prior, coverage):
    floor = bounds.error_floor(bits[0], prior, coverage[1])
    assert 0 <= floor <= 1 - prior + SLACK
    assert 0 <= bounds.error_floor(bits[1], prior, coverage[1]) <= floor + SLACK
    assert 0 <= bounds.error_floor(bits[0], prior, coverage[0]) <= floor + SLACK


@given(st.floats(1e-6, 8), POSITIVE_SHARE, SHARE)
def test_the_most_coverage_inverts_the_floor(bits, prior, max_error):
    coverage = bounds.max_coverage(bits, prior, max_error)
    floor = bounds.error_floor(bits, prior, coverage)
    assert floor <= max_error + SLACK
    assert coverage == 1 or floor == pytest.approx(max_error, abs=1e-6)


@given(rising(SHARE), FACTS, rising(POSITIVE_SHARE))
def test_the_unanswerable_floor_rises_with_its_share_and_coverage(share, facts, coverage):
    least = bounds.unanswerable_floor(share[0], facts, coverage[0])
    assert 0 <= least <= bounds.unanswerable_floor(share[1], facts, coverage[1]) <= share[1] + SLACK


@given(SHARE, SHARE)
def test_entropy_and_divergence_of_coins(one, other):
    entropy = bounds.binary_entropy_bits(one)
    assert 0 <= entropy <= 1 + SLACK
    assert bounds.binary_divergence_bits(one, 0.5) == pytest.approx(1 - entropy, abs=SLACK)
    assert bounds.binary_divergence_bits(one, other) >= 2 * (one - other) ** 2 - SLACK  # Pinsker


@given(st.lists(st.floats(0, allow_infinity=False), min_size=1).filter(any))
@example([1e308, 1e308])
def test_effective_cardinality_lies_between_one_and_the_count(weights):
    assert 1 - SLACK <= bounds.effective_cardinality(weights) <= np.count_nonzero(weights) + SLACK


@given(st.lists(st.integers(0, 9) | st.integers(0, 10**18), min_size=1).filter(any))
@example([1, 10**18])
def test_sampled_entropy_is_finite_and_zero_only_for_one_meaning(counts):
    bits = bounds.sampled_entropy_bits(counts)
    assert 0 <= bits < math.inf and (bits == 0) == (np.count_nonzero(counts) == 1)


@given(SHARE, st.floats(1, 1e9), rising(CONFIDENCE))
@example(1e-310, 1, [0.5, 1])
def test_limits_hold_their_share_and_widen_with_confidence(share, size, confidence):
    lows = [bounds.lower_limit(share * size, size, level) for level in confidence]
    highs = [bounds.upper_limit(share * size, size, level) for level in confidence]
    ends = [0, lows[1], lows[0], share, *highs, 1]
    assert (np.diff(ends) >= -SLACK).all()


@given(rising(st.integers(1, 10_000)), st.floats(0.5, 0.999))
def test_the_lower_limit_inverts_the_binomial_tail(numbers, confidence):
    count, size = numbers
    limit = bounds.lower_limit(count, size, confidence)
    assert binom.sf(count - 1, size, limit) == pytest.approx(1 - confidence, abs=1e-6)


@given(st.lists(st.tuples(SHARE, st.integers(0, 5)), min_size=1), rising(CONFIDENCE))
@example([(0.5, 0), (0.5, 1)], [0.5, 1])
@example([(0, 0), (0, 0), (5e-324, 1)], [0.5, 0.95])
def test_an_interval_holds_its_mean_and_widens_with_confidence_and_shared_groups(rows, confidence):
    values, groups = zip(*rows, strict=True)
    assert len(set(groups)) <= bounds.effective_size(values, groups) <= len(values)
    narrow = bounds.mean_interval(values, confidence=confidence[0])
    wide = bounds.mean_interval(values, groups, confidence=confidence[1])
    ends = [0, wide[0], narrow[0], np.mean(values), narrow[1], wide[1], 1]
    assert (np.diff(ends) >= -SLACK).all()
