"""Traces a call's arguments to the conversation. Samples that all invent one value can't tell."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import combinations

from semantic_entropy_guard.agents.narrowing import narrowed
from semantic_entropy_guard.agents.rules import ToolRule
from semantic_entropy_guard.agents.transcript import Result, ToolCall, Transcript, as_json
from semantic_entropy_guard.nli.protocol import ENTAILMENT
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.fields.alignment import align
from semantic_entropy_guard.scoring.fields.arithmetic import is_result
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.parsing import require_within_limits
from semantic_entropy_guard.scoring.fields.place import Place, Schema
from semantic_entropy_guard.scoring.fields.values import Kind, Value, read_value
from semantic_entropy_guard.text.statements import statements
from semantic_entropy_guard.verdict import Claim

_CODE = r"[A-Za-z]+[-_#]?[A-Za-z]*\d{2}[\w-]*|[\da-fA-F]{8}(?:-[\da-fA-F]{4,12}){4}"
CODE = re.compile(rf"\b(?:{_CODE}|[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+)\b")
_TOKEN = re.compile(r"[^\W\d]\w{4,}|\d+[^\W\d]\w{3,}|\d{5,}")  # long enough to be an id
_SERIAL = re.compile(r"#?[A-Za-z]*[-_]?\d+")
_FIELD = re.compile(r"([^:;.]{1,60}): [$€£]?(-?\d+(?:\.\d+)?)(?=;|\.$)")  # as statements have it
_PROSE = re.compile(r"(?:^| )[a-z]+ | [a-z]+$")
_MAX_COUNT = 12  # up to here a whole number may be a count or a setting of the model's own
_FEW = 4  # figures; from more, some invented amount would follow by chance
_BRIEF = 500  # characters, as in a report of a miss
# What the judge is asked.
_AGREES, _MISSES = "Yes.", "Nothing was found."


def is_id(value: Value) -> bool:
    """By its shape: a code with three digits or more, or an e-mail address."""
    if not CODE.fullmatch(value.text.removeprefix("#")):
        return False
    return sum(map(str.isdigit, value.text)) >= 3 or "@" in value.text


def untraced(
    call: ToolCall,
    schema: Schema,
    rule: ToolRule,
    transcript: Transcript,
    comparer: Comparer,
    *,
    numbers: bool,
) -> Iterator[tuple[Claim, str]]:
    """Each argument that needs a source and has none, and a sentence on it without its value.

    Args:
        numbers: Whether required numbers need one too.
    """
    arguments = dict(call.arguments or {})
    require_within_limits(arguments)
    sources = _Sources(transcript, f"{as_json(arguments)} {transcript.request[-500:]}", comparer)
    for field in align(arguments, [], Place(schema)):
        place, value = field.place, field.value
        if value.kind is Kind.EMPTY:
            continue
        if place.steps[0] in rule.from_tool:
            if not sources.has(value, only_results=True):
                yield _fault(place, value, "must come from a tool result, and is in none")
        elif value != read_value(place.rule("default"), place):
            is_required = numbers and place.steps[0] in (schema.get("required") or ())
            if _is_invented(value, sources, is_required=is_required):
                yield _fault(place, value, "appears nowhere in the conversation or tool results")


def _is_invented(value: Value, sources: _Sources, *, is_required: bool) -> bool:
    if value.kind is Kind.NUMBER and is_required:
        return value.number not in range(_MAX_COUNT + 1) and not sources.gives(value.number)
    if value.kind is Kind.ENUM:
        return False
    if is_id(value) or (is_required and value.kind is Kind.ID and _SERIAL.fullmatch(value.text)):
        return not sources.has(value)
    return (
        value.kind is not Kind.NUMBER and sources.nearly_has(value.text) and not sources.has(value)
    )


def _fault(place: Place, value: Value, fault: str) -> tuple[Claim, str]:
    claim = Claim(value.text, risk=1.0, path=place.path, grounding=0.0)
    return claim, f"The value of `{place.path[:200]}` {fault}."


class _Sources:
    """What can vouch for a value, as far as it bears on `about`."""

    def __init__(self, transcript: Transcript, about: str, comparer: Comparer) -> None:
        self._transcript, self._about, self._comparer = transcript, about, comparer
        entries = transcript.entries
        self._results = [e for e in entries if isinstance(e, Result) and e.is_trusted]

    def has(self, value: Value, *, only_results: bool = False) -> bool:
        """A result that only repeats its call, as "no order A17" does, is no source of A17."""
        if self._returned.find(value) or (not only_results and self._said.find(value)):
            return True
        echoes = (result for result in self._results if value.text in _leaves(result.call))
        return any(self._confirms(result, value) for result in echoes)

    def nearly_has(self, text: str) -> bool:
        """Whether an id differs from it in only one or two characters, as after a slip."""
        if not (_TOKEN.fullmatch(text := text.casefold()) and any(map(str.isdigit, text))):
            return False
        alike = (other for other in self._tokens if len(other) == len(text))
        slips = 1 if len(text) < 6 else 2
        return any(sum(map(str.__ne__, text, one, strict=True)) <= slips for one in alike)

    def gives(self, number: Decimal) -> bool:
        """Whether it is stated, or follows from the request's figures or from one column."""
        wanted, stated = abs(float(number)), self._numbers
        if stated & {wanted, wanted / 100, round(wanted * 100, 6)}:  # cents, or a percentage
            return True
        asked = list(Document([CODE.sub(" ", self._transcript.request)]).numbers)[:_FEW]
        scaled = (a * b / per for a in asked for b in stated for per in (1, 100))
        return is_result(number, asked, of_many=True) or any(
            abs(wanted - one) < 0.005 for one in (*scaled, *self._totals())
        )

    def _totals(self) -> Iterator[float]:
        """Of the values that one field has in the records of one result."""
        for result in self._results:
            columns = defaultdict(list)
            for line in statements(result.text):
                for name, number in _FIELD.findall(line):
                    columns[name].append(float(number))
            for column in columns.values():
                yield sum(column)
                for a, b in combinations(column if len(column) <= _FEW else (), 2):
                    yield from (a + b, abs(a - b))

    def _confirms(self, result: Result, value: Value) -> bool:
        if result.is_error or not self._document([result.text]).find(value):
            return False
        told = " ".join(statements(result.text)) if len(result.text) <= _BRIEF else None
        return told is None or not self._entails(told, _MISSES)

    def _entails(self, premise: str, hypothesis: str) -> bool:
        return bool(self._comparer.judge([(premise, hypothesis)])[0, ENTAILMENT] > 0.5)

    @cached_property
    def _returned(self) -> Document:
        return self._document(list(map(_without_echoes, self._results)))

    @cached_property
    def _said(self) -> Document:
        """After a block the model may quote its guess, which counts only if the user agrees."""
        texts: list[str] = []
        offered: list[str] | None = None
        for entry in self._transcript.entries:
            if isinstance(entry, Result):
                offered = offered if entry.ran else []
            elif entry.role == "assistant" and offered is not None:
                offered.append(entry.text)
            elif entry.role == "user" and offered is not None:
                agrees = any(offered) and self._entails(entry.text[:_BRIEF], _AGREES)
                texts, offered = [*texts, *(offered if agrees else ()), entry.text], None
            else:
                texts.append(entry.text)
        return self._document(texts)

    @cached_property
    def _numbers(self) -> set[float]:
        """None that is only part of an id."""
        passages = (*self._said.passages, *self._returned.passages)
        return set(Document([CODE.sub(" ", text) for text in passages]).numbers)

    @cached_property
    def _tokens(self) -> set[str]:
        texts = narrowed([entry.text for entry in self._transcript.entries], self._about)
        return set(_TOKEN.findall(" ".join(texts).casefold()))

    def _document(self, texts: Sequence[str]) -> Document:
        return Document(narrowed(texts, self._about))


def _without_echoes(result: Result) -> str:
    """Less the ids that its call gave, and the queries that held one."""
    given = (text for text in _leaves(result.call) if CODE.search(text) or _TOKEN.fullmatch(text))
    text = result.text
    for echo in sorted(given, key=len, reverse=True):
        # Where a query is quoted, only the quote goes: the hits may name the id as well.
        is_quoted = _PROSE.search(echo) and echo in text
        for part in [echo] if is_quoted else CODE.findall(echo) or [echo]:
            text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "null", text, flags=re.IGNORECASE)
    return text


def _leaves(call: ToolCall) -> list[str]:
    return [field.value.text for field in align(dict(call.arguments or {}), [], Place())]
