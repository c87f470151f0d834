"""Puts each claim of a long answer to the samples. Whole, no two paragraphs would agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.assessment import Agreement, Support
from semantic_entropy_guard.scoring.claims import split_claims
from semantic_entropy_guard.scoring.comparer import Comparer, Floats
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.risk import doubt
from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import share_found
from semantic_entropy_guard.verifier.index import EvidenceIndex
from semantic_entropy_guard.verifier.protocol import Reading

_EXCERPT_WORDS = 60
_JUDGED = 5  # samples for each sentence; the others take the judgement of one that is like them
_SETTLED = 0.15  # the verifier's doubt under which one sample is judged
_FEW_DISSENTERS = 2
_OBJECTION = 0.9  # milder contradictions are mostly a detail that the sample left out
_SAME_TOPIC = 0.3  # the share of the answer's words that a sample on its topic has, at least
# A model that is guessing guesses throughout, so these also count as the answer's mean.
_SHARED_SIGNALS = ("no_sample_backs", "disputed", "other_words")


class _Sample:
    def __init__(self, text: str) -> None:
        self.whole, self.index = ParsedText(text), EvidenceIndex([text])

    @cached_property
    def sentences(self) -> list[ParsedText]:
        return list(map(ParsedText, self.index.statements))

    @cached_property
    def claims(self) -> set[str]:
        return {plain(claim.text) for claim in split_claims(self.whole.text)}

    def nearest(self, claim: ParsedText) -> ParsedText:
        return max(self.sentences, key=lambda one: len(one.words & claim.words), default=claim)

    def replaces_a_term(self, claim: ParsedText) -> bool:
        """Whether it has another name or figure in place of one of the claim's."""
        lacking = claim.key_terms - self.whole.words
        return bool(lacking and self.nearest(claim).key_terms - claim.words)


class SentenceVotes:
    def __init__(self, job: Job, claims: Sequence[str], readings: Sequence[Reading | None]) -> None:
        self._job, self._question = job, ParsedText(job.case.question)
        self._polls = [
            _Poll(ParsedText(plain(claim)), reading, job.comparer)
            for claim, reading in zip(claims, readings, strict=True)
        ]
        self._samples: dict[str, _Sample] = {}

    def agreement(self, samples: Sequence[str]) -> Agreement:
        self._samples |= {text: _Sample(text) for text in set(samples) - self._samples.keys()}
        parsed = [self._samples[text] for text in samples]
        votes = [poll.votes(parsed) for poll in self._polls]
        own = [self._signals(*one, parsed) for one in zip(self._polls, votes, strict=True)]
        shared = {f"answer_{name}": fmean(one[name] for one in own) for name in _SHARED_SIGNALS}
        if not any(poll.reading for poll in self._polls):
            cosines = self._job.comparer.cosines([self._job.answer], samples)
            shared["answer_distance"] = 0 if cosines is None else 1 - float(cosines.mean())
        # The first claim that takes up the question and adds to it is the one that answers it.
        asked = self._question.words
        key = next(
            (p for p in self._polls if p.claim.words & asked and p.claim.key_terms - asked), None
        )
        supports = []
        for poll, found, signals in zip(self._polls, votes, own, strict=True):
            if poll is key:
                terms = poll.claim.key_terms - asked
                lacking = 1 - fmean(share_found(terms, sample.whole.words) for sample in parsed)
                signals["key_fact_lacking"] = lacking
            kind, more = ("backed", {}) if poll.reading else ("sentence", {"base": 1.0} | shared)
            named = {f"{kind}.{name}": value for name, value in (signals | more).items()}
            entailment = float(found.rows[:, ENTAILMENT].mean())
            supports.append(Support(named, entailment, found.alternatives))
        return Agreement(supports, _meanings(votes))

    def _signals(self, poll: _Poll, votes: _Votes, samples: Sequence[_Sample]) -> dict[str, float]:
        claim = poll.claim
        backing, against = votes.rows[:, ENTAILMENT], votes.rows[:, CONTRADICTION]
        thoroughness = len(backing) / (len(backing) + 1)  # a few samples can't mention everything
        names, figures = claim.names - self._question.words, set(claim.figures.quantities)
        for text in (self._question, *(sample.whole for sample in samples)):
            names -= text.words
            figures = figures and figures.intersection(claim.figures.unsourced(text.figures))
        signals = {
            "dissent": 1 - backing.mean(),
            "no_sample_backs": thoroughness * doubt(backing.max()),
            "samples_contradict": against.mean(),
            "outvoted": against.mean() ** 2,
            # Against entailment alone, so that a sample's silence counts for little.
            "disputed": fmean((against + 1e-6) / (against + backing + 2e-6)),
            "other_words": 1 - fmean(votes.overlaps),
            "name_in_no_sample": thoroughness * bool(names),
            "figure_in_no_sample": thoroughness * bool(figures),
        }
        return {name: float(value) for name, value in signals.items()}


