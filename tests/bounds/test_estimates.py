"""Intervals and entropies, checked by seeded simulation."""

import numpy as np
import pytest
from scipy.stats import entropy

from semantic_entropy_guard import bounds


def test_clopper_pearson_limits():
    assert bounds.lower_limit(40, 200) == pytest.approx(0.154551, abs=1e-6)
    assert bounds.upper_limit(140, 200) == pytest.approx(0.753303, abs=1e-6)
    assert (bounds.lower_limit(0, 200), bounds.upper_limit(200, 200)) == (0, 1)


def test_only_the_effective_size_keeps_the_limit_when_questions_share_documents():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    held = []
    for _ in range(400):
        missed = rng.random(200) < rng.beta(0.6, 1.4, 20)[groups]  # 30% on average
        sizes = bounds.effective_size(missed, groups), 200
        held.append([bounds.lower_limit(missed.mean() * size, size) <= 0.3 for size in sizes])
    effective, naive = np.mean(held, axis=0)
    assert effective >= 0.95 > 0.85 > naive


def test_the_effective_size_lies_between_groups_and_values():
    assert bounds.effective_size([1, 1, 0, 0, 1, 1], [0, 0, 1, 1, 2, 2]) == 3
    assert bounds.effective_size([1, 0, 1, 0, 1, 0], [0, 0, 1, 1, 2, 2]) == 6
    assert bounds.effective_size([1, 1, 1, 1], ["a", "a", "b", "b"]) == 2


def test_a_few_equal_values_prove_little():
    few, many = (bounds.mean_interval([1] * count, within=(-1, 1))[0] for count in (5, 30))
    assert few < 0 < many < 1


def test_effective_cardinality():
    assert bounds.effective_cardinality([3, 3, 3, 3, 0]) == pytest.approx(4)
    assert bounds.effective_cardinality([0.5, 0.25, 0.25]) == pytest.approx(2**1.5)


def test_sampled_entropy_allows_for_meanings_not_yet_seen():
    draws = np.random.default_rng(0).multinomial(8, [1 / 16] * 16, size=300)
    corrected = np.mean([bounds.sampled_entropy_bits(counts) for counts in draws])
    assert np.mean(entropy(draws, base=2, axis=1)) < 2.7
    assert corrected == pytest.approx(4, abs=0.5)
    assert bounds.sampled_entropy_bits([8]) == 0
