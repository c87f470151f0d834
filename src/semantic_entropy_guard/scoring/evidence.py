"""Checks claims against the evidence: passages, tool outputs, and what the prompt supplied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.scoring.reading import Reading
from semantic_entropy_guard.scoring.risk import doubt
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
        self.source = Source([*case.evidence, *case.prompt_text], comparer)
        # Whether the answer should follow from it, so that silence counts against the answer.
        self.is_binding = any(passage.strip() for passage in case.evidence) or self._is_on_topic(
            case, Reading(answer)
        )

    def ground(self, claims: Sequence[str]) -> list[Grounding | None]:
        """For each claim, how the evidence stands to it; `None` where it has no bearing."""
        readings = [Reading(claim) for claim in claims]
        windows = {
            claim.text: [self.source.excerpt(claim, size) for size in _WINDOW_WORDS]
            for claim in readings
            if self.source.sentences and (self.is_binding or self._touches(claim))
        }
        self._comparer.judge([(w, claim) for claim, some in windows.items() for w in some])
        return [self._grounding(claim, windows.get(claim)) for claim in claims]

    def _grounding(self, claim: str, windows: list[str] | None) -> Grounding | None:
        if not windows:
            return None
        rows = self._comparer.judge([(window, claim) for window in windows])
        if Reading(claim).figures.misquotes(Reading(windows[-1]).figures):
            rows[:] = 0, 0, 1  # 5 g for 5 mg, whatever the judge may say
        backing = rows[:, ENTAILMENT]
        found = Grounding(
            tuple(backing.tolist()),
            tuple(rows[:, CONTRADICTION].tolist()),
            windows[int((backing > 0.5).argmax())],
        )
        return found if self.is_binding or found.contradiction > _CLEARLY else None

    def _is_on_topic(self, case: Case, answer: Reading) -> bool:
        """Whether the prompt's statements are about the question, or the answer draws on them."""
        statements = [s for text in case.prompt_text for s in sentences(text)]
        facts = Source(
            ["\n".join(s for s in statements if not _INSTRUCTION.match(s))], self._comparer
        )
        if not facts.sentences:
            return False
        question = Reading(case.question)
        new_words = answer.words - question.words
        if word_count(answer.text) >= 20 and share_found(new_words, facts.whole.words) >= 0.5:
            return True  # a summary or an extraction, whose question names no topic
        best = facts.sentences[facts.ranked(question)[0]]
        if len(question.words) > 1 and share_found(question.words, best.words) >= _TOPIC_SHARE:
            return True
        cosines = self._comparer.cosines([question.text], [best.text])
        return cosines is not None and bool(cosines[0, 0] >= _TOPIC_COSINE)

    def _touches(self, claim: Reading) -> bool:
        """NLI models call unrelated texts contradictory, so those are never shown to them."""
        best = self.source.sentences[self.source.ranked(claim)[0]]
        if len(claim.words & best.words) >= 2:
            return True
        cosines = self._comparer.cosines([claim.text], [best.text])
        return cosines is not None and bool(cosines[0, 0] >= _RELATED_COSINE)
