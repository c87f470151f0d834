"""Compares a short answer with its samples as whole texts: semantic entropy and their support."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.assessment import Agreement, Support
from semantic_entropy_guard.scoring.clustering import Meanings
from semantic_entropy_guard.scoring.entropy import entropy_nats, shares
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.risk import doubt
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import share_found
from semantic_entropy_guard.verifier.protocol import Reading


class _Stance(NamedTuple):
    """How one sample stands to the answer."""

    entailment: float
    contradiction: float
    overlap: float
    cosine: float
    same_key_terms: float


class WholeTexts:
    def __init__(self, job: Job, readings: Sequence[Reading | None]) -> None:
        self._job, self._readings = job, readings
        self._question, self._answer = ParsedText(job.case.question), ParsedText(job.answer)

    def agreement(self, samples: Sequence[str]) -> Agreement:
        job = self._job
        meanings = Meanings(job.case.question, [job.answer, *samples], job.comparer)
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
            "no_sample_backs": doubt(max(stance.entailment for stance in stances[1:])),
            "other_words": 1 - mean.overlap,
            "other_key_terms": 1 - mean.same_key_terms,
            "distance": 1 - max(mean.cosine, 0),
            # It tells among answers that vary. A steady one isn't doubted for rare words alone.
            "improbable": 0 if logprob is None else (1 - math.exp(logprob)) * (1 - mean.overlap),
        }
        named = {f"whole.{name}": value for name, value in signals.items()}
        others = tuple(samples[g[0] - 1] for g in sorted(rivals, key=len, reverse=True) if g)
        supports = [
            Support(named | {"whole.base": reading is None}, mean.entailment, others)
            for reading in self._readings
        ]
        return Agreement(supports, meanings.groups, len(backers) - 1)

    def _stance(self, meanings: Meanings, index: int) -> _Stance:
        sample = meanings.distinct[index]
        if index == 0 or (index != meanings.refusal and self._has_same_figures(sample)):
            return _Stance(1, 0, 1, 1, 1)
        if meanings.vetoed(index, 0):
            return _Stance(0, 1, 0, 0, 0)
        # A pair that the prefilter ruled out is about something else altogether.
        row = self._job.comparer.judged.get(meanings.pair(index, 0), (0, 0, 1))
        own_words = self._answer.words - self._question.words or self._answer.words
        overlap = share_found(own_words, sample.words)
        cosine = overlap if meanings.closeness is None else float(meanings.closeness[0, index])
        key_terms = share_found(self._answer.key_terms & own_words or own_words, sample.words)
        return _Stance(
            float(row[ENTAILMENT]), float(row[CONTRADICTION]), overlap, cosine, key_terms
        )

    def _has_same_figures(self, sample: ParsedText) -> bool:
        """Whether the answer is only a figure, and the sample has just that one, in any unit."""
        ours, theirs, asked = self._answer.figures, sample.figures, self._question.figures
        given = set(ours.unsourced(asked))
        return (
            bool(given)
            and not given & set(ours.unsourced(theirs))
            and not set(theirs.unsourced(ours)) & set(theirs.unsourced(asked))
            and ParsedText(ours.wording).words | sample.names <= self._question.words
            and not (ours.symbols ^ theirs.symbols)
            and self._answer.is_negated == sample.is_negated
        )
