"""What every way of scoring starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.sampling.threads import in_time
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.evidence import evidence_for
from semantic_entropy_guard.scoring.risk import RiskModel
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verifier.judged import JudgeVerifier
from semantic_entropy_guard.verifier.protocol import Reading, Verifier


@dataclass
class Job:
    """One case, and the models at work on it. Without a `verifier`, the judge serves as one."""

    case: Case
    comparer: Comparer
    risk_model: RiskModel
    verifier: Verifier | None = None

    def __post_init__(self) -> None:
        self.answer = without_reasoning(self.case.answer.text)
        self.offset = self.case.answer.text.rfind(self.answer)  # of the answer, past any reasoning
        self.llm_calls = self.tokens = 0  # spent by scoring itself

    @cached_property
    def evidence(self) -> tuple[str, ...]:
        return evidence_for(self.case, self.answer, self.comparer)

    def verify(self, claims: Sequence[str], evidence: Sequence[str]) -> list[Reading]:
        verifier = self.verifier or JudgeVerifier(self.comparer)
        question = self.case.verifier_question or self.case.question
        found = in_time(verifier.verify, question, evidence, claims)
        readings = [one if isinstance(one, Reading) else Reading(float(one)) for one in found]
        if len(readings) != len(claims):
            raise SetupError(
                f"The verifier must return one result for each claim, but for {len(claims)} "
                f"claims it returned {len(readings)}."
            )
        if not all(0 <= one.unsupported <= 1 for one in readings):
            raise ValueError("the verifier returned numbers that are not probabilities")
        return readings
