"""What every way of scoring starts from."""

from dataclasses import dataclass

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.evidence import Evidence
from semantic_entropy_guard.scoring.risk import RiskModel
from semantic_entropy_guard.text.reasoning import without_reasoning


@dataclass
class Job:
    """One case, and the models at work on it."""

    case: Case
    comparer: Comparer
    risk_model: RiskModel

    def __post_init__(self) -> None:
        self.answer = without_reasoning(self.case.answer.text)
        self.offset = self.case.answer.text.rfind(self.answer)  # of the answer, past any reasoning
        self.llm_calls = self.tokens = 0  # spent by scoring itself
        self._evidence: Evidence | None = None

    @property
    def evidence(self) -> Evidence:
        if self._evidence is None:
            self._evidence = Evidence(self.case, self.answer, self.comparer)
        return self._evidence
