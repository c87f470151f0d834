"""Lists what a request is about to deliver as the parts that a trace can account for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import Any

from langchain_core.documents import Document
from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable
from pydantic import BaseModel
from pydantic.v1 import BaseModel as BaseModelV1

from semantic_entropy_guard.agents.notices import is_notice
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import components, has_model
from semantic_entropy_guard.integrations.langchain.capture.output_parts import (
    Key,
    Path,
    children,
    parts,
    texts_in,
)
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.internals import is_graph
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.trace import Answer, Lineage, Part, Provenance, Role
from semantic_entropy_guard.trace.code import Code
from semantic_entropy_guard.trace.wording import spaced, split, words

RETURNED, WRITTEN = 0, 1  # the first step of each path: the return value, or a held write

STREAMED = (WRITTEN, None)  # the held stream as a whole, which is dropped after a flag

_ANSWER_KEYS = {"answer", "generation", "messages", "output", "reply", "response", "result", "text"}
_ROLES = ("ai", "assistant", "developer", "human", "system", "tool", "user")
_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_QUERY_WORDS = ("query", "queries", "question")


class Output:
    """A return value, and all that the request wrote to streams and state beside it."""

    def __init__(self, options: Options, recorder: Recorder, given: Any, value: Any) -> None:
        self.options, self.recorder, self.given, self.value = options, recorder, given, value
        self.writes = recorder.hold.writes if recorder.hold else []
        self.calls = recorder.finished_calls()
        self.lineage = Lineage(recorder.trace, self._input_texts, self._own_text)
        self.values: dict[Any, Any] = {}  # of each part, by its path
        self.tool_results: dict[Any, ToolMessage] = {}  # the parts that are a tool's result
        self.copies: set[Path] = set()  # the parts that are objects which can't be rebuilt
        self.found: list[Answer[Call]] = []  # once `answers` has traced them
        self._numbers: list[Part[Call]] = []
        self._open: set[int] = set()  # the containers being read, which may hold themselves

    def answers(self) -> list[Answer[Call]]:
        """What to check. Only a step that has another job than answering may have nothing."""
        options, calls = self.options, self.calls
        if options.scope == "inside" and (decided := [call for call in calls if call.verdict]):
            return list(map(Answer, decided))
        if not calls and options.is_step:
            return self._unheard()
        is_chain = options.scope == "output" and not options.llm
        if not calls and is_chain and not has_model(self.recorder.owner):
            raise SetupError(
                "The chain made no LangChain model call, so there is nothing to resample. Guard a "
                "chain that calls a chat model or LLM, and pass `config` on to one that is called "
                "in another thread. The guard goes after the model: `chain | guard`. For answers "
                "that you already have, use guard.score."
            )
        found = self.found = self._traced(self._parts, self._named())
        queries = {part.text.strip() for part in self._parts if part.role is Role.QUERY}
        for call in calls:
            call.left_as_query = call.text.strip() in queries
        whole = (RETURNED,)
        self.values[whole] = self.value
        if not (found or options.is_step):
            was_withheld = calls and calls[-1].shown is not None  # by a guard further in
            return [Answer(calls[-1]) if was_withheld else Answer(None, [whole])]
        for answer in found:
            if not (answer.reach or (answer.run and answer.run.shown is not None)):
                answer.rewrites.append(whole)
        return found

    def is_structured(self, answer: Answer[Call]) -> bool:
        """Whether the application reads the run's output as data."""
        call = answer.run
        if call is None or call.data is None or (call.ruling and call.text):
            return False
        # Whatever isn't the message or its text came out of a parser.
        return (call.structure is not None or not answer.places) or any(
            not isinstance(part, AIMessage)
            and not (isinstance(part, str) and without_reasoning(part) == call.text)
            for part in map(self.values.get, answer.places)
        )

    def _traced(self, parts: list[Part[Call]], only: Sequence[Call] | None) -> list[Answer[Call]]:
        def trace(parts: list[Part[Call]]) -> list[Answer[Call]]:
            is_final = not self.options.is_step
            provenance = Provenance(self.lineage, parts, may_hide=self._may_hide, is_final=is_final)
            return provenance.answers(only)

        found = trace(parts)
        # A count that happens to be in an answer is no copy of it, so numbers come second.
        traced = {answer.run for answer in found if answer.places}
        numbers = [part for part in self._numbers if traced.isdisjoint(part.authors)]
        return trace(parts + numbers) if numbers else found

    def _named(self) -> list[Call] | None:
        """The calls that the user's `llm=` and `extract=` point to."""
        options = self.options
        named = [call for call in self.calls if call.request.model is options.model]
        if options.extract is None or not self.calls:
            return named or None
        extracted = Output(options, self.recorder, None, options.extract(self.value))
        found = [answer.run for answer in extracted._traced(extracted._parts, None)]
        candidates = named or self.calls
        return [call for call in candidates if call in found] or candidates[-1:]

    def _unheard(self) -> list[Answer[Call]]:
        """A step often answers with no model, and that is none of the guard's business. But one
        that calls a provider's client, or a model without its config, fires no event either."""
        answers = [part for part in self._parts if part.role is Role.ANSWER]
        if copies := [part for part in answers if self._quotes_a_query(part.text)]:
            return [Answer(None, [part.place]) for part in copies]
        if not answers or not self._may_hide():
            return []
        own = [*self._code.strings, *self._input_texts()]
        return [Answer(None, [part.place]) for part in answers if not Code.spells(own, part.text)]

    def _quotes_a_query(self, text: str) -> bool:
        """An earlier node's text went unchecked as a query, so it may not become an answer."""
        lineage = self.lineage
        queries = (run for run in lineage.runs if run.left_as_query and not lineage.is_query(run))
        wordings = (wording for wording in map(lineage.wording, queries) if not wording.only_asks)
        return any(wording.novel and wording.phrase in spaced(text) for wording in wordings)

    @cached_property
    def _parts(self) -> list[Part[Call]]:
        is_answer = not self.options.is_step
        parts = list(self._walk(self.value, (RETURNED,), Role.ANSWER if is_answer else Role.OTHER))
        for n, write in enumerate(self.writes):
            parts += self._walk(write.payload, (WRITTEN, n), Role.OTHER)
        if len(self.writes) > 1:  # they may be one token each
            pieces = texts_in([write.payload for write in self.writes if not write.is_state])
            parts.append(self._part(STREAMED, None, "".join(pieces), Role.OTHER))
        return parts

    def _walk(self, value: Any, path: Path, role: Role) -> Iterator[Part[Call]]:
        if value is None or id(value) in self._open:
            return
        if id(value) in self.recorder.given and not any(value == c.text for c in self.calls):
            return
        if isinstance(value, str):
            yield self._part(path, value, value, role)
        elif isinstance(value, BaseMessage) and not isinstance(value, ToolMessage):
            yield from self._message(value, path, role)
        elif isinstance(value, Enum | int | float):
            yield from self._number(value, path, role)
        elif (inner := children(value)) is None:
            self.copies.add(path)
            for text in texts_in(value) if self.calls else ():
                yield self._part(path, value, text, Role.MATERIAL)
        elif parsed := [call for call in self.calls if _is_parsed(value, call.data)]:
            yield self._part(path, value, parsed[-1].text, role, parsed)
            if len(parsed) < len(self.calls):  # the application may have filled in other fields
                yield Part(path, "\n".join(texts_in(value)), Role.OTHER, parsed)
        elif self._is_split(value):
            yield self._part(path, value, " ".join(value), role)
        elif self.calls or not isinstance(value, Document | ToolMessage):
            self._open.add(id(value))
            yield from self._inside(value, inner, path, role)
            self._open.remove(id(value))

    def _inside(
        self, value: Any, inner: Iterable[tuple[Any, Any]], path: Path, role: Role
    ) -> Iterator[Part[Call]]:
        if isinstance(value, ToolMessage):
            rule = self.options.tools.get(value.name or "")
            if is_notice(value.text) or (rule and rule.skip):
                return
            self.tool_results[*path, "content"] = value
        is_material = role is Role.MATERIAL or isinstance(value, Document)
        for key, child in inner:
            if _is_control(value, key, child):
                continue
            if key == "page_content" and self.lineage.is_real(child):
                continue
            if isinstance(value, dict) and isinstance(key, str) and self._may_be_written(key):
                yield self._part((*path, Key(key)), key, key, Role.MATERIAL)
            place = (*path, key)
            yield from self._walk(child, place, Role.MATERIAL if is_material else self._role(place))

    def _message(self, message: BaseMessage, path: Path, role: Role) -> Iterator[Part[Call]]:
        authors = [call for call in self.calls if message.id and message.id == call.message_id]
        if not authors and self.calls and self.calls[0].was_given(message):
            return
        if isinstance(message, AIMessage) and path[0] == RETURNED and role is not Role.QUERY:
            role = Role.ANSWER
        is_as_written = any(call.wrote(message) for call in authors)
        everything = texts_in([message, None if authors else message.response_metadata])
        texts = [message.text] if is_as_written or not self.calls else everything
        yield self._part(path, message, "\n".join(texts), role, authors)

    def _number(self, value: Any, path: Path, role: Role) -> Iterator[Part[Call]]:
        text = str(getattr(value, "value", value))
        if len(path) == 1:
            yield self._part(path, value, text, role)
        elif not isinstance(value, bool):
            own = words(text).keys()
            if authors := [c for c in self.calls if own and own <= self._brought_in(c)]:
                self._numbers.append(self._part(path, value, text, Role.OTHER, authors))

    def _brought_in(self, call: Call) -> Any:
        wording = self.lineage.wording(call)
        return wording.answer.keys() if wording.is_label or call.data else wording.novel

    def _part(
        self, path: Path, value: Any, text: str, role: Role, authors: Sequence[Call] = ()
    ) -> Part[Call]:
        self.values[path] = value
        is_used = role is not Role.QUERY or self.options.is_step or self._was_searched(text)
        return Part(path, text, role if is_used else Role.OTHER, authors)

    def _role(self, path: Path) -> Role:
        name = next((key.lower() for key in reversed(path) if isinstance(key, str)), "")
        is_source = name == "text" and any(isinstance(key, int) for key in path[1:])
        if path[0] == RETURNED and path[-1] in _ANSWER_KEYS and not is_source:
            return Role.ANSWER
        # A query is of use only to a later step, and "answer_to_question" names none.
        is_read = not self.options.is_last or not isinstance(self.value, dict)
        is_query = name.endswith(_QUERY_WORDS) and _ANSWER_KEYS.isdisjoint(split(name))
        return Role.QUERY if is_query and is_read else Role.OTHER

    def _was_searched(self, text: str) -> bool:
        text = text.strip()
        return text in self.lineage.queries or any(text in c.prompt_text for c in self.calls[1:])

    def _may_be_written(self, key: str) -> bool:
        """Whether a model may have written a dictionary's key, other than in JSON."""
        return any(
            key and c.data is None and key.strip(" .") == c.text.strip(" .") for c in self.calls
        )

    def _is_split(self, value: Any) -> bool:
        """Whether it is a list that a parser made of one call's text."""
        if not (isinstance(value, list) and len(value) > 1 and self.calls):
            return False
        if not all(isinstance(item, str) for item in value):
            return False
        own = words(" ".join(value))
        return any(own <= self.lineage.wording(call).everything for call in self.calls)

    def _own_text(self) -> Iterator[str]:
        yield from self._code.strings
        runnables = [value for value in self._code.values if isinstance(value, Runnable)]
        for part in components([self.recorder.owner, runnables]):
            if isinstance(part, BasePromptTemplate):
                yield repr(part)
        for recorder in self.recorder.around:  # a list of sources is made of these
            for document in recorder.documents:
                if self.lineage.is_real(document.page_content):
                    yield from texts_in([document.id, document.metadata], numbers=True)

    def _input_texts(self) -> list[str]:
        given = [
            *self.recorder.given.values(),
            *(n for _, n in parts(self.given) if type(n) in (int, float)),
        ]
        return [str(v.text if isinstance(v, BaseMessage) else v) for v in given]

    @cached_property
    def _code(self) -> Code:
        owner = self.recorder.owner
        return Code(_functions(owner) or [owner], stops_at=Runnable, inside=_functions)

    def _may_hide(self) -> bool:
        """A LangChain model goes unheard only in another thread, or with callbacks of its own."""
        code = self._code
        runnables = [value for value in code.values if isinstance(value, Runnable)]
        return code.uses_client or (
            (code.uses_threads or "callbacks" in code.strings)
            and any(isinstance(part, BaseLanguageModel) for part in components(runnables))
        )


def _functions(runnable: Any) -> list[Any]:
    steps = list(components(runnable))
    own = (getattr(step, name, None) for step in steps for name in ("func", "afunc"))
    nodes = (node for step in steps if is_graph(step) for node in step.nodes.values())
    return [*filter(None, own), *(node.bound for node in nodes)]


def _is_control(holder: Any, key: Any, value: Any) -> bool:
    """Whether it is an id, a node's name or a message's role, which says nothing."""
    if type(holder).__name__ == "Command":
        return key == "graph" or (
            key == "goto" and not any(hasattr(p, "arg") for _, p in parts(value))
        )
    if type(holder).__name__ == "Interrupt":
        return bool(key != "value")
    if not isinstance(value, str):
        return False
    is_role = value in _ROLES and (key in ("role", "type") or (key == 0 and type(holder) is tuple))
    return is_role or bool(_UUID.fullmatch(value))


def _is_parsed(part: Any, data: Any) -> bool:
    if data is None:
        return False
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
