"""Two families of estimates of the information between a fact and a vector."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import pdist
from scipy.special import log_softmax
from sklearn.covariance import OAS
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_predict

from semantic_entropy_guard.protocols.recalibration import Facts, cross_entropy_bits
from semantic_entropy_guard.rag.estimate.estimates import Floats

FOLDS = 5
_FEATURES = 256
_KERNEL_ROWS = 2048  # the kernel's matrix grows with their square
_TUNING_PAIRS = 50_000
_TRUTH_ROWS = 20_000


def standardised(states: Floats) -> Floats:
    """A feature that varies only by rounding becomes 0."""
    states = states.astype(float)
    spread = states.std(0)
    spread[spread <= 1e-4 * np.abs(states).mean()] = np.inf
    return np.asarray((states - states.mean(0)) / spread)


def held_out_scores(states: Floats, labels: Facts) -> Floats:
    """A linear classifier's logits for each row, from a fit that left the row out."""
    if states.shape[1] > _FEATURES:  # the fit takes time in the cube of the width
        states = states @ np.linalg.svd(states, full_matrices=False).Vh[:_FEATURES].T
    shrunk = OAS(store_precision=False)
    classifier = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=shrunk)
    scores = cross_val_predict(classifier, states, labels, cv=FOLDS, method="decision_function")
    return np.asarray(scores if scores.ndim == 2 else np.stack([0 * scores, scores], axis=1))


def classifier_bits(states: Floats, truth: Facts) -> float:
    """A lower bound: H(F) less a classifier's cross-entropy."""
    return cross_entropy_bits(held_out_scores(states, truth), truth)


def renyi_bits(states: Floats, truth: Facts) -> float:
    """Matrix-based Rényi information of order 2: S(A) + S(B) - S(A∘B), where S(A) = -log₂ tr A².

    A is a Gaussian kernel's matrix, and B is 1 where two rows have the same fact. Their diagonals
    are left out, since a row's likeness to itself reads as information even in pure noise.
    """
    states, truth = states[:_KERNEL_ROWS], truth[:_KERNEL_ROWS]
    same = pdist(truth[:, None], "hamming") == 0
    distances = pdist(states, "sqeuclidean")
    if not (scale := distances.std()):
        return 0.0
    distances = (distances - distances.min()) / scale
    tuning = distances[:: 1 + len(distances) // _TUNING_PAIRS]

    def surplus(log_width: float) -> float:
        """The width is such that a row has a quarter as many neighbours as it has kin."""
        weights = np.exp((tuning.min() - tuning) / math.exp(log_width))
        return float(weights.mean() ** 2 / np.mean(weights**2) - same.mean() / 4)

    log_width = -10 if surplus(-10) >= 0 else brentq(surplus, -10, 10, xtol=0.01)
    squared_kernel = np.exp(-distances / math.exp(log_width))
    return math.log2(max(1.0, float(squared_kernel[same].mean() / squared_kernel.mean())))


def known_channel(
    truth: Facts, width: int, share: float, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Vectors that hold about this share of H(F), and how many bits that is.

    Each fact has a point, to which Gaussian noise is added. So the exact posterior is known, and
    gives the information.
    """
    facts = truth.max() + 1
    points = rng.normal(size=(facts, width)) / math.sqrt(width)
    products, drawn = points @ points.T, rng.integers(facts, size=_TRUTH_ROWS)
    noise = rng.normal(size=(_TRUTH_ROWS, width)) @ points.T

    def bits(strength: float) -> float:
        logits = strength**2 * (products[drawn] - products.diagonal() / 2) + strength * noise
        nats = log_softmax(logits, axis=1)[np.arange(_TRUTH_ROWS), drawn].mean()
        return float(math.log2(facts) + nats / math.log(2))

    strength = share and brentq(lambda s: bits(s) - share * math.log2(facts), 0, 100, xtol=1e-3)
    states = strength * points[truth] + rng.normal(size=(len(truth), width))
    return states, max(0.0, bits(strength))
