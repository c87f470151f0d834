"""Pairs each field of an answer with its counterpart in each sample."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from semantic_entropy_guard.scoring.fields.place import Place, word_set
from semantic_entropy_guard.scoring.fields.values import Kind, Value, is_id_by_name, read_value
from semantic_entropy_guard.text.words import content_words

_ORDERED_NAMES = word_set(
    "steps ranking ranked ordered sorted sequence route itinerary coordinates args argv"
)
_TELLING = 50  # a feature of more items than this tells none apart, and would cost quadratic time


@dataclass(frozen=True)
class Aligned:
    place: Place
    value: Value
    others: list[Value]


def align(answer: Any, samples: Sequence[Any], place: Place) -> Iterator[Aligned]:
    """The answer's fields, and as empty ones those that only samples have."""
    if isinstance(answer, dict) and (answer or _all_are(dict, samples)):
        objects = [sample if isinstance(sample, dict) else {} for sample in samples]
        for key in dict.fromkeys(key for one in (answer, *objects) for key in one):
            child = place.at(key)
            default = child.rule("default")
            mine, *theirs = (one.get(key, default) for one in (answer, *objects))
            if key in answer or any(read_value(one, child).key is not None for one in theirs):
                yield from align(mine, theirs, child)
    elif isinstance(answer, list) and answer:
        lists = [_as_list(sample) for sample in samples]
        if not _is_ordered(answer, place):
            lists = [in_order_of(answer, items, place) for items in lists]
        # One place past the end stands for whatever a sample has in addition.
        for index in range(len(answer) + any(len(items) > len(answer) for items in lists)):
            mine, *theirs = (one[index] if index < len(one) else None for one in (answer, *lists))
            yield from align(mine, theirs, place.at(index))
    else:
        yield Aligned(place, read_value(answer, place), [read_value(s, place) for s in samples])


def _all_are(kind: type, samples: Sequence[Any]) -> bool:
    return any(samples) and all(isinstance(sample, kind) for sample in samples)


def _as_list(data: Any) -> list[Any]:
    return data if isinstance(data, list) else [] if data is None else [data]


def _is_ordered(items: list[Any], place: Place) -> bool:
    """Lists are unordered, but for tuples, series of numbers, and those named for their order."""
    if place.rule("uniqueItems") or is_id_by_name(place):
        return False
    numeric = all(isinstance(item, int | float | Decimal) for item in items)
    return numeric or bool(place.rule("prefixItems")) or place.is_named(_ORDERED_NAMES)


def in_order_of(mine: list[Any], theirs: list[Any], place: Place) -> list[Any]:
    """Their items, each opposite the one of mine that it is most like; any others follow."""
    if mine == theirs:
        return theirs
    place = place.at(0)
    ours, others = ([set(_features(item, place)) for item in items] for items in (mine, theirs))
    holders: dict[Hashable, list[int]] = defaultdict(list)
    for index, features in enumerate(others):
        for feature in (*features, frozenset(features)):
            holders[feature].append(index)

    partner: dict[int, int] = {}
    for index, features in enumerate(ours):
        if twins := holders[frozenset(features)]:
            partner[index] = twins.pop()
    likenesses = [
        (-shared / len(features | others[other]), index, other)
        for index, features in enumerate(ours)
        if index not in partner
        for other, shared in Counter(
            other for one in features if len(holders[one]) <= _TELLING for other in holders[one]
        ).most_common(_TELLING)
    ]
    free = dict.fromkeys(sorted(set(range(len(theirs))) - set(partner.values())))
    for _, index, other in sorted(likenesses):
        if index not in partner and other in free:
            partner[index] = other
            del free[other]
    rest = (theirs[index] for index in free)
    paired = [theirs[partner[i]] if i in partner else next(rest, None) for i in range(len(mine))]
    return [*paired, *rest]


def _features(data: Any, place: Place) -> Iterator[Hashable]:
    if isinstance(data, dict):
        for key, part in data.items():
            yield from _features(part, place.at(key))
    elif isinstance(data, list):
        for part in data:
            yield from _features(part, place.at(0))
    else:
        value = read_value(data, place)
        yield place.steps, value.key
        if value.kind in (Kind.TEXT, Kind.WORD):
            yield from ((place.steps, word) for word in content_words(value.text))
