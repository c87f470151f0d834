"""Scores a paragraph sentence by sentence. As whole texts, no two paragraphs would agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.comparer import Floats
from semantic_entropy_guard.scoring.evidence import Grounding
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.scoring.reading import Reading
from semantic_entropy_guard.scoring.risk import Signals, doubt
from semantic_entropy_guard.scoring.subject import Subject
from semantic_entropy_guard.text.declined import asserts_nothing
from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.sentences import Span, sentence_spans
from semantic_entropy_guard.text.words import names, share_found, word_count
from semantic_entropy_guard.verdict import Claim

_EXCERPT_WORDS = 60
_JUDGED_SAMPLES = 5  # for each sentence; any others are placed by the words that they share


def claim_spans(answer: str) -> list[Span]:
    """The sentences to check, or none if the answer is short enough to be judged whole."""
    spans = [
        (start, end)
        for start, end in sentence_spans(answer)
        if (words := word_count(answer[start:end]))
        and not asserts_nothing(answer[start:end])
        and not (answer[start:end].rstrip("*").endswith(":") and words <= 12)  # a lead-in
    ]
    words = sum(word_count(answer[start:end]) for start, end in spans)
    return spans if words >= 40 or (len(spans) >= 2 and words >= 30) or (len(spans) >= 3 and words >= 15) else []


@dataclass(frozen=True)
class _Hearing:
    """What the samples say of one sentence: an excerpt, an overlap and three probabilities each."""

    excerpts: list[str]
    overlaps: list[float]
    rows: Floats


class LongAnswer:
    def __init__(self, subject: Subject, spans: Sequence[Span]) -> None:
        self._subject, self._spans = subject, spans
        self._claims = [Reading(plain(subject.answer[start:end])) for start, end in spans]
        self._groundings = subject.evidence.ground([claim.text for claim in self._claims])
        self._question = Reading(subject.case.question)

    def assess(self, samples: Sequence[str]) -> Assessment:
        sources = [Source([sample]) for sample in samples]
        hearings = [self._hear(claim, sources) for claim in self._claims]
        said = Reading(" ".join([self._question.text, *(source.whole.text for source in sources)]))
        disputed = fmean(_disputed(hearing.rows) for hearing in hearings)
        signals = [
            self._signals(*about, said, disputed)
            for about in zip(self._claims, hearings, self._groundings, strict=True)
        ]
        claims = tuple(
            self._claim(*about)
            for about in zip(self._spans, hearings, self._groundings, signals, strict=True)
        )
        worst = max(range(len(claims)), key=lambda index: claims[index].risk)
        groundings = [grounding.entailment for grounding in self._groundings if grounding]
        return Assessment(
            risk=claims[worst].risk,
            support=fmean(claim.support or 0 for claim in claims),
            grounding=min(groundings, default=None),
            groups=_groups(hearings),
            concern=_concern(claims[worst], self._groundings[worst]),
            claims=claims,
            signals=signals,
        )

    def _hear(self, claim: Reading, sources: Sequence[Source]) -> _Hearing:
        excerpts = [source.excerpt(claim, _EXCERPT_WORDS) for source in sources]
        overlaps = [share_found(claim.words, source.whole.words) for source in sources]
        repeats = [claim.text in (s.text for s in source.sentences) for source in sources]
        others = sorted((i for i in range(len(sources)) if not repeats[i]), key=overlaps.__getitem__)
        rows = np.tile([1.0, 0.0, 0.0], (len(sources), 1))
        # Samples are banded by overlap, and the middle one of each band speaks for it.
        bands = [band for band in np.array_split(others, _JUDGED_SAMPLES) if len(band)]
        pairs = [(excerpts[band[len(band) // 2]], claim.text) for band in bands]
        for band, row in zip(bands, self._subject.comparer.judge(pairs), strict=True):
            rows[band] = row
        self._subject.comparer.pruned.update((excerpts[i], claim.text) for i in others)
        return _Hearing(excerpts, overlaps, rows)

    def _signals(
        self,
        claim: Reading,
        hearing: _Hearing,
        grounding: Grounding | None,
        said: Reading,
        disputed: float,
    ) -> tuple[str, Signals]:
        entailments = hearing.rows[:, ENTAILMENT]
        named = names(claim.text)
        signals = {
            "dissent": 1 - float(entailments.mean()),
            "no_sample_backs": doubt(float(entailments.max())),
            "samples_contradict": float(hearing.rows[:, CONTRADICTION].mean()),
            "disputed": _disputed(hearing.rows),
            "answer_disputed": disputed,
            "other_words": 1 - fmean(hearing.overlaps),
            "unsaid_words": 1 - share_found(claim.words, said.words),
            "unsaid_figure": bool(claim.figures.missing_from(said.figures)),
            "unsaid_name": bool(named - said.words),
        }
        if grounding is None:
            return "sentence", signals
        given = self._subject.evidence.source.whole
        new_figures = set(claim.figures.missing_from(given.figures))
        new_figures &= set(claim.figures.missing_from(self._question.figures))
        new_words = claim.words - given.words - self._question.words
        return "sentence_with_evidence", signals | {
            "ungrounded": doubt(grounding.entailment),
            "ungrounded_close": doubt(grounding.entailments[0]),
            "ungrounded_wide": doubt(grounding.entailments[-1]),
            "contradicted": grounding.contradiction,
            "contradicted_close": 1 - doubt(grounding.contradictions[0]),
            "contradicted_wide": 1 - doubt(grounding.contradictions[-1]),
            "new_words": len(new_words) / max(len(claim.words), 1),
            "new_figure": bool(new_figures),
            "new_name": bool(named & new_words),
            "invented_figure": bool(new_figures & set(claim.figures.missing_from(said.figures))),
            "invented_name": bool(named & new_words - said.words),
        }

    def _claim(
        self, span: Span, hearing: _Hearing, grounding: Grounding | None, signals: tuple[str, Signals]
    ) -> Claim:
        subject = self._subject
        against = np.flatnonzero(hearing.rows.argmax(axis=1) == CONTRADICTION)
        return Claim(
            text=subject.answer[span[0] : span[1]],
            span=(span[0] + subject.offset, span[1] + subject.offset),
            risk=subject.risk_model.risk(*signals),
            support=float(hearing.rows[:, ENTAILMENT].mean()),
            grounding=grounding.entailment if grounding else None,
            alternatives=tuple(dict.fromkeys(hearing.excerpts[index] for index in against)),
            evidence=grounding.window if grounding else None,
        )


def _disputed(rows: Floats) -> float:
    """Contradiction against entailment alone, so that a sample's silence counts for little."""
    against, backing = rows[:, CONTRADICTION], rows[:, ENTAILMENT]
    return float(np.mean((against + 1e-6) / (against + backing + 2e-6)))


def _groups(hearings: Sequence[_Hearing]) -> list[list[int]]:
    """Samples mean the same where they contradict the same sentences of the answer."""
    labels = np.array([hearing.rows.argmax(axis=1) for hearing in hearings]).T
    groups: dict[object, list[int]] = {(): [0]}
    for sample, by_sentence in enumerate(labels, start=1):
        objections = tuple(np.flatnonzero(by_sentence == CONTRADICTION))
        overlap = fmean(hearing.overlaps[sample - 1] for hearing in hearings)
        engages = objections or ENTAILMENT in by_sentence or overlap >= 0.3
        groups.setdefault(objections if engages else "about something else", []).append(sample)
    return list(groups.values())


def _concern(claim: Claim, grounding: Grounding | None) -> str:
    start, end = claim.span or (0, 0)
    if grounding and grounding.entailment < 0.5:
        fault = "contradicted by" if grounding.contradiction > 0.5 else "not backed by"
        return f"The sentence at characters {start} to {end} is {fault} the evidence."
    fault = "contradicted by some" if claim.alternatives else "not backed by the"
    return f"The sentence at characters {start} to {end} is {fault} samples."
