"""Scores an answer as one statement: the way for a word, a phrase or a sentence."""

import math
import re
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.clustering import Meanings, in_context
from semantic_entropy_guard.scoring.context import ground_in_context, ground_no
from semantic_entropy_guard.scoring.entropy import entropy_nats, shares
from semantic_entropy_guard.scoring.evidence import Grounding
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.risk import OUTVOTED, UNBACKED, Signals
from semantic_entropy_guard.text.declined import asserts_nothing, without_apology
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.questions import is_wrong_kind
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.statement import stands_alone, statement, without_citations
from semantic_entropy_guard.text.words import content_words, share_found

_YES_OR_NO = content_words("yes no true false")
_FILLER = content_words(
    "answer result equals stands roughly approximately around exactly high long"
)
_QUALIFIES = re.compile(r"[<>≤≥≠]|n['’]t\b")
_WRONG_KIND = "The answer is not the kind of thing that the question asks for."


class _Stance(NamedTuple):
    """How one sample stands to the answer."""

    entailment: float
    contradiction: float
    overlap: float
    cosine: float


class WholeAnswer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._question, self._answer = job.evidence.question, ParsedText(job.answer)
        self._claim = ParsedText(without_citations(_asserted(job.answer, job.case.question)))
        self._grounding = grounding = self._ground()
        self._is_wrong_kind = is_wrong_kind(
            self._question, self._claim, grounding.window if grounding else ""
        )

    def assess(self, samples: Sequence[str]) -> Assessment:
        job, grounding = self._job, self._grounding
        meanings = Meanings(self._question.text, [job.answer, *samples], job.comparer)
        stances = [self._stance(meanings, index) for index in meanings.index_of]
        mean = _Stance(*map(fmean, zip(*stances[1:], strict=True)))
        backers = [index for index, stance in enumerate(stances) if stance.entailment > 0.5]
        rivals = [[index for index in group if index not in backers] for group in meanings.groups]
        # A sample that says the same and more is another meaning, but only half a reason for doubt.
        entropy = fmean(entropy_nats(shares(g)) for g in (meanings.groups, [backers, *rivals]))
        logprob = job.case.answer.logprob
        signals = {
            "entropy": entropy / math.log(len(stances)),
            "samples_contradict": mean.contradiction,
            "other_words": 1 - mean.overlap,
            "distance": 1 - max(mean.cosine, 0),
            "wrong_kind": float(self._is_wrong_kind),
            "outvoted": float(mean.contradiction > OUTVOTED),
            **({"no_logprob": 1} if logprob is None else {"improbable": 1 - math.exp(logprob)}),
            **({"no_evidence": 1} if grounding is None else self._evidence_signals(grounding)),
        }
        return Assessment(
            risk=job.risk_model.risk("answer", signals),
            support=mean.entailment,
            grounding=grounding.entailment if grounding else None,
            groups=meanings.groups,
            concern=_WRONG_KIND
            if self._is_wrong_kind
            else _concern(len(backers) - 1, len(samples), grounding),
            backers=len(backers) - 1,
            signals=[("answer", signals)],
        )

    def _ground(self) -> Grounding | None:
        question, evidence = self._question.text, self._job.evidence
        answer = self._claim.text
        # The judge takes a question's details for claims, so a full sentence is tried without it.
        alone = evidence.ground([answer])[0] if stands_alone(answer) else None
        if alone and alone.entailment > 0.5:
            return ground_in_context(evidence, [self._claim], [""])[0]
        (found,) = evidence.ground([statement(question, answer) or in_context(question, answer)])
        if found is None or found.entailment > 0.5:
            return found
        if self._claim.key == "no":
            return ground_no(evidence) or found
        return alone if alone and alone.is_refuted else found

    def _stance(self, meanings: Meanings, index: int) -> _Stance:
        if index == 0 or (
            index != meanings.refusal and self._is_restated_by(meanings.distinct[index])
        ):
            return _Stance(1, 0, 1, 1)
        if meanings.vetoed(index, 0):
            return _Stance(0, 1, 0, 0)
        # A pair that the prefilter ruled out is about something else altogether.
        row = self._job.comparer.judged.get(meanings.pair(index, 0), (0, 0, 1))
        own_words = self._answer.words - self._question.words or self._answer.words
        overlap = share_found(own_words, meanings.distinct[index].words)
        cosine = overlap if meanings.closeness is None else float(meanings.closeness[0, index])
        return _Stance(float(row[ENTAILMENT]), float(row[CONTRADICTION]), overlap, cosine)

    def _is_restated_by(self, sample: ParsedText) -> bool:
        """Whether both only give the same figure, which the judge can't see across units."""
        ours, theirs, asked = self._answer.figures, sample.figures, self._question.figures
        given = set(ours.unsourced(asked))
        if not given or given & set(ours.unsourced(theirs)):
            return False
        if set(theirs.unsourced(ours)) & set(theirs.unsourced(asked)):
            return False
        wording = content_words(ours.wording) | content_words(theirs.wording)
        return wording <= self._question.words | _FILLER and not _QUALIFIES.search(
            f"{self._answer.text} {sample.text}"
        )

    def _evidence_signals(self, grounding: Grounding) -> Signals:
        evidence = self._job.evidence
        own_words = self._claim.words - self._question.words - _YES_OR_NO
        # A bare yes or no is all claim, so it needs the evidence as much as a new name does.
        is_bare = not own_words and grounding.entailment < UNBACKED / 2
        is_invented = grounding.entailment < UNBACKED and (
            is_bare
            or share_found(own_words, evidence.source.words) <= 0.5
            or bool(evidence.new_figures(self._claim))
        )
        unmet = 1 - share_found(self._question.words, ParsedText(grounding.window).words)
        return grounding.signals | {
            "off_topic": unmet * grounding.signals["ungrounded"],
            "invented": float(is_invented),
        }


def _asserted(answer: str, question: str) -> str:
    """Without an apology or a closing question, which no evidence would back."""
    parts = list(sentences(text := without_apology(answer)))
    closes = len(parts) > 1 and parts[-1].endswith("?") and asserts_nothing(parts[-1], question)
    return " ".join(parts[:-1]) if closes else text


def _concern(backing: int, samples: int, grounding: Grounding | None) -> str:
    votes = f"{backing} of {samples} samples back the answer"
    if grounding is None:
        return f"{votes}, and there is no evidence to check it against."
    if grounding.entailment >= 0.5:
        return f"{votes}, which leaves too much doubt, though the evidence backs it."
    stance = "contradicts" if grounding.contradiction > 0.5 else "doesn't back"
    return f"{votes}, {'but' if backing * 2 > samples else 'and'} the evidence {stance} it."
