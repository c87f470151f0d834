"""Rules on tool calls, before any of them runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.agents.calls import CallComparison, calls_text, claim_path, claim_place
from semantic_entropy_guard.agents.evidence import evidence
from semantic_entropy_guard.agents.report import report_faults
from semantic_entropy_guard.agents.scoring import scoring_with
from semantic_entropy_guard.agents.sourcing import faults
from semantic_entropy_guard.agents.step import Check, Ruling, Step
from semantic_entropy_guard.agents.transcript import Decision, ToolCall, as_json
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.errors import HallucinationError
from semantic_entropy_guard.scoring.scorer import MAX_ANSWER_LENGTH
from semantic_entropy_guard.verdict import Claim, Status, Verdict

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
        for index in list(self._open):
            call = self._compared(self._decision.calls[index])
            schema, rule = self._schemas.get(call.name, {}), self._gate.rule(call.name)
            own = replace(case, metadata={**case.metadata, "tools": [call.name]})
            if notice := standing.get(call.name):
                reason = f"{call.name[:200]!r} was blocked before, and nothing new has come since."
                self._blocks[index] = notice, self._flag(own, reason)
            elif found := list(faults(call.arguments or {}, schema, rule, self._transcript)):
                claims = [replace(c, path=claim_path(index, call.name, c.path)) for c, _ in found]
                notice = notices.unsourced(fault for _, fault in found)
                self._blocks[index] = notice, self._flag(own, found[0][1], claims)
            else:
                continue
            self._open.remove(index)
        if not self._open:
            return None
        return scoring_with(
            checker, lambda s: CallComparison(s.answer, self._open, self._schemas, s.comparer)
        ), case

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
        """Whether what is said beside the calls keeps the rules for a final answer."""
        text, transcript = self._decision.text, self._transcript
        if not text or len(text) > MAX_ANSWER_LENGTH:
            return not text
        told = evidence([*transcript.earlier_results, *transcript.results], text)
        return not any(
            report_faults(text, self._case.question, transcript, told, list(self._schemas))
        )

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
        places = list(map(claim_place, risky or verdict.claims))
        return {
            index: (notices.unsure(name for n, name in places if n == index and name), verdict)
            for index, _ in places
        }
