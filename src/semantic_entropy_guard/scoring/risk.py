"""The risk models: logistic regressions over a few named signals, each from 0 to 1."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files

Signals = Mapping[str, float]
Weights = Mapping[str, Mapping[str, float]]  # by kind of text, then by signal

# Findings that are too rare in labelled data to fit, and enough on their own. Each sets a least
# risk. A figure that no sample has gets one low enough for more samples to be drawn.
_DECISIVE = {
    "refuted": 0.75,
    "invented": 0.75,
    "outvoted": 0.75,
    "wrong_kind": 0.75,
    "invented_figure": 0.6,
}
# A digest of what the rules make of some fixed answers, which tests/scoring/test_fingerprint.py
# keeps true. It is part of the fingerprint, so a change of rules voids saved calibrations.
RULES = "0c37014e632e"
OUTVOTED = 0.7  # the samples' mean contradiction, above which they outvote the answer
UNBACKED = 0.2  # the evidence's entailment, below which what it never mentions is invented


@dataclass(frozen=True)
class RiskModel:
    """Every signal is a reason for doubt, so no weight but a `base` is negative."""

    weights: Weights = field(
        default_factory=lambda: json.loads(files(__package__).joinpath("risk.json").read_bytes())
    )

    @property
    def fingerprint(self) -> str:
        text = json.dumps([self.weights, _DECISIVE, RULES], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def risk(self, kind: str, signals: Signals) -> float:
        weights = self.weights[kind]
        log_odds = weights["base"] + sum(weights.get(n, 0.0) * x for n, x in signals.items())
        floors = [floor for name, floor in _DECISIVE.items() if signals.get(name)]
        return max([1 / (1 + math.exp(-log_odds)), *floors])


def doubt(probability: float) -> float:
    """From 0 for a certainty to 1 for an impossibility, evenly spaced in log-odds."""
    clipped = min(max(probability, 0.002), 0.998)
    return 0.5 - math.log(clipped / (1 - clipped)) / (2 * math.log(499))
