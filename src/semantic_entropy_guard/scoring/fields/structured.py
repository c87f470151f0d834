"""Scores a structured answer: from fields to signals to risk."""

from collections.abc import Sequence
from statistics import fmean

from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.fields.comparison import Field, compare, groups
from semantic_entropy_guard.scoring.fields.parsing import Data, read_sample
from semantic_entropy_guard.scoring.fields.signals import Backing, Match, backings
from semantic_entropy_guard.scoring.fields.values import Kind
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.risk import Signals, log_odds
from semantic_entropy_guard.verdict import Claim

# A field is a guess if the model would give another value more often than this.
_GUESSING_RATE = 0.45


class StructuredAnswer:
    """The answer is as risky as its worst field, so stray dissent in many fields doesn't add up."""

    def __init__(self, job: Job, data: Data) -> None:
        self._job, self._data = job, data
        self._backings = backings(data, self._compare([]), job)

    def assess(self, samples: Sequence[str]) -> Assessment:
        parsed = [read_sample(sample) for sample in samples]
        fields = self._compare(parsed)
        signals = list(map(self._signals, fields))
        claims = list(map(self._claim, fields, signals, strict=True))
        worst, claim = max(zip(fields, claims, strict=True), key=lambda pair: pair[1].risk)
        groundings = [claim.grounding for claim in claims if claim.grounding is not None]
        return Assessment(
            risk=claim.risk,
            support=fmean(claim.support or 0 for claim in claims) if samples else None,
            grounding=min(groundings, default=None),
            groups=groups(fields),
            concern=_concern(worst, self._backings.get(worst.place.steps), parsed.count(None)),
            claims=tuple(claims),
            signals=signals,
        )

    def _compare(self, samples: Sequence[Data | None]) -> list[Field]:
        return compare(self._data, samples, self._job.case.schema, self._job.comparer)

    def _signals(self, field: Field) -> Signals:
        guess = dissent_risk(field.agreements)
        if (backing := self._backings.get(field.place.steps)) is None:
            return {"field.guess": log_odds(guess)}
        # Samples word free text every which way, so their dissent says less of it.
        name = "text_outvoted" if field.value.kind is Kind.TEXT else "outvoted"
        return {**backing.signals, f"{backing.prefix}.{name}": guess**2 if field.others else 0}

    def _claim(self, field: Field, signals: Signals) -> Claim:
        backing = self._backings.get(field.place.steps)
        return Claim(
            text=field.value.text,
            path=field.place.path,
            risk=self._job.risk_model.risk(signals),
            support=fmean(field.agreements) if field.others else None,
            grounding=1 - backing.reading.unsupported if backing else None,
            alternatives=field.alternatives,
            evidence=backing.reading.passage if backing else None,
        )


def dissent_risk(agreements: Sequence[float]) -> float:
    """The chance that the field is a guess, from a flat prior and the answer's own vote.

    With few samples it stays near one half unless they are nearly of one mind.
    """
    from scipy.special import betaincc  # slow to import, and most answers are not structured

    agreeing = sum(agreements)
    return float(betaincc(1 + len(agreements) - agreeing, 2 + agreeing, _GUESSING_RATE))


def _concern(field: Field, backing: Backing | None, unreadable: int) -> str:
    name, total = f"{field.place.path[:200]!r}", len(field.agreements)
    dissenting = sum(agreement < 0.5 for agreement in field.agreements)
    if backing and backing.match in (Match.ABSENT, Match.ABSENT_ID):
        return f"The field {name} is not in the source document."
    if backing and dissenting * 2 <= total:
        fault = "contradicted" if backing.reading.contradiction > 0.5 else "not backed"
        return f"The field {name} is {fault} by the source document."
    if unreadable * 2 > dissenting:
        return f"{unreadable} of {total} samples are not JSON, so the field {name} is unconfirmed."
    if field.value.kind is Kind.EMPTY and field.value.text == "null":
        return f"The answer lacks the field {name}, which {dissenting} of {total} samples have."
    return f"Only {total - dissenting} of {total} samples agree on the field {name}."
