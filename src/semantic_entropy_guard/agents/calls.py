"""Scores tool calls: against the conversation, and against those that the samples would make."""

import re
from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from semantic_entropy_guard.agents.arguments import compare_arguments
from semantic_entropy_guard.agents.conversation import call_claim
from semantic_entropy_guard.agents.transcript import ToolCall, as_json
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.claims import split_claims
from semantic_entropy_guard.scoring.fields.alignment import align, in_order_of
from semantic_entropy_guard.scoring.fields.parsing import read_sample
from semantic_entropy_guard.scoring.fields.place import Place, Schema
from semantic_entropy_guard.scoring.fields.structured import dissent_risk
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.risk import log_odds
from semantic_entropy_guard.verdict import Claim

# How far a sample agrees that lacks the call. Weak dissent blocks only if nearly all share it.
_WEAK_DISSENT, _MAY_COME_LATER = 0.4, 0.75
# The verifier learnt from calls of which a third were wrong. Of an agent's, about 1 in 20 may be.
_PRIOR_SHIFT = log_odds(1 / 20) - log_odds(1 / 3)
_PATH = re.compile(r"(\d+):[^(]*(?:\((.*)\))?", re.DOTALL)

Arguments = dict[str, Any]


def calls_text(calls: Sequence[ToolCall]) -> str:
    return as_json([{"tool": call.name, "arguments": call.arguments} for call in calls])


def claim_path(index: int, tool: str, argument: str | None = None) -> str:
    """Such as `0:refund(amount)`; without the brackets it is the choice of tool."""
    return f"{index}:{tool}" + ("" if argument is None else f"({argument})")


def claim_place(claim: Claim) -> tuple[int, str | None]:
    """The call and the argument that a claim is about."""
    match = _PATH.fullmatch(claim.path or "")
    assert match is not None
    return int(match[1]), match[2]


