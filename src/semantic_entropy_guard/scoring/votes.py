"""What the samples say of one sentence of a long answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean

import numpy as np

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.comparer import Comparer, Floats
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import share_found

_EXCERPT_WORDS = 60
_JUDGED_SAMPLES = 5  # for each sentence; any others are placed by the words that they share
_OBJECTION = 0.9  # milder contradictions are mostly a detail that the sample left out
_SAME_TOPIC = 0.3  # the share of the answer's words that a sample on its topic has, at least


@dataclass(frozen=True)
class Votes:
    """For each sample: its nearest sentences, its share of the words, and the judge's row."""

    excerpts: list[str]
    overlaps: list[float]
    rows: Floats

    @property
    def objects(self) -> list[bool]:
        return [bool(row[CONTRADICTION] > _OBJECTION) for row in self.rows]

    @property
    def alternatives(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(compress(self.excerpts, self.objects)))


def poll(claim: ParsedText, samples: Sequence[Source], comparer: Comparer) -> Votes:
    excerpts = [sample.excerpt(claim, _EXCERPT_WORDS) for sample in samples]
    overlaps = [share_found(claim.words, sample.whole.words) for sample in samples]
    reworded = [index for index, sample in enumerate(samples) if claim not in sample.sentences]
    # Samples are banded by overlap, and the middle one of each band speaks for it.
    bands = np.array_split(sorted(reworded, key=overlaps.__getitem__), _JUDGED_SAMPLES)
    bands = [band for band in bands if len(band)]
    pairs = [(excerpts[band[len(band) // 2]], claim.text) for band in bands]
    rows = np.tile([1.0, 0.0, 0.0], (len(samples), 1))
    for band, row in zip(bands, comparer.judge(pairs), strict=True):
        rows[band] = row
    comparer.pruned.update((excerpts[index], claim.text) for index in reworded)
    return Votes(excerpts, overlaps, rows)


def meanings(polls: Sequence[Votes]) -> list[list[int]]:
    """Samples mean the same where they contradict the same sentences of the answer."""
    groups: dict[object, list[int]] = {(): [0]}
    for sample, objects in enumerate(zip(*(votes.objects for votes in polls), strict=True)):
        objections = tuple(np.flatnonzero(objects))
        backs = any(votes.rows[sample, ENTAILMENT] > 0.5 for votes in polls)
        overlap = fmean(votes.overlaps[sample] for votes in polls)
        engages = objections or backs or overlap >= _SAME_TOPIC
        groups.setdefault(objections if engages else "another topic", []).append(sample + 1)
    return list(groups.values())
