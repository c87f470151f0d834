"""Confidence limits, for questions that need not be independent."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from semantic_entropy_guard.bounds.checks import MAX_CARDINALITY
from semantic_entropy_guard.errors import SetupError, require_number


def lower_limit(count: float, size: float, confidence: float = 0.95) -> float:
    """The one-sided Clopper-Pearson limit on a share. `size` may be an effective one."""
    require_number("size", size, 1, MAX_CARDINALITY)
    require_number("count", count, 0, size)
    require_number("confidence", confidence, 0.5, 1)
    return float(betaincinv(count, size - count + 1, 1 - confidence)) if count else 0.0


def upper_limit(count: float, size: float, confidence: float = 0.95) -> float:
    require_number("size", size, 1, MAX_CARDINALITY)
    require_number("count", count, 0, size)
    return 1 - lower_limit(size - count, size, confidence)


def effective_size(values: ArrayLike, groups: ArrayLike | None = None) -> float:
    """How many independent values would fix the mean as well as these do.

    It lies between the number of groups and the number of values.
    """
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != 1 or not array.size or not np.isfinite(array).all():
        raise SetupError("values must be a list of at least one finite number.")
    size = len(array)
    if groups is None:
        return float(size)
    names, group_of = np.unique(np.asarray(groups), return_inverse=True)
    if len(group_of) != size:
        raise SetupError(f"There are {size} values, but groups for {len(group_of)}.")
    count = len(names)
    if count in (1, size):  # a single group is the whole population, not a sample of one
        return float(size)
    if np.ptp(array) == 0 or array.var() == 0:  # nothing shows independence within a group
        return float(count)
    variance_of_sum = (np.bincount(group_of, array - array.mean()) ** 2).sum() * count / (count - 1)
    design_effect = max(1.0, variance_of_sum / (size * array.var(ddof=1)))
    if design_effect > 1:  # itself estimated from only so many groups (Korn and Graubard)
        design_effect *= float(stdtrit(count - 1, 0.975) / stdtrit(size - 1, 0.975)) ** 2
    return float(max(count, size / design_effect))


def mean_interval(
    values: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    within: tuple[float, float] = (0, 1),
    confidence: float = 0.95,
) -> tuple[float, float]:
    """The two-sided t interval for a mean that lies `within` a range: (-1, 1) for differences.

    A few equal values have no spread and still prove little. So the interval always has room for
    values at the range's ends that are rare enough to have been missed.
    """
    require_number("confidence", confidence, 0.5, 1)
    array, size = np.asarray(values, dtype=np.float64), effective_size(values, groups)
    if len(array) == 1 or (1 + confidence) / 2 == 1:
        return within
    mean, one_sided = array.mean(), (1 + confidence) / 2
    reach = stdtrit(size - 1, one_sided) * array.std(ddof=1) / math.sqrt(size)
    down, up = upper_limit(0, size, one_sided) * (np.array(within) - mean)
    low, high = np.clip([mean - max(reach, -down), mean + max(reach, up)], *within)
    return float(low), float(high)
