"""Whether a scored answer passes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.verdict import Claim, Status

DEFAULT_MAX_RISK = 0.5


@dataclass(frozen=True)
class Rule:
    """Flags an answer that breaks either limit; a limit of `None` is not applied."""

    max_risk: float | None
    max_entropy: float | None = None
    calibrate: Callable[[float], float] = float
    adapt: Callable[[float, Sequence[Claim]], float] | None = None  # comes before `calibrate`

    def calibrated(self, risk: float, claims: Sequence[Claim] = ()) -> float:
        """On the scale of `max_risk`. `claims` are those of the answer that has this risk."""
        return self.calibrate(self.adapt(risk, claims) if self.adapt else risk)

    def can_decide(self, samples: int, asked: int) -> bool:
        """Not where so many samples are missing that no answer could reach `max_entropy`."""
        limit = self.max_entropy
        return limit is None or not math.log(samples + 1) < limit <= math.log(asked + 1)

    def flags(self, risk: float) -> bool:
        """Of a claim, whose risk is not calibrated."""
        return self.max_risk is not None and self.calibrated(risk) > self.max_risk

    def decide(self, found: Assessment, entropy: float, samples: int) -> tuple[Status, float, str]:
        """The status, the risk to report, and the reason."""
        risk = self.calibrated(found.risk, found.claims)
        if math.isnan(risk + entropy):  # it would break no limit
            raise ValueError("its risk is not a number")
        if self.max_entropy is not None and entropy >= self.max_entropy:
            reason = (
                f"Asked again, the model gave answers with {len(found.groups)} meanings: entropy "
                f"is {entropy:.2f} nats, and the limit is {self.max_entropy:g}."
            )
            return Status.FLAGGED, risk, reason
        if self.max_risk is not None and risk > self.max_risk:
            return Status.FLAGGED, risk, found.concern
        backers = len(found.groups[0]) - 1 if found.backers is None else found.backers
        agreeing = f"{backers} of {samples} samples back the answer"
        if found.grounding is None:
            return Status.PASSED, risk, f"{agreeing}; there was no evidence to check it against."
        if not samples:
            degree = "" if found.grounding >= 0.5 else " only weakly"
            return Status.PASSED, risk, f"The evidence backs the answer{degree}."
        backing = "backs it" if found.grounding >= 0.5 else "backs it only weakly"
        return Status.PASSED, risk, f"{agreeing}, and the evidence {backing}."
