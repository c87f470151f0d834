"""Which numbers and dates of an answer can be worked out from what its document states.

Given enough figures, some sum equals any number. So a figure is worked out only from its own
record, and from the columns of the lists in that record.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from itertools import combinations, permutations

from dateutil.relativedelta import relativedelta

from semantic_entropy_guard.scoring.fields.arithmetic import is_result
from semantic_entropy_guard.scoring.fields.comparison import Field
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.values import Kind
from semantic_entropy_guard.scoring.fields.wording import Steps
from semantic_entropy_guard.text.units import MONEY, sizes_of

_MAX_OPERANDS = 12
_SMALL = 12  # nearly every whole number up to here is the result of something
_ROUNDS = 4  # a line's amount, the subtotal, the tax, the total
_SCALES = (1e-9, 1e-6, 1e-3, 1e3, 1e6, 1e9)  # as under the heading "in thousands"
_FORTNIGHT = 14  # days
_DAY = 86_400  # seconds


def derivable(fields: Sequence[Field], document: Document) -> set[Steps]:
    """The places of those that the document doesn't state, but from which they follow."""
    stated = [field for field in fields if document.find(field.value)]
    sound = {f.place.steps: float(f.value.number) for f in stated if f.value.kind is Kind.NUMBER}
    calendar = _Calendar(document, {day for field in stated for day in field.value.days})
    found = {f.place.steps for f in fields if any(map(calendar.gives, f.value.days))}
    plain = {*_conversions(document), *_counts(fields), *calendar.spans()}
    few = list(document.numbers) if len(document.numbers) <= _MAX_OPERANDS else []
    numeric = [field for field in fields if field.value.kind is Kind.NUMBER]
    for _ in range(_ROUNDS):
        operands, totals = _operands(sound), _column_totals(sound)
        new = {
            steps: number
            for field in numeric
            if (steps := field.place.steps) not in sound
            and (
                _rounded(number := float(field.value.number)) in plain
                or _rounded(number) in totals[record := _record(steps)]
                or _is_calculated(field, operands[record], [] if record else few)
            )
        }
        if not new:
            break
        sound |= new
        found |= new.keys()
    return found


def _rounded(number: float) -> float:
    return round(number, 2 if abs(number) >= 1 else 4)


def _record(steps: Steps) -> Steps:
    """The innermost list item that holds a place, or the whole answer."""
    items = (end for end, step in enumerate(steps, 1) if isinstance(step, int))
    return steps[: max(items, default=0)]


def _is_calculated(field: Field, operands: Sequence[float], stated: Sequence[float]) -> bool:
    number = field.value.number
    if abs(number) <= _SMALL and number == int(number):
        return False
    is_few = len(operands) <= _MAX_OPERANDS
    return is_result(number, operands, of_many=is_few) or is_result(number, stated, of_many=False)


def _operands(sound: dict[Steps, float]) -> dict[Steps, list[float]]:
    by_record = defaultdict(list)
    for steps, number in sound.items():
        by_record[_record(steps)].append(number)
    return by_record


def _column_totals(sound: dict[Steps, float]) -> dict[Steps, set[float]]:
    """For each record's lists: a column's sum and mean, and the sum of two columns' products."""
    lists: dict[Steps, dict[Steps, dict[Steps, float]]] = defaultdict(lambda: defaultdict(dict))
    for steps, number in sound.items():
        if item := _record(steps):
            lists[item[:-1]][steps[len(item) :]][item] = number
    totals: dict[Steps, set[float]] = defaultdict(set)
    for steps, columns in lists.items():
        several = [column for column in columns.values() if len(column) > 1][:_MAX_OPERANDS]
        sums = [sum(column.values()) / n for column in several for n in (1, len(column))]
        sums += [sum(a[item] * b.get(item, 0) for item in a) for a, b in combinations(several, 2)]
        totals[_record(steps)].update(map(_rounded, sums))
    return totals


def _counts(fields: Sequence[Field]) -> Iterator[int]:
    """The items of each list, and those that are true or false in one of its columns."""
    items: dict[object, set[Steps]] = defaultdict(set)
    for field in fields:
        if item := _record(field.place.steps):
            items[item[:-1]].add(item)
            if field.value.kind is Kind.BOOLEAN:
                items[item[:-1], field.place.steps[len(item) :], field.value.key].add(item)
    return map(len, items.values())


def _conversions(document: Document) -> Iterator[float]:
    """Each stated quantity in other units, and so two that make one, as "1 hour 45 minutes"."""
    by_dimension = defaultdict(list)
    for one in document.quantities:
        by_dimension[one.unit[0] if one.unit else None].append(one)
    for dimension, some in by_dimension.items():
        sizes = [float(one.size) for one in some]
        if dimension is None or dimension in MONEY:
            factors = [*_SCALES, 100] if dimension else [*_SCALES]
        else:
            factors = [1, *(1 / float(unit) for unit in sizes_of(dimension))]
            pairs = combinations(some, 2) if len(some) <= _MAX_OPERANDS else ()
            sizes += [float(a.size + b.size) for a, b in pairs if a.unit != b.unit]
        found = (size * factor for size in sizes for factor in factors)
        yield from (_rounded(one) for one in found if abs(one) >= 0.01)


class _Calendar:
    def __init__(self, document: Document, days: Collection[date]) -> None:
        self._document, self._days = document, document.days | set(days)

    def gives(self, day: date) -> bool:
        today = self._document.today
        is_beside_today = today is not None and abs((day - today).days) <= 1
        return is_beside_today or self._is_named_weekday(day) or self._is_offset(day)

    def _is_named_weekday(self, day: date) -> bool:
        """As "next Friday", counted from a stated date if there is one."""
        near = (abs((day - other).days) <= _FORTNIGHT for other in self._days)
        return f"{day:%A}".casefold() in self._document.words and (not self._days or any(near))

    def _is_offset(self, day: date) -> bool:
        """Whether it is a stated period before or after a stated date, with or without that day."""
        for period in self._periods:
            with suppress(ValueError, OverflowError):
                if any(day + relativedelta(days=n) + period in self._days for n in (0, 1)):
                    return True
        return False

    def spans(self) -> Iterator[float]:
        """Between two dates, in days to years, and between two times, in minutes and hours."""
        for start, end in combinations(sorted(self._days)[:_MAX_OPERANDS], 2):
            gap = (end - start).days
            yield from (gap, gap + 1, gap / 7, round(gap / 30.44), gap // 365)
        clocks = sorted(self._sizes("clock"))[:_MAX_OPERANDS]
        minutes = [int(clock) * 60 + round(clock % 1 * 100) for clock in clocks]
        for first, last in permutations(minutes, 2):
            yield from ((last - first) % 1440, _rounded((last - first) % 1440 / 60))

    @cached_property
    def _periods(self) -> list[relativedelta]:
        days = sorted(size // _DAY for size in self._sizes("time") if _DAY <= size < 1e9)
        months = sorted(size for size in self._sizes("months") if 0 < size < 1e3)
        periods = [relativedelta(days=int(n)) for n in days[:_MAX_OPERANDS]]
        periods += [relativedelta(months=int(n)) for n in months[:_MAX_OPERANDS]]
        return [*periods, *(-period for period in periods)]

    def _sizes(self, dimension: str) -> Iterator[float]:
        quantities = self._document.quantities
        return (float(one.size) for one in quantities if one.unit and one.unit[0] == dimension)