class CallComparison:
    """Scores the `checked` ones of a decision's calls. The riskiest argument decides."""

    def __init__(
        self,
        job: Job,
        checked: Sequence[int],
        schemas: Mapping[str, Schema],
        new: Container[int] = (),
    ) -> None:
        """`new` are the calls with a number that has no source, among which errors aren't rare."""
        self._new = new
        if not (calls := _read(job.answer)):
            raise ValueError("the call's arguments are too many or nest too deeply")
        self._job, self._calls, self._checked, self._schemas = job, calls, checked, schemas
        self._readings = {n: self._reading(n) for n in checked} if job.verifier else {}

    def _reading(self, index: int) -> Claim:
        """What the verifier makes of a call, put down to the argument that it doubts."""
        job, (name, arguments) = self._job, self._calls[index]
        text = call_claim(ToolCall(name, arguments))
        parts = [part.text for part in split_claims(text)]
        found = zip(parts, job.verify(parts, job.case.evidence), strict=True)
        part, worst = max(found, key=lambda one: one[1].unsupported)
        words = tuple(part[start:end] for start, end in worst.words)
        fields = align(arguments or {}, [], Place())
        blamed = [f.place.path for f in fields if words and all(w in f.value.text for w in words)]
        shift = 0 if index in self._new else _PRIOR_SHIFT
        signals = {"evidence.unsupported": log_odds(worst.unsupported) + shift}
        return Claim(
            text,
            risk=job.risk_model.risk(signals),
            path=claim_path(index, name, blamed[0] if blamed else None),
            grounding=1 - worst.unsupported,
            evidence=worst.passage,
            words=words,
        )

    def assess(self, samples: Sequence[str]) -> Assessment:
        sampled = [_read(sample) for sample in samples]
        partners = [self._partners(calls) for calls in sampled]
        claims = list(self._readings.values())
        differences: list[list[Hashable]] = [[] for _ in samples]
        for index in self._checked if samples else ():
            name, arguments = self._calls[index]
            others = [found.get(index) for found in partners]
            choice = [
                1.0 if other is not None else self._without(index, calls, found)
                for other, calls, found in zip(others, sampled, partners, strict=True)
            ]
            rivals = [", ".join(name for name, _ in calls) or "no call" for calls in sampled]
            rows: list[tuple[str | None, str, list[float], list[str]]] = [
                (None, name, choice, rivals)
            ]
            having = [n for n, other in enumerate(others) if other is not None]
            theirs = [other for other in others if other is not None]
            schema = self._schemas.get(name, {})
            for field in compare_arguments(arguments or {}, theirs, schema, self._job.comparer):
                votes, texts = list(choice), [""] * len(samples)
                for n, vote, other in zip(having, field.agreements, field.others, strict=True):
                    votes[n], texts[n] = vote, other.text
                if votes != choice or min(choice) == 1:  # else the choice of tool says it all
                    rows.append((field.place.path, field.value.text, votes, texts))
            for argument, text, votes, texts in rows:
                path = claim_path(index, name, argument)
                against = [n for n, vote in enumerate(votes) if vote < 0.5]
                for n in against:
                    differences[n].append((path, texts[n]))
                claim = Claim(text, dissent_risk(votes), path=path, support=fmean(votes))
                alternatives = dict.fromkeys(texts[n] for n in against if texts[n])
                claims.append(replace(claim, alternatives=tuple(alternatives)))
        return self._assessment(claims, differences)

    def _assessment(self, claims: list[Claim], differences: list[list[Hashable]]) -> Assessment:
        worst = max(claims, key=lambda claim: claim.risk)
        index, argument = claim_place(worst)
        groups: dict[Hashable, list[int]] = {(): [0]}
        for sample, found in enumerate(differences, 1):
            groups.setdefault(tuple(found), []).append(sample)
        tool = repr(self._calls[index][0][:200])
        matter = f"the argument {argument[:200]!r} of" if argument else None
        supports = [claim.support for claim in claims if claim.support is not None]
        groundings = [claim.grounding for claim in claims if claim.grounding is not None]
        return Assessment(
            risk=worst.risk,
            support=min(supports, default=None),
            grounding=min(groundings, default=None),
            groups=list(groups.values()),
            concern=f"The samples disagree on {matter or 'whether to call'} {tool}."
            if worst.grounding is None
            else f"The conversation doesn't back {matter or 'the call to'} {tool}.",
            claims=tuple(claims),
        )

    def _partners(self, theirs: Sequence[tuple[str, Arguments | None]]) -> dict[int, Arguments]:
        """For each call, the arguments of the sample's most similar call to the same tool."""
        partners: dict[int, Arguments] = {}
        for tool in self._schemas.keys() & {name for name, _ in self._calls}:
            mine = {n: one for n, (name, one) in enumerate(self._calls) if name == tool}
            others = [one for name, one in theirs if name == tool and one is not None]
            paired = in_order_of(list(mine.values()), others, Place())
            partners |= {n: one for n, one in zip(mine, paired, strict=False) if one is not None}
        return partners

    def _without(
        self,
        index: int,
        theirs: Sequence[tuple[str, Arguments | None]],
        partners: Mapping[int, Arguments],
    ) -> float:
        """How far a sample agrees with a call that it doesn't make."""
        if not theirs or any(one is None or name not in self._schemas for name, one in theirs):
            return 0.0
        if len(partners) < len(theirs):  # it takes another step, which may only come first
            return _WEAK_DISSENT
        if any(self._calls[n] == self._calls[index] for n in partners):
            return 0.0
        is_backed = index in self._readings and self._readings[index].risk < 0.5
        return _MAY_COME_LATER if is_backed else _WEAK_DISSENT


def _read(text: str) -> list[tuple[str, Arguments | None]]:
    data = read_sample(text)
    return [(call["tool"], call["arguments"]) for call in data] if isinstance(data, list) else []
