"""Scores an answer as one statement: the way for a word, a phrase or a sentence."""

import math
from collections.abc import Sequence
from statistics import fmean

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.clustering import Meanings, in_context
from semantic_entropy_guard.scoring.entropy import entropy_nats, shares
from semantic_entropy_guard.scoring.reading import Reading
from semantic_entropy_guard.scoring.risk import doubt
from semantic_entropy_guard.scoring.subject import Subject
from semantic_entropy_guard.text.words import share_found


class WholeAnswer:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def assess(self, samples: Sequence[str]) -> Assessment:
        subject = self._subject
        question = subject.case.question
        meanings = Meanings(question, [subject.answer, *samples], subject.comparer)
        agreements = [self._agreement(meanings, index) for index in meanings.index_of[1:]]
        support, overlap, cosine, uncontradicted = map(fmean, zip(*agreements, strict=True))
        agreeing = len(meanings.groups[0]) - 1
        signals = {
            "entropy": entropy_nats(shares(meanings.groups)) / math.log(len(samples) + 1),
            "dissent": 1 - support,
            "other_words": 1 - overlap,
            "distance": 1 - cosine,
            "samples_contradict": 1 - uncontradicted,
            "other_cluster": 1 - agreeing / len(samples),
        }
        concern = f"Only {agreeing} of {len(samples)} samples mean the same as the answer"
        (grounding,) = subject.evidence.ground([in_context(question, subject.answer)])
        if grounding:
            signals |= {
                "has_evidence": 1,
                "ungrounded": doubt(grounding.entailment),
                "contradicted": grounding.contradiction,
            }
            if grounding.entailment < 0.5:
                stance = "contradicts" if grounding.contradiction > 0.5 else "doesn't back"
                concern = (
                    f"{concern}, and the evidence {stance} it"
                    if agreeing * 2 <= len(samples)
                    else f"Most samples agree with the answer, but the evidence {stance} it"
                )
        return Assessment(
            risk=subject.risk_model.risk("answer", signals),
            support=support,
            grounding=grounding.entailment if grounding else None,
            groups=meanings.groups,
            concern=f"{concern}.",
            signals=[("answer", signals)],
        )

    def _agreement(self, meanings: Meanings, index: int) -> tuple[float, float, float, float]:
        """How far one sample backs the answer: by entailment, by words, by embedding."""
        if index == 0:
            return 1, 1, 1, 1
        if meanings.vetoed(index, 0):
            return 0, 0, 0, 0
        judged = self._subject.comparer.judged.get(meanings.pair(index, 0))
        entailment = 0.0 if judged is None else float(judged[ENTAILMENT])
        contradiction = 1.0 if judged is None else float(judged[CONTRADICTION])
        asked = Reading(self._subject.case.question).words
        ours, theirs = (meanings.distinct[i].words for i in (0, index))
        overlap = share_found(ours - asked or ours, theirs)
        cosine = overlap if meanings.closeness is None else float(meanings.closeness[0, index])
        return entailment, overlap, cosine, 1 - contradiction
