"""Takes one decision of an agent to a ruling. Every adapter goes through here."""

import logging
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.agents.rules import ToolRule, require_known
from semantic_entropy_guard.agents.transcript import Decision, Transcript
from semantic_entropy_guard.capture.prompts import find_question
from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.checking.repair import ask_again, checking_all
from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.decision.actions import DEFAULT_REPLY, Actions
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.sampling.failures import without_keys
from semantic_entropy_guard.sampling.resampler import Resampler
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.scoring.fields.place import Schema
from semantic_entropy_guard.scoring.scorer import MAX_ANSWER_LENGTH
from semantic_entropy_guard.verdict import Claim, Status, Verdict

logger = logging.getLogger(__name__)

Check = tuple[Checker, Case]


@dataclass(frozen=True)
class Gate:
    """The settings of one guarded agent."""

    checker: Checker
    actions: Actions
    rules: Mapping[str, ToolRule]
    refusable: Container[str] | None = None  # the tools whose runner heeds a block, if not all
    sentences: bool = False  # whether its answer's sentences are sent as they pass

    def can_refuse(self, tool: str) -> bool:
        """If not, the only way to keep a call from running is to withhold the whole step."""
        return self.refusable is None or tool in self.refusable

    def rule(self, tool: str) -> ToolRule:
        return self.rules.get(tool) or ToolRule()


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict  # the one that speaks for the step
    # For each call that must not run, by its position: what the model is told, and why.
    blocks: Mapping[int, tuple[str, Verdict]] = field(default_factory=dict)
    ends: bool = False  # whether `reply` takes the place of the whole decision
    reply: Any = None
    keeps_text: bool = True  # whether what was said beside the calls may be shown


class Step:
    """`origin` has the run's id and metadata, and for a structured answer its schema."""

    def __init__(
        self,
        gate: Gate,
        transcript: Transcript,
        schemas: Mapping[str, Schema],
        decision: Decision,
        origin: Case,
    ) -> None:
        require_known(gate.rules, schemas)
        self._gate, self._transcript, self._schemas = gate, transcript, schemas
        self._decision, self._is_structured = decision, origin.schema is not None
        place = {
            "agent_step": len(transcript.steps) + 1,
            "tools": [call.name for call in decision.calls],
        }
        self.text = self.render(decision)
        self._case = replace(
            origin,
            question=find_question(transcript.request[-MAX_ANSWER_LENGTH:]),
            answer=replace(origin.answer, text=self.text),
            metadata={**origin.metadata, **place},
        )
        self._verdicts: list[Verdict] = []
        self._resampler: Resampler | None = None

    def render(self, decision: Decision) -> str:
        """A decision as the text to compare."""
        raise NotImplementedError

    def judge(self, resampler: Resampler | None) -> Ruling:
        """Without a resampler, whatever needs samples is unverified."""
        if (check := self._prepare(resampler)) and resampler:
            self._verdicts.append(check[0].check(check[1], resampler))
        return self._ruling()

    async def ajudge(self, resampler: Resampler | None) -> Ruling:
        if (check := await off_loop(self._prepare, resampler)) and resampler:
            self._verdicts.append(await check[0].acheck(check[1], resampler))
        return await off_loop(self._ruling)

    def by_rules_alone(self) -> Verdict | Case:
        """The verdict, where it takes no samples to reach one, or else the case to sample."""
        return check[1] if (check := self._planned()) else self._verdicts[-1]

    def with_tools(self, reply: str) -> str:
        """A user who isn't told what has run may ask for it again. Other texts stay as written."""
        if reply != DEFAULT_REPLY:
            return reply
        ran = ((r.call.name, r.is_error) for r in self._transcript.results if r.ran)
        return notices.with_tools(reply, ran)

    def repaired(self, resampler: Resampler | None, verdict: Verdict) -> str | None:
        """The model's second answer, if it passes as a step of its own."""
        checker = checking_all(self._gate.checker)
        if resampler is None or (answer := ask_again(checker, resampler, verdict)) is None:
            return None
        gate = replace(self._gate, checker=checker, actions=Actions(reply=""))
        origin = replace(self._case, metadata={**self._case.metadata, "repairs": verdict.id})
        step = type(self)(gate, self._transcript, self._schemas, Decision(answer.text), origin)
        return answer.text if step.judge(resampler).verdict.status == Status.PASSED else None

    def plan(self) -> Check | None:
        """Apply the rules that need no samples, and say what is left to sample."""
        raise NotImplementedError

    def _ruling(self) -> Ruling:
        raise NotImplementedError

    def _prepare(self, resampler: Resampler | None) -> Check | None:
        self._resampler = resampler
        if (check := self._planned()) and resampler is None:
            self._give_up("it came from no model call that could be repeated")
        return check

    def _planned(self) -> Check | None:
        checker = self._gate.checker
        if not checker.sampling.rate:  # nothing is checked, so no rule applies and no model loads
            reason = "Not checked: only 0% of answers are."
            self._verdicts.append(checker.record(unscored(self._case, Status.SKIPPED, reason)))
            return None
        try:
            self._transcript.require_within_limit()
            if (length := len(self._case.answer.text)) > MAX_ANSWER_LENGTH:
                raise ValueError(f"it may have {MAX_ANSWER_LENGTH:,} characters, not {length:,}")
            with Deadline(checker.sampling.max_seconds, length).applied():
                return self.plan()
        except SetupError:
            raise
        except Exception as error:  # a limit that was passed, or a judge that is down
            logger.error("An agent's step could not be checked", exc_info=error)
            self._give_up(without_keys(str(error)))
            return None

    def _give_up(self, cause: str) -> None:
        self._verdicts.append(self._gate.checker.unverified(self._case, cause))

    def _flag(self, case: Case, reason: str, claims: Iterable[Claim] = ()) -> Verdict:
        verdict = replace(unscored(case, Status.FLAGGED, reason), risk=1.0, claims=tuple(claims))
        self._verdicts.append(self._gate.checker.record(verdict))
        return verdict

    def _withheld(self, verdict: Verdict, *, text_fits: bool = True) -> Ruling:
        reply = self._gate.actions.substitute(
            verdict,
            text_fits=text_fits,
            text=None if self._decision.calls else self.text,
            repair=partial(self.repaired, self._resampler),
        )
        reply = self.with_tools(reply) if isinstance(reply, str) else reply
        return Ruling(verdict, ends=True, reply=reply)
