"""Rules on tool calls, before any of them runs."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.agents.calls import CallComparison, calls_text, claim_path, claim_place
from semantic_entropy_guard.agents.conversation import spoken
from semantic_entropy_guard.agents.messages import in_conversation, is_unbacked, message_case
from semantic_entropy_guard.agents.scoring import call_verifier, scoring_with
from semantic_entropy_guard.agents.sources import untraced
from semantic_entropy_guard.agents.step import Check, Ruling, Step
from semantic_entropy_guard.agents.transcript import Decision, ToolCall, as_json
from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.errors import HallucinationError, SetupError
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.scorer import MAX_ANSWER_LENGTH
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Claim, Status, Verdict

logger = logging.getLogger(__name__)

MAX_BLOCKED_STEPS = 3  # in one turn; the last of them ends it


class CallStep(Step):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        calls = self._decision.calls
        self._open = [n for n, call in enumerate(calls) if not self._gate.rule(call.name).skip]
        self._blocks: dict[int, tuple[str, Verdict]] = {}

    def render(self, decision: Decision) -> str:
        if not decision.calls:
            return as_json({"reply": decision.text}) if decision.text.strip() else ""
        return calls_text(list(map(self._compared, decision.calls)))

    def _compared(self, call: ToolCall) -> ToolCall:
        if not isinstance(call.arguments, Mapping):
            return ToolCall(call.name, None)
        ignored = self._gate.rule(call.name).ignore
        return ToolCall(call.name, {k: v for k, v in call.arguments.items() if k not in ignored})

    def plan(self) -> Check | None:
        checker, case, standing = self._gate.checker, self._case, self._transcript.standing_blocks()
        if not self._open:
            reason = "Not checked: the tool's rule skips it."
            self._verdicts.append(checker.record(unscored(case, Status.SKIPPED, reason)))
            return None
        comparer = Comparer(*checker.scoring.models.load())
        is_read = call_verifier(checker.scoring) is not None
        trace = partial(untraced, transcript=self._transcript, comparer=comparer)
        new = set()
        for index in list(self._open):
            call = self._compared(self._decision.calls[index])
            schema, rule = self._schemas.get(call.name, {}), self._gate.rule(call.name)
            own = replace(case, metadata={**case.metadata, "tools": [call.name]})
            if notice := standing.get(call.name):
                reason = f"{call.name[:200]!r} was blocked before, and nothing new has come since."
                self._blocks[index] = notice, self._flag(own, reason)
            elif found := list(trace(call, schema, rule, numbers=not is_read)):
                claims = [replace(c, path=claim_path(index, call.name, c.path)) for c, _ in found]
                notice = notices.unsourced(fault for _, fault in found)
                self._blocks[index] = notice, self._flag(own, found[0][1], claims)
            else:
                if is_read and any(trace(call, schema, rule, numbers=True)):
                    new.add(index)
                continue
            self._open.remove(index)
        if not self._open:
            return None
        compare = partial(CallComparison, checked=self._open, schemas=self._schemas, new=new)
        case = in_conversation(case, self._transcript) if is_read else case
        return scoring_with(checker, compare), case

    def _ruling(self) -> Ruling:
        actions, last = self._gate.actions, self._verdicts[-1]
        blocks = self._blocks | (self._doubted(last) if last.withheld else {})
        blocks = {n: block for n, block in blocks.items() if not actions.delivers(block[1])}
        if not blocks:
            return Ruling(last, keeps_text=actions.on_flag == "pass" or self._text_holds())
        verdict = blocks[min(blocks)][1]
        if actions.raises(verdict):
            raise HallucinationError(verdict)
        blocked = sum(not all(result.ran for result in step) for step in self._transcript.steps)
        refusable = all(self._gate.can_refuse(self._decision.calls[n].name) for n in blocks)
        if not refusable or blocked + 1 >= MAX_BLOCKED_STEPS:
            return self._withheld(verdict)
        return Ruling(verdict, blocks, keeps_text=False)

    def _text_holds(self) -> bool:
        """Whether what is said beside the calls may be shown, by the evidence alone."""
        checker, text = self._gate.checker, spoken(without_reasoning(self._decision.text))
        if not text or not checker.sampling.rate:
            return True
        if len(text) > MAX_ANSWER_LENGTH:
            return False
        case = replace(self._case, answer=Generation(text))
        try:
            self._transcript.require_within_limit()
            with Deadline(checker.sampling.max_seconds, len(text)).applied():
                return not is_unbacked(
                    message_case(case, self._transcript, self._schemas, checker), checker
                )
        except SetupError:
            raise
        except Exception as error:
            logger.error("The text beside a tool call could not be checked", exc_info=error)
            return False

    def _doubted(self, verdict: Verdict) -> dict[int, tuple[str, Verdict]]:
        """The sampled calls that the verdict is against. Its other calls may still run."""
        if verdict.status == Status.UNVERIFIED:
            return dict.fromkeys(self._open, (notices.UNCHECKED, verdict))
        if not self._open:  # the rules have dealt with every call
            return {}
        rule = self._gate.checker.rule
        risky: Sequence[Claim] = [
            claim
            for claim in verdict.claims
            if (rule.max_entropy is not None and claim.alternatives)
            or (rule.max_risk is not None and rule.calibrated(claim.risk) > rule.max_risk)
        ]
        by_call: dict[int, list[Claim]] = {}
        for claim in risky or verdict.claims:
            by_call.setdefault(claim_place(claim)[0], []).append(claim)
        return {index: (_notice(claims), verdict) for index, claims in by_call.items()}


def _notice(claims: Sequence[Claim]) -> str:
    is_read = max(claims, key=lambda claim: claim.risk).grounding is not None
    arguments = (name for _, name in map(claim_place, claims) if name)
    return notices.unbacked(arguments) if is_read else notices.unsure(arguments)
