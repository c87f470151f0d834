"""The least error of any answerer that has only so much information about the fact."""

import math

from scipy.optimize import brentq

from semantic_entropy_guard.bounds.checks import require_cardinality, require_share
from semantic_entropy_guard.bounds.entropy import binary_divergence_bits, binary_entropy_bits
from semantic_entropy_guard.errors import require_number

_ROUNDING = 1e-9  # a computed entropy may pass log₂M by this much


def fano_error(
    information_bits: float, cardinality: int, entropy_bits: float | None = None
) -> float:
    """Fano's floor: the least e with h(e) + e·log₂(M-1) ≥ H(F) - I. H(F) defaults to log₂M."""
    missing_bits = _missing_bits(information_bits, cardinality, entropy_bits)

    def surplus(error: float) -> float:
        return binary_entropy_bits(error) + error * math.log2(cardinality - 1) - missing_bits

    guessing = 1 - 1 / cardinality
    if missing_bits <= 0:
        return 0.0
    if missing_bits >= math.log2(cardinality) or surplus(guessing) <= 0:
        return guessing
    return float(brentq(surplus, 0, guessing))


def error_floor(information_bits: float, top_prior: float, coverage: float = 1.0) -> float:
    """The floor for any prior: 1 - a, where a ≥ p₀ solves d(a ‖ p₀) = I / coverage.

    Args:
        top_prior: p₀, the probability of the likeliest fact.
        coverage: The share of questions answered. The floor is on the error among those.
    """
    require_number("information_bits", information_bits, 0)
    require_share("top_prior", top_prior)
    require_share("coverage", coverage)

    def surplus(accuracy: float) -> float:
        return binary_divergence_bits(accuracy, top_prior) - information_bits / coverage

    return 0.0 if surplus(1) <= 0 else 1 - float(brentq(surplus, top_prior, 1))


def max_coverage(information_bits: float, top_prior: float, max_error: float) -> float:
    """The largest share of questions that can be answered with at most `max_error` wrong."""
    require_number("max_error", max_error, 0, 1)
    if error_floor(information_bits, top_prior) <= max_error:
        return 1.0
    needed_bits = binary_divergence_bits(1 - max_error, top_prior)
    return information_bits / needed_bits if needed_bits > information_bits else 1.0


def uniform_fano_error(information_bits: float, cardinality: int) -> float:
    """The short form 1 - (I + 1) / log₂M. It is a floor only if all facts are equally likely."""
    missing_bits = _missing_bits(information_bits, cardinality, None)
    return max(0.0, (missing_bits - 1) / math.log2(cardinality))


def weak_fano_error(
    information_bits: float, cardinality: int, entropy_bits: float | None = None
) -> float:
    """The short form (H(F) - I - 1) / log₂(M-1), for any prior on at least three facts."""
    require_cardinality(cardinality, least=3)
    missing_bits = _missing_bits(information_bits, cardinality, entropy_bits)
    return max(0.0, (missing_bits - 1) / math.log2(cardinality - 1))


def _missing_bits(information_bits: float, cardinality: int, entropy_bits: float | None) -> float:
    require_number("information_bits", information_bits, 0)
    require_cardinality(cardinality)
    most = math.log2(cardinality)
    if entropy_bits is None:
        return most - information_bits
    require_number("entropy_bits", entropy_bits, 0, most + _ROUNDING)
    return entropy_bits - information_bits
