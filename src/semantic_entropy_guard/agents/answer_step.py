"""Rules on a final answer."""

from dataclasses import replace

from semantic_entropy_guard.agents.asking import only_asks
from semantic_entropy_guard.agents.confirming import with_outcomes
from semantic_entropy_guard.agents.evidence import evidence
from semantic_entropy_guard.agents.report import report_faults
from semantic_entropy_guard.agents.scoring import OnDemand
from semantic_entropy_guard.agents.step import Check, Ruling, Step
from semantic_entropy_guard.agents.transcript import Decision
from semantic_entropy_guard.capture.prompts import is_question, other_text
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.scoring.fields.parsing import read_answer
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Status


class AnswerStep(Step):
    def render(self, decision: Decision) -> str:
        if decision.calls:
            return f"I don't know without using {decision.calls[0].name}."
        return decision.text

    def plan(self) -> Check | None:
        checker = self._gate.checker
        if checker.sampling.rate:  # at 0, no model is to be loaded
            self._transcript = with_outcomes(self._transcript, OnDemand(checker.scoring.models))
        transcript, case = self._transcript, self._case
        answer = without_reasoning(case.answer.text)
        about = f"{case.question} {answer}"
        # Earlier turns count only where they are on topic: the user may have moved on.
        said = other_text(transcript.said("system", "user"), case.question)
        earlier = evidence(transcript.earlier_results, about)
        current = evidence(transcript.results, about)
        # A bare "1327" needs its question. An order would pass for a report of what was done.
        is_asked = is_question(case.question) and not any(map(str.isdigit, case.question))
        lead = f"You asked: {case.question}\n" if is_asked else ""
        case = replace(
            case, evidence=tuple(lead + text for text in current), prompt_text=(*said, *earlier)
        )
        is_prose = read_answer(answer, expected=case.schema is not None) is None
        if only_asks(answer, transcript):
            reason = "The answer only asks the user for something."
            self._verdicts.append(checker.record(unscored(case, Status.DECLINED, reason)))
            return None
        faults = report_faults(
            answer, case.question, transcript, (*earlier, *current), list(self._schemas)
        )
        if is_prose and (found := list(faults)):
            case = replace(case, answer=replace(case.answer, text=answer))
            self._flag(case, found[0][1], (claim for claim, _ in found))
            return None
        return checker, case

    def _ruling(self) -> Ruling:
        verdict = self._verdicts[-1]
        if self._gate.actions.delivers(verdict):
            return Ruling(verdict)
        return self._withheld(verdict, text_fits=self._case.schema is None)
