"""What the source document says of each field: the verifier's reading, and exact matching."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import batched

from semantic_entropy_guard.scoring.fields.comparison import Field
from semantic_entropy_guard.scoring.fields.derived import derivable
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.parsing import Data
from semantic_entropy_guard.scoring.fields.source import source_passages
from semantic_entropy_guard.scoring.fields.values import Kind, Value
from semantic_entropy_guard.scoring.fields.wording import Steps, field_claims
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.risk import Signals, doubt, log_odds
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import share_found
from semantic_entropy_guard.verifier.judged import JudgeVerifier
from semantic_entropy_guard.verifier.protocol import MAX_CLAIMS, Reading

_LEAST_DOUBT = 0.05  # no verifier is so reliable that the other signals shouldn't count


class Match(StrEnum):
    """What exact code makes of a value. Each has its own base in the risk model."""

    STATED = auto()
    DERIVED = auto()
    ABSENT = auto()  # a number or a date
    ABSENT_ID = auto()
    WORDED = auto()  # a label, a boolean or other words: only its meaning can tell
    EMPTY = auto()


@dataclass(frozen=True)
class Backing:
    reading: Reading
    match: Match
    prefix: str  # of its weights in the risk model
    signals: Signals


def backings(data: Data, fields: Sequence[Field], job: Job) -> dict[Steps, Backing]:
    """For each field that the answer spells out. Empty where there is no document."""
    claims = field_claims(data)
    fields = [field for field in fields if field.place.steps and field.place.steps in claims]
    if not (fields and (passages := source_passages(job.case, fields))):
        return {}
    readings = [
        reading
        for some in batched(fields, MAX_CLAIMS, strict=False)
        for reading in job.verify([claims[field.place.steps] for field in some], passages)
    ]
    matcher = _Matcher(fields, passages)
    # A judge finds few terse labels entailed, so its readings have weights of their own.
    is_judged = job.verifier is None or isinstance(job.verifier, JudgeVerifier)
    prefix = "judged_field" if is_judged else "field"
    found = {}
    for field, reading in zip(fields, readings, strict=True):
        match = matcher.match(field)
        signals = {"base": 1.0, f"{match}_base": 1.0, **matcher.signals(field, match)}
        if is_judged:
            signals["unsupported"] = reading.unsupported
            signals["contradicted"] = doubt(1 - reading.contradiction)
        else:
            signals["unsupported"] = log_odds(max(reading.unsupported, _LEAST_DOUBT))
        named = {f"{prefix}.{name}": size for name, size in signals.items()}
        found[field.place.steps] = Backing(reading, match, prefix, named)
    return found


class _Matcher:
    def __init__(self, fields: Sequence[Field], passages: Sequence[str]) -> None:
        self._document, self._text = Document(passages), ParsedText(" ".join(passages))
        self._derivable = derivable(fields, self._document)
        self._uses = Counter(map(_in_its_record, fields))

    def match(self, field: Field) -> Match:
        value, place = field.value, field.place
        if value.kind is Kind.EMPTY:
            return Match.EMPTY
        if self._document.find(value):
            return Match.STATED
        if place.steps in self._derivable or str(place.rule("default")) == value.text:
            return Match.DERIVED
        # A number from 0 to 1 often stands for words ("none", "half") or is the model's opinion.
        if value.days or (value.kind is Kind.NUMBER and not 0 <= value.number <= 1):
            return Match.ABSENT
        return Match.ABSENT_ID if _is_copied_id(value) else Match.WORDED

    def signals(self, field: Field, match: Match) -> Signals:
        value = field.value
        if match is Match.STATED:
            number = float(value.number) if value.kind is Kind.NUMBER else 0
            return {
                "lost_sign": number > 0 and self._document.is_only_negative(number),
                "repeated": self._uses[_in_its_record(field)] > 1,
            }
        if match is Match.WORDED and value.kind is Kind.TEXT:
            text = ParsedText(value.text)
            return {
                "new_names": 1 - share_found(text.names, self._text.words),
                "new_figure": bool(text.figures.unsourced(self._text.figures)),
            }
        return {}


def _in_its_record(field: Field) -> object:
    """Equal for two fields of one object that have one value, as when it was taken twice."""
    return field.place.steps[:-1], field.value.key


def _is_copied_id(value: Value) -> bool:
    """Unlike a label such as `en-GB`, it can only have come from the document."""
    is_address = "@" in value.text or "://" in value.text
    return value.kind is Kind.ID and (is_address or sum(map(str.isdigit, value.text)) > 1)