@dataclass(frozen=True)
class _Votes:
    """For each sample: its share of the sentence's words, and the judge's row."""

    overlaps: list[float]
    rows: Floats
    alternatives: tuple[str, ...]  # what the judge found to contradict it


class _Poll:
    """Puts one claim to the samples, and remembers from round to round whom it has asked."""

    def __init__(self, claim: ParsedText, reading: Reading | None, comparer: Comparer) -> None:
        self.claim, self.reading, self._comparer = claim, reading, comparer
        self._speakers = 1 if reading and reading.unsupported < _SETTLED else _JUDGED
        self._asked: dict[_Sample, str] = {}  # each with its excerpt

    def votes(self, samples: Sequence[_Sample]) -> _Votes:
        claim = self.claim
        overlaps = [share_found(claim.words, sample.whole.words) for sample in samples]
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
        return _Votes(overlaps, rows, tuple(dict.fromkeys(objections)))

    def _bands(self, samples: Sequence[_Sample], overlaps: Sequence[float]) -> list[list[int]]:
        """Samples that share as many words. A few that seem to dissent stand alone."""
        reworded = [
            index for index, sample in enumerate(samples) if self.claim.text not in sample.claims
        ]
        if len(reworded) <= self._speakers:
            return [[index] for index in reworded]
        reworded.sort(key=overlaps.__getitem__)
        odd = [index for index in reworded if self._seems_to_dissent(samples[index])]
        # Where many dissent, some will speak for a band anyway.
        apart = [[index] for index in odd] if len(odd) <= _FEW_DISSENTERS else []
        rest = [index for index in reworded if [index] not in apart]
        bands = np.array_split(rest, self._speakers)
        return [*apart, *(band.tolist() for band in bands if len(band))]

    def _seems_to_dissent(self, sample: _Sample) -> bool:
        claim = self.claim
        return sample.replaces_a_term(claim) or claim.is_negated != sample.nearest(claim).is_negated

    def _speaker(self, band: Sequence[_Sample]) -> _Sample:
        """One that was asked in an earlier round, or else the middle one."""
        asked = [sample for sample in band if sample in self._asked] or band
        speaker = asked[len(asked) // 2]
        if speaker not in self._asked:
            self._asked[speaker] = speaker.index.excerpt([self.claim.text], _EXCERPT_WORDS)
        return speaker


def _meanings(polls: Sequence[_Votes]) -> list[list[int]]:
    """Samples mean the same where they contradict the same sentences of the answer."""
    groups: dict[object, list[int]] = {(): [0]}
    for sample, rows in enumerate(np.stack([votes.rows for votes in polls], axis=1)):
        objections = tuple(np.flatnonzero(rows[:, CONTRADICTION] > _OBJECTION))
        overlap = fmean(votes.overlaps[sample] for votes in polls)
        engages = objections or rows[:, ENTAILMENT].max() > 0.5 or overlap >= _SAME_TOPIC
        groups.setdefault(objections if engages else "another topic", []).append(sample + 1)
    return list(groups.values())
