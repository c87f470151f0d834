"""Scores an answer in words: from claims to signals to risk. It is as risky as its worst claim."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from semantic_entropy_guard.sampling.policy import ROUNDS
from semantic_entropy_guard.scoring.assessment import Agreement, Assessment, Support
from semantic_entropy_guard.scoring.claims import ClaimText
from semantic_entropy_guard.scoring.evidence import decided_by_prompt, prompt_facts
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.reasons import about_evidence, about_samples
from semantic_entropy_guard.scoring.risk import Signals, log_odds
from semantic_entropy_guard.scoring.votes import SentenceVotes
from semantic_entropy_guard.scoring.whole import WholeTexts
from semantic_entropy_guard.text.assertions import MAX_DOUBT, assertiveness
from semantic_entropy_guard.text.words import word_count
from semantic_entropy_guard.verdict import Claim
from semantic_entropy_guard.verifier.protocol import MAX_CLAIMS, Reading

_LONG_FROM_WORDS = 15
_LONG_WITHOUT_EVIDENCE = {1: 40, 2: 30}  # words, by the number of sentences
_LEAST_DOUBT = 0.05  # no verifier is so reliable that samples which all disagree shouldn't count
_NO_SUPPORT = Support({})


class ProseAnswer:
    """The verifier reads every claim. Samples are asked about those that assert something."""

    def __init__(self, job: Job, claims: Sequence[ClaimText], *, whole: bool | None = None) -> None:
        if len(claims) > MAX_CLAIMS:
            raise ValueError(
                f"an answer may have {MAX_CLAIMS} sentences or cells, not {len(claims)}"
            )
        self._job, self._claims = job, claims
        question, numbers = job.case.question, range(len(claims))
        self._assertiveness = [assertiveness(claim.text, question) for claim in claims]
        asserting = [number for number in numbers if self._assertiveness[number] >= MAX_DOUBT]
        self.asserting = asserting or list(numbers)
        self.is_whole = self._is_short() if whole is None else whole

    def assess(self, samples: Sequence[str]) -> Assessment:
        agreement = self._voting.agreement(samples) if samples else Agreement([], [[0]])
        supports = dict(zip(self.asserting, agreement.supports, strict=False))
        checked = sorted({*self.asserting, *self._readings})
        signals = {n: self._signals(n, supports.get(n, _NO_SUPPORT)) for n in checked}
        claims = {n: self._claim(n, signals[n], supports.get(n, _NO_SUPPORT)) for n in checked}
        worst = max(checked, key=lambda number: claims[number].risk)
        listed = [] if self.is_whole and not self._readings else sorted({*self.asserting, worst})
        entailments = [one.entailment for one in supports.values() if one.entailment is not None]
        doubts = [reading.unsupported for reading in self._readings.values()]
        return Assessment(
            risk=claims[worst].risk,
            support=fmean(entailments) if entailments else None,
            grounding=1 - max(doubts) if doubts else None,
            groups=agreement.groups,
            concern=self._concern(
                claims[worst], self._readings.get(worst), agreement, len(samples)
            ),
            claims=tuple(claims[number] for number in listed),
            backers=agreement.backers,
            signals=list(signals.values()),
        )

    @cached_property
    def _readings(self) -> dict[int, Reading]:
        job, texts = self._job, [claim.text for claim in self._claims]
        if job.evidence:
            return dict(enumerate(job.verify(texts, job.evidence)))
        if not (decided := decided_by_prompt(job.case, texts, job.comparer)):
            return {}
        readings = job.verify([texts[number] for number in decided], prompt_facts(job.case))
        return dict(zip(decided, readings, strict=True))

    @cached_property
    def _voting(self) -> WholeTexts | SentenceVotes:
        readings = [self._readings.get(number) for number in self.asserting]
        if self.is_whole:
            return WholeTexts(self._job, readings)
        return SentenceVotes(self._job, [self._claims[n].text for n in self.asserting], readings)

    def _is_short(self) -> bool:
        """A full sentence stands without its question, and evidence can judge it in any wording."""
        words = sum(word_count(self._claims[number].text) for number in self.asserting)
        limit = 0 if self._job.evidence else _LONG_WITHOUT_EVIDENCE.get(len(self.asserting), 0)
        return words < max(limit, _LONG_FROM_WORDS)

    def _signals(self, number: int, support: Support) -> Signals:
        if (reading := self._readings.get(number)) is None:
            return support.signals
        # Refusals are worded every which way, so dissent counts as far as a claim asserts.
        dissent = {name: x * self._assertiveness[number] for name, x in support.signals.items()}
        return dissent | {"evidence.unsupported": log_odds(max(reading.unsupported, _LEAST_DOUBT))}

    def _claim(self, number: int, signals: Signals, support: Support) -> Claim:
        job, claim, reading = self._job, self._claims[number], self._readings.get(number)
        words = list(dict.fromkeys(map(claim.in_answer, reading.words if reading else ())))
        return Claim(
            text=claim.text if claim.lead else job.answer[slice(*claim.span)],
            span=(claim.span[0] + job.offset, claim.span[1] + job.offset),
            risk=job.risk_model.risk(signals),
            support=support.entailment,
            grounding=1 - reading.unsupported if reading else None,
            alternatives=support.alternatives,
            evidence=reading.passage if reading else None,
            words=tuple(job.answer[start:end] for start, end in words),
            word_spans=tuple((start + job.offset, end + job.offset) for start, end in words),
        )

    def _concern(
        self, claim: Claim, reading: Reading | None, agreement: Agreement, samples: int
    ) -> str:
        if reading is not None:
            # Programs compare the reason with this sentence, which the manual has long shown.
            if agreement.backers == samples == ROUNDS[0] and reading.contradiction > 0.5:
                votes = f"{samples} of {samples} samples back the answer"
                return f"{votes}, but the evidence contradicts it."
            dissent = bool(claim.alternatives) or (claim.support or 0) < 0.5
            if reading.unsupported >= 0.5 or not (samples and dissent):
                return about_evidence(claim, reading)
        said = self._job.answer if self.is_whole else claim.text
        return about_samples(said, claim.alternatives, has_evidence=reading is not None)
