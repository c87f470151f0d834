"""`stream="sentences"`: sends the sentences that have passed while the model is still writing."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import AIMessage, AIMessageChunk

from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.listener import is_audit
from semantic_entropy_guard.checking.sentences import SentenceGate, Unrecorded, remainder
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.agent.gate import ToolGate
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.case import build_case
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder, nearest_guard
from semantic_entropy_guard.integrations.langchain.check import out_of_sight, sample_config
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Held
from semantic_entropy_guard.integrations.langchain.deliver.messages import as_chunk, with_text
from semantic_entropy_guard.trace import Lineage
from semantic_entropy_guard.verdict import Verdict


def follow_tokens(calls: list[Call], manager: BaseCallbackManager, around: list[Recorder]) -> None:
    """Have the sentences of a model that is about to run checked as they come."""
    guard = nearest_guard(around)
    if guard is None or guard.options is None or not guard.options.sentences or is_audit():
        return
    has_reader = guard.streams_output or any(isinstance(h, Held) for h in manager.handlers)
    if has_reader and len(calls) == 1 and calls[0].structure is None:
        kind = _AsyncTokens if manager.is_async else _Tokens
        manager.handlers.append(kind(calls[0], guard, manager))


class _Tokens(internals.AsksForTokens):
    run_inline = True

    def __init__(self, call: Call, guard: Recorder, manager: BaseCallbackManager) -> None:
        assert guard.options is not None and guard.hold is not None
        self._call, self._guard, self._options, self._hold = call, guard, guard.options, guard.hold
        self._config = sample_config({"callbacks": manager}, None)
        self._gate, self._text = SentenceGate(self._options.checker, self._case), ""

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> Any:
        self._text += str(chunk.text if chunk else token)
        with out_of_sight(self._config):
            new = self._gate.advance(self._text)
        self._note(bool(new) and self._hold.send_token(run_id, new))

    def _note(self, was_sent: bool) -> None:
        self._call.passed = self._gate.passed
        if was_sent:
            self._call.sent = self._gate.passed

    def _case(self, text: str) -> Case | Verdict:
        call, guard, options = copy.copy(self._call), self._guard, self._options
        call.output = AIMessage(text)
        if call.is_agents and options.evidence is None:
            silent = replace(options, checker=Unrecorded(**vars(options.checker)))
            if found := ToolGate(silent, guard, self._config).report(call):
                return found
        case = build_case(call, Lineage(guard.trace), options, guard, guard.input, None)
        return replace(case, answer=Generation(text))


class _AsyncTokens(_Tokens):
    async def on_llm_new_token(
        self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any
    ) -> None:
        self._text += str(chunk.text if chunk else token)
        with out_of_sight(self._config):
            new = await self._gate.aadvance(self._text)
        self._note(bool(new) and await self._hold.asend_token(run_id, new))


class OutputSentences:
    """Follows a chain's own chunks. Their text goes out as far as it is a call's and has passed."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        recorder.streams_output = True
        self._texts: dict[str | None, str] = {}  # by the key of a dictionary's chunks
        self._key: str | None = None
        self._sent = ""

    def passed(self, chunk: Any) -> Iterator[Any]:
        """What may be sent now that this chunk has come."""
        for key, part in chunk.items() if isinstance(chunk, dict) else [(None, chunk)]:
            if not isinstance(part, str | AIMessageChunk) or (self._sent and key != self._key):
                continue
            text = part if isinstance(part, str) else str(part.text)
            text = self._texts[key] = self._texts.get(key, "") + text
            for call in self._recorder.trace.runs:
                if len(call.passed) > len(self._sent) and text.startswith(call.passed):
                    new: Any = call.passed[len(self._sent) :]
                    self._key, self._sent, call.sent = key, call.passed, call.passed
                    new = new if isinstance(part, str) else AIMessageChunk(content=new, id=part.id)
                    yield new if key is None else as_chunk({key: new})

    def rest(self, output: Any) -> Any:
        """The last chunk: the delivered output, less what has been sent."""
        if self._key is not None and isinstance(output, dict) and self._key in output:
            return as_chunk({**output, self._key: self._unsent(output[self._key])})
        return as_chunk(self._unsent(output))

    def _unsent(self, part: Any) -> Any:
        if self._sent and isinstance(part, AIMessage):
            return as_chunk(with_text(part, remainder(self._sent, str(part.text))))
        return remainder(self._sent, part) if isinstance(part, str) else part
