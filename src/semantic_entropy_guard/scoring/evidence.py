"""Checks claims against the evidence: passages, tool outputs, and what the prompt supplied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.scoring.fields.arithmetic import is_result
from semantic_entropy_guard.scoring.risk import doubt
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.quantities import Figures
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import share_found, word_count

_WINDOW_WORDS = (60, 220)  # a close look, then a wide one
_INSTRUCTION = re.compile(
    r"(?:please |always |only |never |do not |don't )*"
    r"(?:you are (?:an?|the)|you're an?|you (?:will|should)|your (?:task|job|role)"
    r"|if you (?:do|can)|answer|respond|reply|use|be|keep|write|say|tell|give|help|act|summari[sz]e"
    r"|extract|explain|cite|avoid|follow|read|make up|given the)\b|[\w ]{1,30}:$|.*\?$",
    re.IGNORECASE,
)
# What users say about themselves, or have heard, is no source.
_REMARK = re.compile(r"(?:(?:hi|hello|hey|so|well)\W+)?(?:I|my|someone|we're)\b", re.IGNORECASE)
_ASKS_FOR_A_SUM = re.compile(r"\bhow (?:many|much)\b|\btotal\b", re.IGNORECASE)
_MIN_DOCUMENT_WORDS = 25  # less isn't expected to hold the whole answer
# Prompt text is about the question from this much of its words, or this close an embedding.
_TOPIC_SHARE, _TOPIC_COSINE = 0.66, 0.5
_RELATED_COSINE, _CLEARLY = 0.35, 0.9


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
    def signals(self) -> dict[str, float]:
        return {
            "ungrounded": doubt(self.entailment),
            "contradicted": self.contradiction,
            "refuted": float(self.contradiction > _CLEARLY),
        }


class Evidence:
    def __init__(self, case: Case, answer: str, comparer: Comparer) -> None:
        self._comparer = comparer
        self._question = ParsedText(case.question)
        self.source = Source([*case.evidence, *case.prompt_text], comparer)
        # Whether the answer should follow from it, so that silence counts against the answer.
        self.is_binding = any(passage.strip() for passage in case.evidence) or self._is_on_topic(
            case.prompt_text, ParsedText(answer)
        )

    def ground(self, claims: Sequence[str]) -> list[Grounding | None]:
        """For each claim, how the evidence stands to it; `None` where it has no bearing."""
        parsed = [ParsedText(claim) for claim in claims]
        windows = {
            claim.text: [self.source.excerpt(claim, size) for size in _WINDOW_WORDS]
            for claim in parsed
            if self.source.sentences and (self.is_binding or self._touches(claim))
        }
        self._comparer.judge([(w, claim) for claim, some in windows.items() for w in some])
        return [self._grounding(claim, windows.get(claim)) for claim in claims]

    def _grounding(self, claim: str, windows: list[str] | None) -> Grounding | None:
        if not windows:
            return None
        rows = self._comparer.judge([(window, claim) for window in windows])
        stated, shown = ParsedText(claim).figures, ParsedText(windows[-1]).figures
        if stated.misquotes(shown) or self._invents_address(stated):
            rows[:] = 0, 0, 1  # whatever the judge may say
        backing = rows[:, ENTAILMENT]
        found = Grounding(
            tuple(backing.tolist()),
            tuple(rows[:, CONTRADICTION].tolist()),
            windows[int((backing > 0.5).argmax())],
        )
        if self.is_binding or found.entailment > _CLEARLY:
            return found
        objects = found.contradiction > _CLEARLY and not self._is_calculated(stated, shown)
        return found if objects else None

    def _invents_address(self, stated: Figures) -> bool:
        if not stated.addresses or not (self.is_binding or self.source.whole.figures.addresses):
            return False
        known = f"{self.source.whole.text} {self._question.text}".casefold()
        return any(
            not re.search(rf"(?<![\w.+-])(?:www\.)?{re.escape(a)}(?![\w-])", known)
            for a in stated.addresses
        )

    def _is_calculated(self, stated: Figures, shown: Figures) -> bool:
        """The judge takes the result of a word problem for a contradiction."""
        operands = [
            float(one.number) for one in shown.quantities | self._question.figures.quantities
        ]
        return bool(_ASKS_FOR_A_SUM.search(self._question.text)) and any(
            is_result(one.number, operands, of_many=True) for one in stated.missing_from(shown)
        )

    def _is_on_topic(self, prompt_text: Sequence[str], answer: ParsedText) -> bool:
        """Whether the prompt's statements are about the question, or the answer draws on them."""
        prompt = (s for text in prompt_text for s in sentences(text))
        statements = [s for s in prompt if not (_INSTRUCTION.match(s) or _REMARK.match(s))]
        facts, question = Source(statements, self._comparer), self._question
        if word_count(facts.whole.text) < _MIN_DOCUMENT_WORDS:
            return False
        new_words = answer.words - question.words
        if word_count(answer.text) >= 20 and share_found(new_words, facts.whole.words) >= 0.5:
            return True  # a summary or an extraction, whose question names no topic
        best = facts.sentences[facts.ranked(question)[0]]
        if len(question.words) > 1 and share_found(question.words, best.words) >= _TOPIC_SHARE:
            return True
        cosines = self._comparer.cosines([question.text], [best.text])
        return cosines is not None and bool(cosines[0, 0] >= _TOPIC_COSINE)

    def _touches(self, claim: ParsedText) -> bool:
        """NLI models call unrelated texts contradictory, so those are never shown to them."""
        best = self.source.sentences[self.source.ranked(claim)[0]]
        if _REMARK.match(best.text):
            return False
        if len(claim.words & best.words) >= 2:
            return True
        cosines = self._comparer.cosines([claim.text], [best.text])
        return cosines is not None and bool(cosines[0, 0] >= _RELATED_COSINE)
