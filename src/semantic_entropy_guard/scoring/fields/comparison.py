"""Compares structured answers field by field. Only free text that differs needs a model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT, Pair
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.fields.alignment import align
from semantic_entropy_guard.scoring.fields.parsing import Data, require_within_limits
from semantic_entropy_guard.scoring.fields.place import Place, Schema, word_set
from semantic_entropy_guard.scoring.fields.values import Kind, Value, are_same
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import share_found

MAX_JUDGED_FIELDS = 200
CLASSES = word_set(
    """category type kind class status state country region language currency sentiment topic
    topics tags keywords title subject industry priority severity unit method timezone"""
)
_UNREADABLE = Value(Kind.NESTED, "unreadable", "")


@dataclass(frozen=True)
class Field:
    """One value of the answer, with each sample's, and how far they agree, from 0 to 1."""

    place: Place
    value: Value
    others: list[Value]
    agreements: list[float]

    @property
    def is_name(self) -> bool:
        words = self.value.text.split()
        return (
            self.value.kind in (Kind.WORD, Kind.TEXT)
            and words[0].istitle()
            and all(word[0].isupper() or len(word) <= 3 for word in words)
            and not self.place.is_named(CLASSES)
        )

    @property
    def alternatives(self) -> tuple[str, ...]:
        pairs = zip(self.others, self.agreements, strict=True)
        return tuple(dict.fromkeys(o.text for o, agreed in pairs if agreed < 0.5 and o.text))


def compare(
    answer: Data, samples: Sequence[Data | None], schema: Schema | None, comparer: Comparer
) -> list[Field]:
    """A sample of `None` could not be read, and disagrees on every field."""
    for data in (answer, *samples):
        require_within_limits(data)
    fields = [
        (one.place, one.value, _unless_unreadable(one.others, samples))
        for one in align(answer, samples, Place(schema))
    ] or [(Place(), Value(Kind.EMPTY, None, "null"), [Value(Kind.EMPTY, None, "")] * len(samples))]
    exact = [[are_same(value, other) for other in others] for _, value, others in fields]
    require_judgeable(sum(None in results for results in exact))
    comparer.judge(  # in one batch
        [
            _pair(place, other, value)
            for (place, value, others), results in zip(fields, exact, strict=True)
            for other, same in zip(others, results, strict=True)
            if same is None
        ]
    )
    return [
        Field(
            place,
            value,
            others,
            [
                _by_meaning(place, value, other, comparer) if same is None else float(same)
                for other, same in zip(others, results, strict=True)
            ],
        )
        for (place, value, others), results in zip(fields, exact, strict=True)
    ]


def groups(fields: Sequence[Field]) -> list[list[int]]:
    """Indexes into [answer, *samples] of those that are alike in every field."""
    alike: dict[Hashable, list[int]] = {(): [0]}
    for sample in range(len(fields[0].others)):
        differences = tuple(
            (index, field.others[sample].key)
            for index, field in enumerate(fields)
            if field.agreements[sample] < 0.5
        )
        alike.setdefault(differences, []).append(sample + 1)
    return list(alike.values())


def statement(place: Place, value: Value) -> str:
    """A field as the judge reads it."""
    text = value.text.replace("_", " ") if value.kind in (Kind.WORD, Kind.ENUM) else value.text
    return f"{place.label.capitalize()}: {text}"


def require_judgeable(fields: int) -> None:
    if fields > MAX_JUDGED_FIELDS:
        raise ValueError(
            f"a structured answer may have {MAX_JUDGED_FIELDS} fields of free text to judge, "
            f"not {fields:,}"
        )


def _unless_unreadable(others: list[Value], samples: Sequence[Data | None]) -> list[Value]:
    return [_UNREADABLE if s is None else other for other, s in zip(others, samples, strict=True)]


def _pair(place: Place, premise: Value, hypothesis: Value) -> Pair:
    return statement(place, premise), statement(place, hypothesis)


def _by_meaning(place: Place, value: Value, other: Value, comparer: Comparer) -> float:
    """A sample agrees where it says the same, more, or less. Summaries differ in just that way."""
    mine, theirs = ParsedText(value.text), ParsedText(other.text)
    if mine.figures.conflict_with(theirs.figures):
        return 0.0
    rows = comparer.judge([_pair(place, other, value)])
    if rows[0].argmax() != ENTAILMENT:
        rows = comparer.judge([_pair(place, other, value), _pair(place, value, other)])
    entailment = float(rows[:, ENTAILMENT].max())
    neither = max(0.0, 1 - entailment - float(rows[:, CONTRADICTION].max()))
    cosines = comparer.cosines([mine.text], [theirs.text])
    overlap = max(share_found(mine.words, theirs.words), share_found(theirs.words, mine.words))
    return entailment + neither * max(overlap, 0.0 if cosines is None else float(cosines[0, 0]))
