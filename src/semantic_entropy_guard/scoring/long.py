"""Scores a paragraph sentence by sentence. As whole texts, no two paragraphs would agree."""

from collections.abc import Sequence
from statistics import fmean

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.claims import antecedents
from semantic_entropy_guard.scoring.context import ground_in_context
from semantic_entropy_guard.scoring.evidence import Grounding
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.key_fact import key_fact_signals, key_sentence
from semantic_entropy_guard.scoring.risk import OUTVOTED, UNBACKED, Signals, doubt
from semantic_entropy_guard.scoring.votes import Poll, Votes, meanings
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.sentences import Span
from semantic_entropy_guard.text.statement import without_citations
from semantic_entropy_guard.verdict import Claim

# A model that is guessing guesses throughout, so these also count as the answer's mean.
_SHARED_SIGNALS = ("no_sample_backs", "disputed", "other_words")
_DISPUTED = 0.3  # below it, samples that lack the key fact have only left it out


class LongAnswer:
    def __init__(self, job: Job, spans: Sequence[Span]) -> None:
        self._job, self._spans, self._question = job, spans, job.evidence.question
        claims = [ParsedText(without_citations(job.answer[start:end])) for start, end in spans]
        self._claims = claims
        self._groundings = ground_in_context(
            job.evidence, claims, list(antecedents(job.answer, spans, claims))
        )
        self._polls = [
            Poll(claim, job.comparer, settled=bool(grounding and grounding.is_settled))
            for claim, grounding in zip(claims, self._groundings, strict=True)
        ]
        self._sources: dict[str, Source] = {}

    def assess(self, samples: Sequence[str]) -> Assessment:
        self._sources |= {text: Source([text]) for text in set(samples) - self._sources.keys()}
        sources = [self._sources[text] for text in samples]
        polls = [poll.votes(sources) for poll in self._polls]
        about = list(zip(self._claims, polls, self._groundings, strict=True))
        own = [self._signals(*sentence, sources) for sentence in about]
        shared = {f"answer_{name}": fmean(one[name] for one in own) for name in _SHARED_SIGNALS}
        signals = [
            ("sentence_with_evidence" if grounding else "sentence", {**one, **shared})
            for one, grounding in zip(own, self._groundings, strict=True)
        ]
        risks = [self._job.risk_model.risk(*one) for one in signals]
        key = key_sentence(self._question, self._claims)
        if key is not None and not self._groundings[key] and own[key]["disputed"] > _DISPUTED:
            found = key_fact_signals(self._question, self._claims[key], sources)
            risks[key] = max(risks[key], self._job.risk_model.risk("key_fact", found))
        claims = tuple(map(self._claim, self._spans, polls, self._groundings, risks, strict=True))
        worst = risks.index(max(risks))
        return Assessment(
            risk=risks[worst],
            support=fmean(claim.support or 0 for claim in claims),
            grounding=min((found.entailment for found in self._groundings if found), default=None),
            groups=meanings(polls),
            concern=_concern(claims[worst], self._groundings[worst], is_alone=len(claims) == 1),
            claims=claims,
            signals=signals,
        )

    def _signals(
        self,
        claim: ParsedText,
        votes: Votes,
        grounding: Grounding | None,
        samples: Sequence[Source],
    ) -> Signals:
        backing, against = votes.rows[:, ENTAILMENT], votes.rows[:, CONTRADICTION]
        thoroughness = len(backing) / (len(backing) + 1)  # a few samples can't mention everything
        evidence = self._job.evidence
        new_names = claim.names - self._question.words - evidence.source.words
        grounded = grounding.entailment if grounding else 0
        new_figures = evidence.new_figures(claim) if grounded < 0.5 else set()
        invents_figure = backing.max() < 0.5 and any(
            all(figure in claim.figures.unsourced(sample.whole.figures) for sample in samples)
            for figure in new_figures
        )
        invents_name = any(all(name not in one.words for one in samples) for name in new_names)
        signals = {
            "dissent": 1 - backing.mean(),
            "no_sample_backs": thoroughness * doubt(backing.max()),
            "samples_contradict": against.mean(),
            # Against entailment alone, so that a sample's silence counts for little.
            "disputed": fmean((against + 1e-6) / (against + backing + 2e-6)),
            "other_words": 1 - fmean(votes.overlaps),
            "invented_name": thoroughness * invents_name,
            "invented_figure": invents_figure,
            "outvoted": against.mean() > OUTVOTED and grounded < 0.5,
        }
        if grounding:
            signals |= grounding.signals | {
                "new_name": bool(new_names),
                "invented": bool(new_figures) and grounded < UNBACKED,
            }
        return {name: float(value) for name, value in signals.items()}

    def _claim(self, span: Span, votes: Votes, grounding: Grounding | None, risk: float) -> Claim:
        job = self._job
        return Claim(
            text=job.answer[span[0] : span[1]],
            span=(span[0] + job.offset, span[1] + job.offset),
            risk=risk,
            support=float(votes.rows[:, ENTAILMENT].mean()),
            grounding=grounding.entailment if grounding else None,
            alternatives=votes.alternatives,
            evidence=grounding.window if grounding else None,
        )


def _concern(claim: Claim, grounding: Grounding | None, *, is_alone: bool) -> str:
    start, end = claim.span or (0, 0)
    subject = "The answer" if is_alone else f"The sentence at characters {start} to {end}"
    if grounding and grounding.entailment < 0.5:
        fault = "contradicted by" if grounding.contradiction > 0.5 else "not backed by"
        return f"{subject} is {fault} the evidence."
    fault = "contradicted by some" if claim.alternatives else "not backed by the"
    return f"{subject} is {fault} samples."
