"""Floors on error, as pure functions. Information is in bits.

>>> round(fano_error(information_bits=2, cardinality=16), 3)
0.29
"""

from semantic_entropy_guard.bounds.entropy import (
    binary_divergence_bits,
    binary_entropy_bits,
    effective_cardinality,
    sampled_entropy_bits,
)
from semantic_entropy_guard.bounds.envelope import effective_capacity_bits, unanswerable_floor
from semantic_entropy_guard.bounds.fano import (
    error_floor,
    fano_error,
    max_coverage,
    uniform_fano_error,
    weak_fano_error,
)
from semantic_entropy_guard.bounds.intervals import (
    effective_size,
    lower_limit,
    mean_interval,
    upper_limit,
)

__all__ = [
    "binary_divergence_bits",
    "binary_entropy_bits",
    "effective_capacity_bits",
    "effective_cardinality",
    "effective_size",
    "error_floor",
    "fano_error",
    "lower_limit",
    "max_coverage",
    "mean_interval",
    "sampled_entropy_bits",
    "unanswerable_floor",
    "uniform_fano_error",
    "upper_limit",
    "weak_fano_error",
]
