"""What the samples say of each sentence of a long answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.comparer import Comparer, Floats
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import share_found

_EXCERPT_WORDS = 60
_JUDGED = 5  # samples for each sentence; the others take the judgement of one that is like them
_FEW_DISSENTERS = 2
_OBJECTION = 0.9  # milder contradictions are mostly a detail that the sample left out
_SAME_TOPIC = 0.3  # the share of the answer's words that a sample on its topic has, at least


@dataclass(frozen=True)
class Votes:
    """For each sample: its share of the sentence's words, and the judge's row."""

    overlaps: list[float]
    rows: Floats
    alternatives: tuple[str, ...]  # what the judge found to contradict it


class Poll:
    """Puts one sentence to the samples, and remembers from round to round whom it has asked.

    Where the evidence has `settled` the sentence, samples can't flag it, so few are asked.
    """

    def __init__(self, claim: ParsedText, comparer: Comparer, *, settled: bool) -> None:
        self._claim, self._comparer, self._settled = claim, comparer, settled
        self._asked: dict[Source, str] = {}  # each with its excerpt

    def votes(self, samples: Sequence[Source]) -> Votes:
        claim = self._claim
        overlaps = [share_found(claim.words, sample.words) for sample in samples]
        rows = np.tile([1.0, 0.0, 0.0], (len(samples), 1))
        bands = self._bands(samples, overlaps)
        speakers = [self._speaker([samples[index] for index in band]) for band in bands]
        heard = {
            index: self._asked.get(samples[index]) or self._asked[speaker]
            for band, speaker in zip(bands, speakers, strict=True)
            for index in band
        }
        rows[list(heard)] = self._comparer.judge([(text, claim.text) for text in heard.values()])
        for index in heard:
            pair, pruned = (samples[index].whole.text, claim.text), self._comparer.pruned
            (pruned.discard if samples[index] in self._asked else pruned.add)(pair)
        objections = (text for i, text in heard.items() if rows[i, CONTRADICTION] > _OBJECTION)
        return Votes(overlaps, rows, tuple(dict.fromkeys(objections)))

    def _bands(self, samples: Sequence[Source], overlaps: Sequence[float]) -> list[list[int]]:
        """Samples that share as many words. A few that seem to dissent stand alone."""
        reworded = [i for i, sample in enumerate(samples) if self._claim not in sample.sentences]
        if len(reworded) <= (1 if self._settled else _JUDGED):
            return [[index] for index in reworded]
        reworded.sort(key=overlaps.__getitem__)
        odd = [index for index in reworded if self._seems_to_dissent(samples[index])]
        # Where many dissent, some will speak for a band anyway.
        apart = [[index] for index in odd] if len(odd) <= _FEW_DISSENTERS else []
        rest = [index for index in reworded if [index] not in apart]
        bands = np.array_split(rest, 1 if self._settled else _JUDGED)
        return [*apart, *(band.tolist() for band in bands if len(band))]

    def _seems_to_dissent(self, sample: Source) -> bool:
        """Whether its nearest sentence has another name or figure in place of one, or a "not"."""
        claim = self._claim
        nearest = max(sample.sentences, key=lambda one: len(one.words & claim.words), default=claim)
        replaces = claim.key_terms - sample.words and nearest.key_terms - claim.words
        return bool(replaces) or claim.is_negated != nearest.is_negated

    def _speaker(self, band: Sequence[Source]) -> Source:
        """One that was asked in an earlier round, or else the middle one."""
        asked = [sample for sample in band if sample in self._asked] or band
        speaker = asked[len(asked) // 2]
        if speaker not in self._asked:
            self._asked[speaker] = speaker.excerpt(self._claim, _EXCERPT_WORDS)
        return speaker


def meanings(polls: Sequence[Votes]) -> list[list[int]]:
    """Samples mean the same where they contradict the same sentences of the answer."""
    groups: dict[object, list[int]] = {(): [0]}
    for sample, rows in enumerate(np.stack([votes.rows for votes in polls], axis=1)):
        objections = tuple(np.flatnonzero(rows[:, CONTRADICTION] > _OBJECTION))
        overlap = fmean(votes.overlaps[sample] for votes in polls)
        engages = objections or rows[:, ENTAILMENT].max() > 0.5 or overlap >= _SAME_TOPIC
        groups.setdefault(objections if engages else "another topic", []).append(sample + 1)
    return list(groups.values())
