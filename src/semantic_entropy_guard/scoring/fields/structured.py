"""Turns the comparison of fields into a risk."""

from collections.abc import Sequence
from statistics import fmean

from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.fields.backing import Backing, backings
from semantic_entropy_guard.scoring.fields.comparison import Field, compare, groups
from semantic_entropy_guard.scoring.fields.parsing import Data, read_sample
from semantic_entropy_guard.scoring.fields.values import Kind
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.verdict import Claim

# A field is a guess if the model would give another value more often than this.
_GUESSING_RATE = 0.45
_RISK_OF_A_FAULT = 0.85  # out of the range in which more samples are drawn: they can't help


class StructuredAnswer:
    """The answer is as risky as its worst field, so stray dissent in many fields doesn't add up."""

    def __init__(self, job: Job, data: Data) -> None:
        self._job, self._data = job, data
        fields = self._compare([])
        found = backings(fields, job)
        self._backings = {f.place.steps: one for f, one in zip(fields, found, strict=True) if one}

    def assess(self, samples: Sequence[str]) -> Assessment:
        parsed = [read_sample(sample) for sample in samples]
        fields = self._compare(parsed)
        claims = [_claim(field, self._backings.get(field.place.steps)) for field in fields]
        worst, claim = max(zip(fields, claims, strict=True), key=lambda pair: pair[1].risk)
        backed = [backing.grounding for backing in self._backings.values()]
        faulty = any(backing.fault for backing in self._backings.values())
        return Assessment(
            risk=claim.risk,
            support=fmean(claim.support or 0 for claim in claims) if samples else None,
            grounding=None if not backed else min(backed) if faulty else fmean(backed),
            groups=groups(fields),
            concern=_concern(worst, self._backings.get(worst.place.steps), parsed.count(None)),
            claims=tuple(claims),
        )

    def _compare(self, samples: Sequence[Data | None]) -> list[Field]:
        return compare(self._data, samples, self._job.case.schema, self._job.comparer)


def dissent_risk(agreements: Sequence[float]) -> float:
    """The chance that the field is a guess, from a flat prior and the answer's own vote.

    With few samples it stays near one half unless they are nearly of one mind.
    """
    from scipy.special import betaincc  # slow to import, and most answers are not structured

    agreeing = sum(agreements)
    return float(betaincc(1 + len(agreements) - agreeing, 2 + agreeing, _GUESSING_RATE))


def _claim(field: Field, backing: Backing | None) -> Claim:
    agreements = field.agreements
    if backing and field.value.kind is Kind.TEXT:
        # A sample that picks other words from the document says little against backed ones.
        agreements = [max(a, backing.grounding * min(1, 2 * a)) for a in agreements]
    risk = dissent_risk(agreements)
    if backing and backing.fault:
        risk = 1 - (1 - risk) * (1 - _RISK_OF_A_FAULT)
    return Claim(
        text=field.value.text,
        path=field.place.path,
        risk=risk,
        support=fmean(field.agreements) if field.agreements else None,
        grounding=backing.grounding if backing else None,
        alternatives=field.alternatives,
        evidence=backing.evidence if backing else None,
    )


def _concern(field: Field, backing: Backing | None, unreadable: int) -> str:
    name, total = f"{field.place.path[:200]!r}", len(field.agreements)
    if backing and backing.fault:
        return f"The field {name} {backing.fault} the source document."
    dissenting = sum(agreement < 0.5 for agreement in field.agreements)
    if unreadable * 2 > dissenting:
        return f"{unreadable} of {total} samples are not JSON, so the field {name} is unconfirmed."
    if field.value.kind is Kind.EMPTY:
        return f"The answer lacks the field {name}, which {dissenting} of {total} samples have."
    return f"Only {total - dissenting} of {total} samples agree on the field {name}."
