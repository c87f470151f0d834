"""Scores a paragraph sentence by sentence. As whole texts, no two paragraphs would agree."""

import re
from collections.abc import Sequence
from statistics import fmean

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.evidence import Grounding
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.risk import OUTVOTED, UNBACKED, Signals, doubt
from semantic_entropy_guard.scoring.votes import Votes, meanings, poll
from semantic_entropy_guard.text.declined import asserts_nothing
from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.sentences import Span, sentence_spans
from semantic_entropy_guard.text.words import names, word_count
from semantic_entropy_guard.verdict import Claim

_LONG_FROM_WORDS = 15
_LONG_WITHOUT_EVIDENCE = {1: 40, 2: 30}  # words, by the number of sentences
_LEAD_IN = re.compile(r"(?:here|below|these are)\b[^,]{0,80}:|(?:[^\s\d]+ ){0,3}[^\s\d]+:", re.I)
_MAX_SENTENCES = 500
# A model that is guessing guesses throughout, so these also count as the answer's mean.
_SHARED_SIGNALS = ("no_sample_backs", "disputed", "other_words")


def claim_spans(job: Job) -> list[Span]:
    """The sentences to check, or none if the answer is short enough to be judged whole."""
    answer = job.answer
    spans = [s for s in sentence_spans(answer) if _asserts(answer[slice(*s)], job.case.question)]
    if len(spans) > _MAX_SENTENCES:
        raise ValueError(f"an answer may have {_MAX_SENTENCES} sentences, not {len(spans)}")
    words = sum(word_count(answer[start:end]) for start, end in spans)
    # A full sentence stands without its question, and evidence can judge it however it is worded.
    is_short = words < _LONG_WITHOUT_EVIDENCE.get(len(spans), 0) and not job.evidence.is_binding
    return [] if is_short or words < _LONG_FROM_WORDS else spans


def _asserts(sentence: str, question: str) -> bool:
    if not word_count(sentence) or _LEAD_IN.fullmatch(plain(sentence)):
        return False
    return not asserts_nothing(sentence, question)


class LongAnswer:
    def __init__(self, job: Job, spans: Sequence[Span]) -> None:
        self._job, self._spans = job, spans
        self._claims = [ParsedText(plain(job.answer[start:end])) for start, end in spans]
        self._groundings = job.evidence.ground([claim.text for claim in self._claims])
        self._given = ParsedText(f"{job.case.question} {job.evidence.source.whole.text}")

    def assess(self, samples: Sequence[str]) -> Assessment:
        sources = [Source([sample]) for sample in samples]
        polls = [poll(claim, sources, self._job.comparer) for claim in self._claims]
        said = ParsedText(" ".join(source.whole.text for source in sources))
        about = list(zip(self._claims, polls, self._groundings, strict=True))
        own = [self._signals(*sentence, said) for sentence in about]
        shared = {f"answer_{name}": fmean(one[name] for one in own) for name in _SHARED_SIGNALS}
        signals = [
            ("sentence_with_evidence" if grounding else "sentence", {**one, **shared})
            for one, grounding in zip(own, self._groundings, strict=True)
        ]
        claims = tuple(map(self._claim, self._spans, polls, self._groundings, signals))
        worst = max(range(len(claims)), key=lambda index: claims[index].risk)
        return Assessment(
            risk=claims[worst].risk,
            support=fmean(claim.support or 0 for claim in claims),
            grounding=min((found.entailment for found in self._groundings if found), default=None),
            groups=meanings(polls),
            concern=_concern(claims[worst], self._groundings[worst]),
            claims=claims,
            signals=signals,
        )

    def _signals(
        self, claim: ParsedText, votes: Votes, grounding: Grounding | None, said: ParsedText
    ) -> Signals:
        backing, against = votes.rows[:, ENTAILMENT], votes.rows[:, CONTRADICTION]
        thoroughness = len(backing) / (len(backing) + 1)  # a few samples can't mention everything
        new_names = names(claim.text) - self._given.words
        new_figures = set(claim.figures.unsourced(self._given.figures))
        invented_figures = new_figures & set(claim.figures.unsourced(said.figures))
        grounded = grounding.entailment if grounding else 0
        signals = {
            "dissent": 1 - backing.mean(),
            "no_sample_backs": thoroughness * doubt(backing.max()),
            "samples_contradict": against.mean(),
            # Against entailment alone, so that a sample's silence counts for little.
            "disputed": fmean((against + 1e-6) / (against + backing + 2e-6)),
            "other_words": 1 - fmean(votes.overlaps),
            "invented_name": thoroughness * bool(new_names - said.words),
            "invented_figure": bool(invented_figures) and max(backing.max(), grounded) < 0.5,
            "outvoted": against.mean() > OUTVOTED and grounded < 0.5,
        }
        if grounding:
            signals |= grounding.signals | {
                "new_name": bool(new_names),
                "invented": bool(new_figures) and grounded < UNBACKED,
            }
        return {name: float(value) for name, value in signals.items()}

    def _claim(
        self,
        span: Span,
        votes: Votes,
        grounding: Grounding | None,
        signals: tuple[str, Signals],
    ) -> Claim:
        job = self._job
        return Claim(
            text=job.answer[span[0] : span[1]],
            span=(span[0] + job.offset, span[1] + job.offset),
            risk=job.risk_model.risk(*signals),
            support=float(votes.rows[:, ENTAILMENT].mean()),
            grounding=grounding.entailment if grounding else None,
            alternatives=votes.alternatives,
            evidence=grounding.window if grounding else None,
        )


def _concern(claim: Claim, grounding: Grounding | None) -> str:
    start, end = claim.span or (0, 0)
    if grounding and grounding.entailment < 0.5:
        fault = "contradicted by" if grounding.contradiction > 0.5 else "not backed by"
        return f"The sentence at characters {start} to {end} is {fault} the evidence."
    fault = "contradicted by some" if claim.alternatives else "not backed by the"
    return f"The sentence at characters {start} to {end} is {fault} samples."
