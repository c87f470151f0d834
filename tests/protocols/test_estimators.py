"""The estimators and fits, on data whose truth is planted."""

import math

import numpy as np
import pytest

from benchmarks.estimators import PLANTED, answer_misses, planted_fit, planted_returns, probe_misses
from semantic_entropy_guard.protocols import probes
from semantic_entropy_guard.protocols.cells import Answers, cell_of
from semantic_entropy_guard.protocols.fits import fit_capacity, fit_returns
from semantic_entropy_guard.protocols.world import Questions


@pytest.mark.parametrize("accuracy", [1 / 32, 0.5, 0.9])
def test_answer_estimators_recover_a_channel(accuracy):
    assert all(abs(miss) < 0.1 for miss in answer_misses(32, accuracy, seed=0).values())


def test_probes_read_nothing_in_noise_and_the_classifier_recovers_a_channel():
    assert all(abs(miss) < 0.1 for miss in probe_misses(16, 6, 2048, 0, seed=0).values())
    assert abs(probe_misses(16, 6, 2048, 0.5, seed=0)["classifier"]) < 0.1


def test_probes_read_all_of_separate_facts_and_none_of_constant_states():
    truth = np.arange(128) % 4
    separate = np.eye(4)[truth] + np.random.default_rng(0).normal(0, 0.01, (128, 4))
    for estimate in (probes.classifier_bits, probes.renyi_bits):
        assert estimate(separate, truth) == pytest.approx(2, abs=0.15)
        assert estimate(probes.standardised(np.full((128, 4), 0.1)), truth) < 0.01


def test_the_fit_recovers_planted_constants():
    fit = planted_fit(seed=0)
    assert {name: one.value for name, one in fit.constants.items()} == pytest.approx(PLANTED, 0.1)
    assert fit.held_out_miss_bits < 0.1 < fit.mean_miss_bits


def test_a_term_that_never_binds_gets_no_value():
    found = planted_fit(seed=0, noise_bits=0, gamma=math.inf).constants
    assert (found["gamma"].value, found["gamma"].unidentified) == (None, "its term never binds")
    assert found["alpha"].value == pytest.approx(PLANTED["alpha"], 0.1)


def test_terms_that_move_together_get_no_values():
    bits = np.linspace(1, 3, 12)
    fit = fit_capacity(np.outer(bits, [1, 2, 3]), bits, 4, np.arange(12) % 2 == 0)
    assert [(one.value, one.inflation) for one in fit.constants.values()] == [(None, None)] * 3
    assert fit.held_out_miss_bits < 0.01


def test_diminishing_returns_are_supported_only_where_planted():
    concave = planted_returns(0.5, seed=0)
    assert concave.supported and concave.delta.low < 0.5 < concave.delta.high
    assert not planted_returns(0, seed=0).supported
    assert fit_returns([1, 2, 3, 4, 5], [2, 2.01, 2, 2.02, 2.02]).delta is None


def test_a_guesser_gets_an_interval_that_holds_no_information():
    questions = Questions.balanced(16, 2048, seed=0)
    scores = 5 * np.random.default_rng(0).normal(size=(len(questions), 16))
    cell = cell_of(questions, Answers.from_scores(scores), None, seed=0)
    assert cell.information_interval[0] == 0 < cell.information_bits
    assert cell.permuted_bits == pytest.approx(cell.information_bits, abs=0.02)
    assert cell.calibration_error > 0.5
    for method in ("temperature", "isotonic"):
        assert cell.recalibrated[method].calibration_error < 0.03
        assert cell.recalibrated[method].bound_bits < 0.01
