"""The measured curves from recall to information, against those known exactly."""

import pytest

from semantic_entropy_guard import SetupError
from semantic_entropy_guard.bounds import binary_divergence_bits
from semantic_entropy_guard.rag.estimate.proxy import calibrate_proxy, default_curves
from semantic_entropy_guard.rag.figures import Estimate


def test_the_bands_hold_the_exact_curves():
    curves = default_curves(16)
    exact = {
        "dropped": lambda recall: 4 * recall,
        "swapped": lambda recall: binary_divergence_bits(recall, 1 / 16),
        "conflicting": lambda recall: binary_divergence_bits(recall, 4 / 16),
    }
    assert [bits(0.6) for bits in exact.values()] == pytest.approx([2.4, 1.466, 0.395], abs=1e-3)
    points = [
        (point, exact[name](recall))
        for name in exact
        for recall, point in zip(curves.recalls, curves.bits[name], strict=True)
    ]
    assert sum(point.low <= truth <= point.high for point, truth in points) >= 0.9 * len(points)
    assert max(point.high - point.low for point, _ in points) < 0.2


def test_an_uncertain_recall_widens_the_band():
    sure = default_curves(16).read(0.62).swapped_bits
    unsure = default_curves(16).read(Estimate(value=0.62, low=0.5, high=0.7)).swapped_bits
    assert unsure.low < sure.low < sure.value == unsure.value < sure.high < unsure.high


def test_a_reader_that_drops_passages_loses_information():
    def first_only(question, passages):
        return " ".join(passages[:1])

    curves = calibrate_proxy(16, recalls=[1], questions=2000, reader=first_only)
    reading = curves.read(1)
    assert reading.dropped_bits.value == pytest.approx(4, abs=0.01)
    assert reading.conflicting_bits.value == pytest.approx(
        binary_divergence_bits(1 / 4, 1 / 16), abs=0.1
    )
    with pytest.raises(SetupError, match="measured for recall from 1 to 1"):
        curves.read(0.5)


@pytest.mark.parametrize("cardinality", [2, 4, 10**9])
def test_any_number_of_facts(cardinality):
    reading = calibrate_proxy(cardinality, questions=200).read(0.9)
    assert reading.dropped_bits.value > reading.swapped_bits.value > 0
    assert (reading.conflicting_bits is None) == (cardinality <= 4)
