"""What in a conversation can vouch for an id or a figure."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property

from semantic_entropy_guard.agents.outcome import finds_nothing
from semantic_entropy_guard.agents.outputs import narrowed, statements
from semantic_entropy_guard.agents.transcript import Result, Transcript
from semantic_entropy_guard.scoring.fields import arithmetic
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.values import Value

_CODE = r"[A-Za-z]+[-_#]?[A-Za-z]*\d{2}[\w-]*|[\da-fA-F]{8}(?:-[\da-fA-F]{4,12}){4}"
CODE = re.compile(rf"\b(?:{_CODE}|[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+)\b")
_YES = re.compile(
    r"\W*(?:y|yes|yeah|yep|ok|okay|sure|correct|right|exactly|confirm\w*|go ahead|please do|do it"
    r"|that(?:'s| is) (?:right|correct|it)|sí|oui|ja|sim|да|是|はい)\b",
    re.IGNORECASE,
)
_PHRASE = re.compile(r"(?:^| )[a-z]+ | [a-z]+$")
# The more numbers there are, the more values can be made from them by chance.
_FEW_OPERANDS, _MAX_OPERANDS = 5, 16
_FIELD = re.compile(r"\bthe ([a-z ]+) is [$€£]?(-?\d+(?:\.\d+)?)(?=[,.](?: |$))")


class Sources:
    """Texts, the latest last, as far as they bear on `about`."""

    def __init__(self, texts: Sequence[str], about: str) -> None:
        self.lines = narrowed([line for text in texts for line in statements(text)], about)
        self.document = Document(self.lines)

    def has(self, value: Value) -> bool:
        return bool(self.document.find(value))

    @cached_property
    def numbers(self) -> list[float]:
        """The latest first, and none that is only part of an id."""
        return list(Document([CODE.sub(" ", line) for line in reversed(self.lines)]).numbers)

    def gives(self, number: Decimal) -> bool:
        """Whether it is stated, or is a column's total, or a sum, product or share of others."""
        if abs(float(number)) in self.numbers or round(float(number), 2) in self._totals:
            return True
        operands = self.numbers[:_MAX_OPERANDS]
        return arithmetic.is_result(number, operands, of_many=len(operands) <= _FEW_OPERANDS)

    @cached_property
    def _totals(self) -> set[float]:
        columns: dict[str, list[float]] = {}
        for name, number in _FIELD.findall(" ".join(self.lines)):
            columns.setdefault(name, []).append(float(number))
        several = [column for column in columns.values() if len(column) > 1][:20]
        totals = [sum(column) / count for column in several for count in (1, len(column))]
        totals += [sum(x * y for x, y in zip(a, b, strict=False)) for a in several for b in several]
        return {round(total, 2) for total in totals}


def source_texts(transcript: Transcript) -> list[str]:
    """After a block the model may quote its guess to the user, which counts only after a yes."""
    texts: list[str] = []
    offered: list[str] | None = None
    for entry in transcript.entries:
        if isinstance(entry, Result):
            texts.append(news(entry))
            offered = offered if entry.ran else []
        elif entry.role == "assistant" and offered is not None:
            offered.append(entry.text)
        else:
            texts += [*(offered or () if _YES.match(entry.text) else ()), entry.text]
            offered = None if entry.role == "user" else offered
    return texts


def news(result: Result) -> str:
    """Its text, less what it only repeats of the call: "no order A17" is no source of A17."""
    if not result.is_trusted:
        return ""
    text, given = result.text, set(_leaves(result.call.arguments))
    if result.failed or finds_nothing(text):
        echoes = given.union(*map(CODE.findall, given))
    else:  # "Results for 'status of A17'". A record that repeats a bare id does confirm it.
        echoes = {value for value in given if _PHRASE.search(value) and CODE.search(value)}
    if not (spellings := sorted(filter(None, echoes), key=len, reverse=True)):
        return text
    echo = rf"(?<![\w.])(?:{'|'.join(map(re.escape, spellings))})(?:\.0+)?(?!\w|\.\d)"
    return re.sub(echo, "null", text, flags=re.IGNORECASE)


def _leaves(data: object) -> Iterator[str]:
    if isinstance(data, Mapping | list | tuple):
        for part in data.values() if isinstance(data, Mapping) else data:
            yield from _leaves(part)
    else:
        yield str(data).removesuffix(".0")
