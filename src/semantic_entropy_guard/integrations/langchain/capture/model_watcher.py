"""Follows a model's calls on behalf of the recorders around it."""

import copy
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder


def watch(calls: list[Call], manager: BaseCallbackManager, around: list[Recorder]) -> None:
    """Record these calls, which are about to run with this manager's handlers."""
    for call in calls:
        around[-1].trace.add_run(call)
    is_completion = any(isinstance(call.request.prompt, str) for call in calls)
    alone_inline = not any(handler.run_inline for handler in manager.handlers)
    kind = (
        _AsyncCompletionWitness if is_completion and manager.is_async and alone_inline else _Witness
    )
    manager.handlers.insert(0, kind(calls, around))  # first, to close a hold before text goes out


class _Witness(BaseCallbackHandler):
    run_inline = True

    def __init__(self, calls: list[Call], around: list[Recorder]) -> None:
        self._waiting, self._around = list(calls), around
        self._running: dict[UUID, Call] = {}

    def on_chat_model_start(self, *args: Any, run_id: UUID, **_: Any) -> None:
        self._start(self._waiting[0], run_id)

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **_: Any) -> Any:
        self._start(next(c for c in self._waiting if c.request.prompt == prompts[0]), run_id)

    def on_llm_new_token(self, *args: Any, run_id: UUID, **_: Any) -> None:
        for recorder in self._around:
            if recorder.hold is not None:
                recorder.hold.model_writes(run_id)

    on_stream_event = on_llm_new_token

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self.on_llm_new_token(run_id=run_id)
        generation = response.generations[0][0]
        message = getattr(generation, "message", None)
        output = message if isinstance(message, AIMessage) else generation.text
        # The application may go on to change the message, as by appending to its content.
        self._running.pop(run_id).output = output if isinstance(output, str) else _snapshot(output)
        for recorder in self._around:
            recorder.ended(run_id, output)

    def _start(self, call: Call, run_id: UUID) -> None:
        self._waiting.remove(call)
        call.run_id, self._running[run_id] = run_id, call
        for recorder in self._around:
            recorder.run_id = recorder.run_id or run_id
        guard = next((r for r in reversed(self._around) if r.hold is not None), None)
        if guard is not None and guard.on_call is not None:
            guard.on_call(call)


class _AsyncCompletionWitness(_Witness):
    """With an inline handler, LangChain would tell no other that an async completion starts."""

    run_inline = False

    async def on_llm_start(self, *args: Any, **kwargs: Any) -> None:
        self.run_inline = True
        super().on_llm_start(*args, **kwargs)


def _snapshot(message: AIMessage) -> AIMessage:
    fields = ("content", "additional_kwargs", "tool_calls")
    return message.model_copy(update={name: copy.copy(getattr(message, name)) for name in fields})
