"""Works out which model calls became a chain's output, and where in it their text is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel
from pydantic.v1 import BaseModel as BaseModelV1

from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.output_parts import Path, parts
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.text.words import WORD

_ANSWER_KEYS = {"answer", "generation", "messages", "output", "reply", "response", "result", "text"}
_MIN_SHARED_WORDS = 0.75
_MAX_HELPER_WORDS = 15  # a label or a query; anything longer may be shown as an answer
_SAME = 2.0  # above any degree of likeness

Places = dict[Path, Any]


@dataclass(eq=False)
class Answer:
    """A call to check. Without a call, it is output that no model is known to have written."""

    call: Call | None
    places: Places  # where the output holds it
    echoes: Places = field(default_factory=dict)  # other parts that would give it away

    @property
    def is_named(self) -> bool:
        """Whether the output holds it under a key that answers usually have."""
        return any(_ANSWER_KEYS.intersection(path) for path in self.places)

    @property
    def structured(self) -> bool:
        """Whether the application reads it as data."""
        call = self.call
        if call is None or call.data is None:
            return False
        if call.structure is not None:
            return True
        # Whatever isn't the message or its text came out of a parser.
        return any(
            not isinstance(part, AIMessage)
            and not (isinstance(part, str) and without_reasoning(part) == call.text)
            for part in self.places.values()
        )


def find_answers(
    output: Any, calls: Sequence[Call], given: Any, queries: Sequence[str]
) -> list[Answer]:
    """The calls whose text is in `output`, less those that only served another one.

    Args:
        given: The chain's input. What passes straight from there to the output is no answer.
        queries: What retrievers were asked.
    """
    passed_through = _identities(given)
    owned: dict[Call, Places] = {call: {} for call in calls}
    echoes: dict[Call, Places] = {call: {} for call in calls}
    readings = [_Reading(call) for call in calls]
    taken: set[Path] = set()
    for path, part in parts(output):
        if any(path[:n] in taken for n in range(len(path))):
            continue
        likeness = {r.call: r.likeness(part, is_whole=not path) for r in readings}
        best = max(reversed(calls), key=lambda c: (likeness[c], not owned[c]), default=None)
        if best is None or not likeness[best]:
            continue
        is_same = likeness[best] >= _SAME
        if id(part) in passed_through and not is_same:
            continue
        taken.add(path)
        owned[_origin(best, calls, queries) if is_same else best][path] = part
        for call in calls:
            if likeness[call] and not is_same:
                # A text that joins several outputs holds each of them.
                (owned if call.text in str(part) else echoes)[call][path] = part
            elif likeness[call] == likeness[best]:
                echoes[call][path] = part  # there is no telling which of them wrote it
            elif likeness[call] and best.feeds(call) and best.text not in queries:
                echoes[call][path] = part  # its draft
            elif likeness[call] and call.feeds(best) and call.text not in queries:
                # A model that polishes a guess would polish it alike every time.
                owned[call][path] = part
    shown = [call for call in calls if owned[call]]
    for n, call in enumerate(shown):
        for later in filter(call.feeds, shown[n + 1 :]):
            echoes[call] |= owned[later]
    found = [Answer(call, owned[call], echoes[call]) for call in shown]
    return _without_helpers(found, queries)


def likely_places(output: Any, given: Any) -> Places:
    """Where an output that matches no call seems to hold its answer."""
    passed_through = _identities(given)
    new = {path: part for path, part in parts(output) if id(part) not in passed_through}
    texts = {p: part for p, part in new.items() if isinstance(part, str) and _names_answer(p)}
    messages = [(path, part) for path, part in new.items() if isinstance(part, AIMessage)]
    return texts | dict(messages[-1:])


def _names_answer(path: Path) -> bool:
    is_source = path[-1:] == ("text",) and any(isinstance(key, int) for key in path)
    return bool(_ANSWER_KEYS.intersection(path[-1:])) and not is_source


def _identities(value: Any) -> set[int]:
    return {id(part) for _, part in parts(value)}


def _without_helpers(answers: list[Answer], queries: Sequence[str]) -> list[Answer]:
    """Drop rewritten queries, and the brief steps before and after a call named the answer."""
    answers = [a for a in answers if a.call and a.call.text not in queries] or answers
    named = [answer for answer in answers if answer.is_named]

    def helps(answer: Answer) -> bool:
        call = answer.call
        if call is None or not (answer.structured or len(_words(call.text)) <= _MAX_HELPER_WORDS):
            return False
        return any(call.feeds(n.call) or n.call.feeds(call) for n in named if n.call)

    return [answer for answer in answers if answer in named or not helps(answer)]


def _origin(call: Call, calls: Sequence[Call], queries: Sequence[str]) -> Call:
    """A model that only repeats an earlier answer would repeat a guess every time."""
    earlier = calls[: calls.index(call)] if call.text not in queries else ()
    return next((c for c in earlier if c.text == call.text and c.feeds(call)), call)


class _Reading:
    """A call's output, read once for comparing with each part of the chain's output."""

    def __init__(self, call: Call) -> None:
        self.call, self.text, self.data = call, call.text, call.data
        self.words = _words(self.text) | _words(str(self.data or ""))
        self.earlier = {key for m in call.messages for key in (id(m), m.id) if key}

    def likeness(self, part: Any, *, is_whole: bool) -> float:
        """0 where the part owes nothing to the call, and `_SAME` or more where it is its output."""
        if isinstance(part, AIMessage):
            output = self.call.output
            if part is output or (part.id and part.id == getattr(output, "id", None)):
                return _SAME + 1
            is_earlier = id(part) in self.earlier or part.id in self.earlier
            return 0 if is_earlier else self._to_text(part.text)
        if isinstance(part, str):
            return self._to_text(part)
        if isinstance(part, Enum | int | float):
            likeness = self._to_text(str(getattr(part, "value", part)))
            return likeness if is_whole or likeness >= _SAME else 0
        if self.data is not None and _is_parsed(part, self.data):
            return _SAME
        if isinstance(part, list) and part and all(isinstance(item, str) for item in part):
            is_split = len(part) > 1 and _words(" ".join(part)) <= self.words
            return self._to_text(" ".join(part)) if is_split else 0
        return 0

    def _to_text(self, text: str) -> float:
        text = without_reasoning(text)
        if text == self.text:
            return _SAME
        if len(text) > len(self.text) and text in self.call.prompt_text:
            return 0  # the context, handed on
        words = _words(text)
        shared = len(words & self.words)
        if not shared or shared < _MIN_SHARED_WORDS * min(len(words), len(self.words)):
            return 0
        return shared / len(words | self.words)


def _is_parsed(part: Any, data: Any) -> bool:
    if isinstance(part, dict | list):
        return bool(part == data)
    if not isinstance(part, BaseModel | BaseModelV1) or isinstance(part, BaseMessage | Document):
        return False
    # Validators may have changed the values, so the names have to do.
    fields = type(part).model_fields if isinstance(part, BaseModel) else part.__fields__
    names = {name for key, spec in fields.items() for name in (key, spec.alias)}
    items = data if isinstance(data, list) else [data]
    return "root" in names or any(
        isinstance(d, dict) and (not d or names & d.keys()) for d in items
    )


def _words(text: str) -> set[str]:
    return set(WORD.findall(text.casefold()))
