"""Rules on a message to the user."""

from semantic_entropy_guard.agents.conversation import spoken
from semantic_entropy_guard.agents.messages import message_case
from semantic_entropy_guard.agents.step import Check, Ruling, Step
from semantic_entropy_guard.agents.transcript import Decision


class AnswerStep(Step):
    def render(self, decision: Decision) -> str:
        if decision.calls:
            return f"I don't know without using {decision.calls[0].name}."
        return decision.text if self._is_structured else spoken(decision.text)

    def plan(self) -> Check | None:
        checker = self._gate.checker
        return checker, message_case(self._case, self._transcript, self._schemas, checker)

    def _ruling(self) -> Ruling:
        verdict = self._verdicts[-1]
        if self._gate.actions.delivers(verdict):
            return Ruling(verdict)
        return self._withheld(verdict, text_fits=not self._is_structured)
