"""The risk models: logistic regressions over a few named signals, each from 0 to 1."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files

Signals = Mapping[str, float]
Weights = Mapping[str, Mapping[str, float]]  # by kind of text, then by signal


@dataclass(frozen=True)
class RiskModel:
    """Every signal is a reason for doubt, so no weight but a `base` is negative."""

    weights: Weights = field(
        default_factory=lambda: json.loads(files(__package__).joinpath("risk.json").read_bytes())
    )

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.weights, sort_keys=True).encode()).hexdigest()[:12]

    def risk(self, kind: str, signals: Signals) -> float:
        weights = self.weights[kind]
        log_odds = weights["base"] + sum(weights.get(n, 0.0) * x for n, x in signals.items())
        return 1 / (1 + math.exp(-log_odds))


def doubt(probability: float) -> float:
    """From 0 for a certainty to 1 for an impossibility, evenly spaced in log-odds."""
    clipped = min(max(probability, 0.002), 0.998)
    return 0.5 - math.log(clipped / (1 - clipped)) / (2 * math.log(499))
