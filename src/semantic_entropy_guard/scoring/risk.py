"""The risk model: one logistic regression from a claim's signals to the chance that it is wrong."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

Signals = Mapping[str, float]

# A digest of the signals of some fixed answers, which tests/scoring/test_fingerprint.py keeps true.
# It is part of the fingerprint, so a change in how they are worked out voids saved calibrations.
SIGNALS_DIGEST = "691816b0441d"
_WEIGHTS = files("semantic_entropy_guard") / "weights"
_SUREST = 0.002


@dataclass(frozen=True)
class RiskModel:
    """Every signal is a reason for doubt, so only the weights named `base` can be negative."""

    weights: Mapping[str, float] = field(
        default_factory=lambda: json.loads((_WEIGHTS / "risk.json").read_bytes())
    )

    @property
    def fingerprint(self) -> str:
        text = json.dumps([self.weights, SIGNALS_DIGEST, _trained_models()], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def risk(self, signals: Signals) -> float:
        return 1 / (1 + math.exp(-sum(self.weights.get(n, 0.0) * x for n, x in signals.items())))


def log_odds(probability: float) -> float:
    clipped = min(max(probability, _SUREST), 1 - _SUREST)
    return math.log(clipped / (1 - clipped))


def doubt(probability: float) -> float:
    """From 0 for a certainty to 1 for an impossibility, evenly spaced in log-odds."""
    return (1 + log_odds(probability) / log_odds(0)) / 2


@cache
def _trained_models() -> dict[str, str]:
    trained = (file for file in _WEIGHTS.iterdir() if file.name.endswith(".safetensors"))
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in trained}
