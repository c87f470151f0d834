"""The floors: their known values, and that none exceeds the error of the best possible decoder."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from semantic_entropy_guard import SetupError, bounds

SLACK = 1e-6


@st.composite
def channels(draw, uniform=False):
    """The joint distribution of a fact (rows) and what is seen of it (columns)."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    facts, signals = draw(st.integers(2, 8)), draw(st.integers(1, 8))
    evenness = draw(st.sampled_from([0.1, 1, 10]))
    prior = np.full(facts, 1 / facts) if uniform else rng.dirichlet([evenness] * facts)
    return prior[:, None] * rng.dirichlet([draw(st.sampled_from([0.1, 1]))] * signals, facts)


def information_bits(joint):
    fact, signal, both = (entropy(p, base=2) for p in (joint.sum(1), joint.sum(0), joint.ravel()))
    return max(0.0, fact + signal - both)


def best_error(joint):
    return 1 - joint.max(axis=0).sum() / joint.sum()


@pytest.mark.parametrize(
    ("floor", "arguments", "expected"),
    [
        (bounds.fano_error, (0.5, 2), 0.110028),
        (bounds.fano_error, (2, 16), 0.289669),
        (bounds.fano_error, (0, 4), 0.75),
        (bounds.fano_error, (4, 16), 0),
        (bounds.fano_error, (math.inf, 16), 0),
        (bounds.error_floor, (3, 1 / 128), 0.431224),
        (bounds.error_floor, (0, 0.99), 0.01),
        (bounds.error_floor, (0, 1), 0),
        (bounds.error_floor, (1, 1 / 16), 0.512023),
        (bounds.error_floor, (1, 1 / 16, 0.5), 0.289669),
        (bounds.error_floor, (1, 1 / 16, 0.25), 0),
        (bounds.max_coverage, (1, 1 / 16, 0.289669), 0.5),
        (bounds.max_coverage, (1, 1 / 16, 0.6), 1),
        (bounds.max_coverage, (0, 1 / 16, 0.5), 0),
        (bounds.uniform_fano_error, (0, 1024), 0.9),
        (bounds.uniform_fano_error, (3.5, 16), 0),
        (bounds.weak_fano_error, (1, 17, 4), 0.5),
        (bounds.unanswerable_floor, (0.4, 16), 0.375),
        (bounds.unanswerable_floor, (0.4, 16, 0.8), 0.234375),
        (bounds.unanswerable_floor, (0.4, 16, 0.5), 0),
    ],
)
def test_known_values(floor, arguments, expected):
    assert floor(*arguments) == pytest.approx(expected, abs=1e-6)


@given(channels())
def test_no_floor_exceeds_the_best_decoders_error(joint):
    bits, prior, facts = information_bits(joint), joint.sum(1), len(joint)
    fano = bounds.fano_error(bits, facts, entropy(prior, base=2))
    assert fano <= best_error(joint) + SLACK
    assert bounds.error_floor(bits, min(prior.max(), 1)) <= best_error(joint) + SLACK
    if facts > 2:
        assert bounds.weak_fano_error(bits, facts, entropy(prior, base=2)) <= fano + SLACK


@given(channels())
def test_the_floor_holds_among_answered_questions(joint):
    joint = joint[:, joint.sum(0) > 0]
    bits, top_prior = information_bits(joint), min(joint.sum(1).max(), 1)
    surest_first = np.argsort(-joint.max(0) / joint.sum(0))
    for count in range(1, joint.shape[1] + 1):
        answered = joint[:, surest_first[:count]]
        floor = bounds.error_floor(bits + 1e-12, top_prior, min(answered.sum(), 1))
        assert floor <= best_error(answered) + SLACK


@given(channels(uniform=True))
def test_the_short_form_is_weaker_for_uniform_facts(joint):
    bits, facts = information_bits(joint), len(joint)
    assert bounds.uniform_fano_error(bits, facts) <= bounds.fano_error(bits, facts)


@given(st.integers(2, 200), st.floats(0, 0.95))
def test_a_symmetric_channel_meets_both_floors(facts, noise):
    joint = ((1 - noise) * np.eye(facts) + noise / facts) / facts
    bits, error = information_bits(joint), pytest.approx(best_error(joint), abs=SLACK)
    assert bounds.fano_error(bits, facts) == error
    assert bounds.error_floor(bits, 1 / facts) == error


def test_a_model_that_knows_everything_has_no_floor():
    capacity = bounds.effective_capacity_bits(
        entropy_bits=4, retrieved_bits=0, added_bits=4, context_bits=0, known_bits=4
    )
    assert bounds.fano_error(capacity, 16) == 0


def test_the_narrowest_term_sets_the_capacity():
    terms = {"entropy_bits": 4, "retrieved_bits": 3, "added_bits": 0.5, "known_bits": 1}
    assert bounds.effective_capacity_bits(**terms, context_bits=1) == 2
    assert bounds.effective_capacity_bits(**terms, context_bits=3) == 3.5


@pytest.mark.parametrize(
    ("floor", "arguments", "named"),
    [
        (bounds.fano_error, (-1, 4), "information_bits"),
        (bounds.fano_error, (math.nan, 4), "information_bits"),
        (bounds.fano_error, (1, 1), "cardinality"),
        (bounds.fano_error, (1, 3.7), "effective cardinality"),
        (bounds.fano_error, (1, 4, 2.5), "entropy_bits"),
        (bounds.weak_fano_error, (0, 2), "cardinality"),
        (bounds.error_floor, (1, 0), "top_prior"),
        (bounds.error_floor, (1, 0.5, 0), "coverage"),
        (bounds.error_floor, (1, 0.5, 50), "coverage"),
        (bounds.effective_cardinality, ([0, 0],), "weights"),
        (bounds.lower_limit, (5, 4), "count"),
        (bounds.mean_interval, ([],), "values"),
    ],
)
def test_impossible_arguments_are_named(floor, arguments, named):
    with pytest.raises(SetupError, match=named):
        floor(*arguments)
