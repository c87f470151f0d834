"""Which of an answer's numbers and dates a document states, or lets one work out."""

from collections import defaultdict
from collections.abc import Sequence

from semantic_entropy_guard.scoring.fields import arithmetic
from semantic_entropy_guard.scoring.fields.comparison import Field
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.place import Place, word_set
from semantic_entropy_guard.scoring.fields.values import Kind, is_id_by_name
from semantic_entropy_guard.text.quantities import Quantity
from semantic_entropy_guard.text.units import unit_of

OPINIONS = word_set("confidence score rating probability priority severity rank level")
_COUNTS = word_set("count number num n index page line position day weekday month quarter")
_PERIODS = word_set("age duration length term tenure stay days nights weeks months years")
_CALCULATED = word_set(
    """total subtotal sum net gross balance due remaining outstanding difference change average
    mean combined overall plus after annual percent percentage pct ratio margin profit"""
)
_RESCALED = word_set(
    "cents pence minor annual yearly monthly weekly daily salary thousands millions k sq sqm sqft"
)
_STATED = word_set("quantity qty")  # read off the document, never worked out
_MAX_COUNTED = 12  # things that a document may list without saying how many


class DerivedValues:
    def __init__(self, fields: Sequence[Field], document: Document) -> None:
        self._document = document
        dated = [field.value for field in fields if field.value.kind is Kind.DATE]
        self._days = document.days | {d for one in dated if document.find(one) for d in one.days}
        self._spans = arithmetic.spans(self._days | {day for one in dated for day in one.days})
        self._spans |= document.durations
        numeric = [field for field in fields if field.value.kind is Kind.NUMBER]
        self._sound = {f.place: float(f.value.number) for f in numeric if document.find(f.value)}
        for _ in range(3):  # a line's amount, then the subtotal, then the total
            totals = self._column_totals()
            pending = [field for field in numeric if field.place not in self._sound]
            self._sound |= {
                field.place: float(field.value.number)
                for field in pending
                if round(float(field.value.number), 2) in totals or self._is_derived(field)
            }

    def explain(self, field: Field) -> bool:
        """Whether a number or a date that the document doesn't state may follow from it."""
        if field.value.kind is Kind.NUMBER:
            return field.place in self._sound
        days, document = field.value.days, self._document
        return (
            not days  # a time of day, which is written in too many ways
            or document.has_relative_days
            or any(arithmetic.is_offset(day, self._days, document.periods) for day in days)
        )

    def allow(self, figure: Quantity) -> bool:
        """Whether free text may give a figure that the document doesn't: a count, or a field's."""
        is_count = figure.unit is None and abs(figure.number) <= _MAX_COUNTED
        return is_count or float(figure.number) in self._sound.values()

    def _is_derived(self, field: Field) -> bool:
        number, place, document = field.value.number, field.place, self._document
        if is_id_by_name(place) and abs(number) > 100:
            return False
        if number in (0, 1) or place.is_named(OPINIONS) or place.rule("enum"):
            return True
        is_plural = "".join(place.name).endswith("s")
        has_unit = place.is_named(_RESCALED) or any(map(unit_of, place.name))
        is_small = abs(number) <= _MAX_COUNTED
        if (is_plural or place.is_named(_PERIODS)) and float(number) in self._spans:
            return True
        is_count = is_small and float(number).is_integer()
        if is_count and (place.is_named(_COUNTS) or (is_plural and not has_unit)):
            return True
        if place.is_named(_STATED) and not has_unit:
            return False
        convertible = (
            [1, *document.numbers] if has_unit or document.is_scaled else document.measures
        )
        if arithmetic.is_conversion(number, convertible):
            return True
        if place.is_named(_CALCULATED):
            pools = ((self._operands(place), True), (document.numbers, False))
            return any(arithmetic.is_result(number, pool, of_many=many) for pool, many in pools)
        # Nearly every small whole number is the result of something.
        if is_count:
            return False
        operands = self._operands(place, beside=place.is_in_list)
        return arithmetic.is_result(number, operands, of_many=False)

    def _operands(self, place: Place, *, beside: bool = False) -> list[float]:
        """Its neighbours first, in case there are too many. `beside` omits other list items."""
        nearest = sorted(self._sound, key=lambda other: other.steps[:-1] != place.steps[:-1])
        return [
            self._sound[other]
            for other in nearest
            if not beside or not other.is_in_list or other.steps[:-1] == place.steps[:-1]
        ]

    def _column_totals(self) -> set[float]:
        """For lists: each column's sum, mean and length, and the sum of two columns' products."""
        tables: dict[object, dict[object, dict[int, float]]] = defaultdict(dict)
        for place, number in self._sound.items():
            for depth, step in enumerate(place.steps):
                if isinstance(step, int):
                    columns = tables[place.steps[:depth]]
                    columns.setdefault(place.steps[depth + 1 :], {})[step] = number
        totals: list[float] = []
        for columns in tables.values():
            several = [column for column in columns.values() if len(column) > 1]
            for one in several:
                totals += [sum(one.values()), sum(one.values()) / len(one), len(one)]
                totals += [sum(one[row] * two.get(row, 0) for row in one) for two in several[:20]]
        return {round(total, 2) for total in totals}
