"""Checks claims against the evidence: passages, tool outputs, and what the prompt supplied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.scoring.fields.arithmetic import is_result
from semantic_entropy_guard.scoring.relevance import is_on_topic, touches
from semantic_entropy_guard.scoring.risk import doubt
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.quantities import Figures, Quantity

_CLOSE_WORDS, _WIDE_WORDS = 60, 220  # the windows of the evidence that a claim is judged against
_SETTLED = 0.95  # entailment from which neither the wide window nor samples can flag a sentence
_METHOD = re.compile(r"\b(\w+)\.(\w+)\(")
_ASKS_FOR_A_SUM = re.compile(r"\bhow (?:many|much)\b|\btotal\b", re.IGNORECASE)
_CLEARLY = 0.9


@dataclass(frozen=True)
class Grounding:
    """What the judge made of one claim and each window of the evidence."""

    entailments: tuple[float, ...]
    contradictions: tuple[float, ...]
    window: str  # the one that backs the claim best, or failing that the closest

    @property
    def entailment(self) -> float:
        return max(self.entailments)

    @property
    def contradiction(self) -> float:
        return min(max(self.contradictions), 1 - self.entailment)

    @property
    def is_settled(self) -> bool:
        return self.entailment >= _SETTLED

    @property
    def is_refuted(self) -> bool:
        return self.contradiction > _CLEARLY

    @property
    def signals(self) -> dict[str, float]:
        return {
            "ungrounded": doubt(self.entailment),
            "contradicted": self.contradiction,
            "refuted": float(self.is_refuted),
        }


class Evidence:
    def __init__(self, case: Case, answer: str, comparer: Comparer) -> None:
        self._comparer = comparer
        self.question = ParsedText(case.question)
        self.source = Source([*case.evidence, *case.prompt_text], comparer)
        # Whether the answer should follow from it, so that silence counts against the answer.
        self.is_binding = any(passage.strip() for passage in case.evidence) or is_on_topic(
            self.source, self.question, ParsedText(answer), comparer
        )

    def ground(self, claims: Sequence[str]) -> list[Grounding | None]:
        """For each claim, how the evidence stands to it; `None` where it has no bearing."""
        bearing = self._bearing(claims)
        found = {claim: ruled for claim in bearing if (ruled := self._by_rule(claim))}
        close = self._judged([claim for claim in bearing if claim not in found], [_CLOSE_WORDS])
        unsettled = [claim for claim, one in close.items() if not one.is_settled]
        found |= close | self._judged(unsettled, [_CLOSE_WORDS, _WIDE_WORDS])
        counted = {claim.text: one for claim, one in found.items() if self._counts(claim, one)}
        return [counted.get(claim) for claim in claims]

    def refute(self, claims: Sequence[str]) -> list[Grounding | None]:
        """`None` for each claim that the judge doesn't find contradicted in both windows."""
        close = self._judged(self._bearing(claims), [_CLOSE_WORDS])
        doubted = [claim for claim, one in close.items() if one.is_refuted]
        refuted = {
            claim.text: one
            for claim, one in self._judged(doubted, [_CLOSE_WORDS, _WIDE_WORDS]).items()
            if min(one.contradictions) > _CLEARLY and self._counts(claim, one)
        }
        return [refuted.get(claim) for claim in claims]

    def new_figures(self, claim: ParsedText) -> set[Quantity]:
        """Those that neither the question nor the evidence has."""
        new = set(claim.figures.unsourced(self.question.figures))
        return new and new.intersection(claim.figures.unsourced(self.source.whole.figures))

    def _bearing(self, claims: Sequence[str]) -> list[ParsedText]:
        parsed = map(ParsedText, dict.fromkeys(claims) if self.source.sentences else ())
        return [
            claim
            for claim in parsed
            if self.is_binding or touches(self.source, claim, self._comparer)
        ]

    def _by_rule(self, claim: ParsedText) -> Grounding | None:
        """What needs no judge, and holds whatever it may say."""
        if claim in self.source.sentences:
            return Grounding((1.0,), (0.0,), claim.text)
        stated = claim.figures
        misquotes = any(one.unit for one in stated.quantities) and stated.misquotes(
            self._shown(claim)
        )
        if misquotes or self._invents_address(stated) or self._invents_method(claim):
            return Grounding((0.0,), (1.0,), self.source.excerpt(claim, _CLOSE_WORDS))
        return None

    def _judged(
        self, claims: Sequence[ParsedText], sizes: Sequence[int]
    ) -> dict[ParsedText, Grounding]:
        windows = {c: [self.source.excerpt(c, size) for size in sizes] for c in claims}
        rows = self._comparer.judge([(w, c.text) for c, some in windows.items() for w in some])
        return {
            claim: Grounding(
                tuple(own[:, ENTAILMENT].tolist()),
                tuple(own[:, CONTRADICTION].tolist()),
                some[int((own[:, ENTAILMENT] > 0.5).argmax())],
            )
            for (claim, some), own in zip(
                windows.items(), rows.reshape(-1, len(sizes), 3), strict=True
            )
        }

    def _counts(self, claim: ParsedText, found: Grounding) -> bool:
        """Text that the answer needn't follow from counts only where it is clear."""
        if self.is_binding or found.entailment > _CLEARLY:
            return True
        return found.is_refuted and not self._is_calculated(claim.figures, self._shown(claim))

    def _shown(self, claim: ParsedText) -> Figures:
        return Figures(self.source.excerpt(claim, _WIDE_WORDS))

    def _invents_method(self, claim: ParsedText) -> bool:
        """Whether it calls `client.read(` where the evidence has other methods of `client`."""
        known = self.source.whole.text
        return any(
            re.search(rf"\b{owner}\.\w+\(", known)
            and not re.search(rf"\b{method}\b", f"{known} {self.question.text}")
            for owner, method in set(_METHOD.findall(claim.text))
        )

    def _invents_address(self, stated: Figures) -> bool:
        if not stated.addresses or not (self.is_binding or self.source.whole.figures.addresses):
            return False
        known = f"{self.source.whole.text} {self.question.text}".casefold()
        return any(
            not re.search(rf"(?<![\w.+-])(?:www\.)?{re.escape(a)}(?![\w-])", known)
            for a in stated.addresses
        )

    def _is_calculated(self, stated: Figures, shown: Figures) -> bool:
        """The judge takes the result of a word problem for a contradiction."""
        operands = [
            float(one.number) for one in shown.quantities | self.question.figures.quantities
        ]
        return bool(_ASKS_FOR_A_SUM.search(self.question.text)) and any(
            is_result(one.number, operands, of_many=True) for one in stated.missing_from(shown)
        )
