import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from semantic_entropy_guard import NotEnoughData, SetupError
from semantic_entropy_guard.calibration import quality
from semantic_entropy_guard.calibration.platt import PlattMap
from semantic_entropy_guard.calibration.threshold import choose_threshold

FINE = np.linspace(0, 1, 2001)
# Each world is its equally likely risks, and the chance that an answer with each is wrong.
WORLDS = {
    "informative": (FINE, 0.02 + 0.9 * FINE**2),
    "useless, just over the limit": (FINE, np.full(len(FINE), 0.2001)),
    "slowly crossing the limit": (FINE, 0.1 + 0.4 * FINE),
    "confidently wrong": (FINE, np.where(FINE < 0.1, 0.6, 0.7 * FINE**3)),
    "wavy": (FINE, 0.2 - 0.19 * np.cos(FINE * 25)),
    "tied": (np.floor(FINE * 3) / 3, np.where(FINE < 1 / 3, 0.1, 0.31)),
}


def thresholds(world, size, trials):
    """The true error and coverage of the threshold chosen from each of many samples."""
    risks, chances = WORLDS[world]
    random = np.random.default_rng(0)
    for _ in range(trials):
        rows = random.integers(len(risks), size=size)
        correct = random.random(size) >= chances[rows]
        try:
            limit = choose_threshold(risks[rows], correct, max_error=0.2, confidence=0.9)
        except NotEnoughData:
            yield 0.0, 0.0
        else:
            yield chances[risks <= limit].mean(), (risks <= limit).mean()


@pytest.mark.parametrize("size", [60, 600])
@pytest.mark.parametrize("world", WORLDS)
def test_the_promise_holds_at_its_confidence(world, size):
    errors, _ = np.array(list(thresholds(world, size, trials=300))).T
    assert np.mean(errors > 0.2) <= 0.1


@pytest.mark.parametrize(("world", "least"), [("informative", 0.68), ("confidently wrong", 0.65)])
def test_it_passes_most_of_what_could_pass(world, least):
    _, coverages = np.array(list(thresholds(world, 1000, trials=50))).T
    assert coverages.mean() >= least  # a perfect choice passes 0.77 and 0.93


def test_tied_risks_pass_together_whatever_their_order():
    risks, correct = [0.1] * 100 + [0.2] * 100, [True] * 150 + [False] * 50
    assert choose_threshold(risks, correct, max_error=0.1, confidence=0.9) == 0.1
    assert choose_threshold(risks[::-1], correct[::-1], max_error=0.1, confidence=0.9) == 0.1


def test_the_least_data_that_it_names_is_exactly_enough():
    with pytest.raises(NotEnoughData, match="at least 59 labelled") as refusal:
        choose_threshold(FINE[:58], [True] * 58, max_error=0.05, confidence=0.95)
    assert refusal.value.needed == 59
    assert choose_threshold(FINE[:59], [True] * 59, max_error=0.05, confidence=0.95) == FINE[58]


def test_the_estimate_of_more_data_is_enough_at_the_same_rate():
    def attempt(size):
        correct = np.arange(size) % 15 != 7
        return choose_threshold(np.full(size, 0.3), correct, max_error=0.1, confidence=0.9)

    with pytest.raises(NotEnoughData, match="needs about") as refusal:
        attempt(60)
    assert attempt(refusal.value.needed) == 0.3


def test_it_says_when_more_data_would_not_help():
    with pytest.raises(NotEnoughData, match="won't help"):
        choose_threshold(FINE[:200], [True, False] * 100, max_error=0.1, confidence=0.9)


@pytest.mark.parametrize(("max_error", "confidence"), [(5, 0.9), (0, 0.9), (0.1, 1), (0.1, 90)])
def test_an_impossible_promise_is_refused(max_error, confidence):
    with pytest.raises(SetupError, match="must be a number"):
        choose_threshold([0.1], [True], max_error=max_error, confidence=confidence)


@pytest.mark.parametrize("wrong", [FINE > 0.5, FINE < 0.5, FINE > 2, FINE < 2])
def test_the_map_is_strictly_increasing_whatever_the_labels(wrong):
    to_probability = PlattMap.fit(FINE, wrong)
    assert (np.diff([to_probability(risk) for risk in FINE]) > 0).all()


def test_the_map_corrects_risks_that_are_too_high():
    wrong = np.random.default_rng(0).random(len(FINE)) < FINE / (4 - 3 * FINE)
    assert PlattMap.fit(FINE, wrong)(0.5) == pytest.approx(0.2, abs=0.03)
    assert quality.calibration_error(FINE, wrong) < 0.03


def test_auroc_counts_ties_as_scikit_learn_does():
    risks, wrong = FINE.round(1), np.random.default_rng(0).random(len(FINE)) < FINE
    assert quality.auroc(risks, wrong) == pytest.approx(roc_auc_score(wrong, risks))
    assert quality.auroc(risks, FINE > 2) is None
