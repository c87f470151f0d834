"""Translates LangChain's events into a request's trace."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

import langchain_core
from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.documents import Document
from langchain_core.language_models import BaseLLM
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from semantic_entropy_guard.capture.passages import passage_of
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.output_parts import parts
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Hold, Release
from semantic_entropy_guard.integrations.langchain.deliver.messages import stand_in
from semantic_entropy_guard.integrations.langchain.internals import carries_output
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.trace import Trace
from semantic_entropy_guard.trace.errors import hide_unchecked_text


class Recorder(BaseCallbackHandler):
    """Belongs to one run and the runs beneath it, and is freed with them.

    Args:
        manager: The callbacks that the run is about to start with. The recorder joins them.
        hold: Given where a guard will decide on the run's output.
        owner: The runnable that the run is of, or its steps before the guard.
        options: Those of the guard, which rules on the tool calls beneath it.
        hears_steps: False where only model calls, retrievers and tools are of interest.
    """

    run_inline = True
    ignore_chain = False

    def __init__(
        self,
        manager: BaseCallbackManager,
        *,
        hold: Hold | None = None,
        owner: object = None,
        options: Options | None = None,
        inherit: bool = True,
        hears_steps: bool = True,
    ) -> None:
        self.hold, self.owner, self.options = hold, owner, options
        self.ignore_chain = not hears_steps
        self.enclosing = recorders(manager)
        self.trace: Trace[Call] = Trace([recorder.trace for recorder in self.enclosing])
        self.outside = list(manager.handlers)
        self.metadata = dict(manager.metadata)
        self.run_id: UUID | None = None
        self.guard_run_id: UUID | None = None  # of a wrapper, which encloses the recorded run
        self.shadow: object = None  # the shadow callback that it records for
        self.withholds = True  # false where a flagged output is only marked, and so may be stored
        self.streams_output = False  # whether its chunks are sent sentence by sentence
        self.input: Any = None
        self.output: Any = None
        self.inputs: list[Any] = []
        self.given: dict[int, str | BaseMessage] = {}  # the input's texts, by identity
        self.documents: list[Document] = []
        self.direct_tools: set[str] = set()  # those whose result goes straight to the user
        self.on_input: Callable[[Any], None] | None = None
        self.on_call: Callable[[Call], None] | None = None
        self.on_end: Callable[[Recorder], None] | None = None
        self.on_error: Callable[[Recorder, BaseException], None] | None = None
        self._noted: dict[tuple[int, ...], object] = {}
        self._runs_before: dict[UUID, int] = {}  # each tool that is running
        manager.add_handler(self, inherit)

    @property
    def around(self) -> list[Recorder]:
        return [*self.enclosing, self]

    @property
    def guarding(self) -> bool:
        return self.hold is not None and self.hold.guards > 0

    def note_input(self, given: Any) -> None:
        """Before the run, which may add its answer to the very dictionary that it was given."""
        self.input = given
        self.given |= {id(p): p for _, p in parts(given) if isinstance(p, str | BaseMessage)}

    def finished_calls(self) -> list[Call]:
        for call in self.trace.runs:
            model = call.request.model
            if call.run_id is None and call.output is None and isinstance(model, BaseLLM):
                # A completion model fires no event when its cache answers, so ask the cache again.
                prompt, arguments = call.request.prompt, call.request.arguments
                call.output = model.invoke(prompt, {"callbacks": []}, **arguments)
        return [call for call in self.trace.runs if call.is_finished]

    def blanks(self) -> dict[UUID | None, AIMessage | str]:
        """Stand-ins that hide the text of every call, other than a search query."""
        calls = (call for call in self.trace.runs if call.text not in self.trace.queries)
        return {call.run_id: _blank(call) for call in calls}

    def unchecked(self) -> Release:
        """What streams get where the request fails."""
        calls = self.trace.runs if self.hold and not self.hold.is_empty else ()
        return Release({call.run_id: _blank(call) for call in calls}, is_checked=False)

    def on_llm_start(self, *args: Any, **_: Any) -> None:
        """Heard only where the hook missed the model: it takes recorders off those that it sees."""
        if self.guarding:
            self.raise_error = True  # LangChain would only log it
            raise SetupError(
                "A model run began whose model the guard can't see, and so can't resample. Call a "
                "LangChain chat model or LLM. If this is one, the guard doesn't know this version "
                f"of langchain-core ({langchain_core.__version__}): install an earlier one."
            )

    on_chat_model_start = on_llm_start

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **_: Any) -> None:
        if self.run_id is None and self.guard_run_id is None:
            if self.on_input is not None:
                self.on_input(inputs)
            self.note_input(inputs)
        self.run_id = self.run_id or run_id
        self.inputs.append(inputs)
        self._note_documents(inputs)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if kwargs.get("inputs") is not None:  # a streamed step knows its input only now
            self.inputs.append(kwargs["inputs"])
            self._note_documents(kwargs["inputs"])
        self._note_documents(outputs)
        self.ended(run_id, outputs)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.trace.add_failure()
        # A wrapper releases its own hold, in the right event loop.
        if run_id != self.run_id or self.hold is None or self.guard_run_id is not None:
            return
        self.raise_error = True
        try:
            if self.on_error is not None and self.guarding:
                self.on_error(self, error)
            if self.guarding and not carries_output(error):
                hide_unchecked_text(error, self.trace.runs)
        finally:
            self.hold.release(self.unchecked())

    def on_retriever_start(self, serialized: Any, query: Any, **_: Any) -> None:
        self.trace.add_query(str(query))

    def on_retriever_end(self, documents: Sequence[Document], **_: Any) -> None:
        self._note_documents(documents, ranks=True)

    def on_tool_start(self, *args: Any, run_id: UUID, **_: Any) -> None:
        self._runs_before[run_id] = len(self.trace.runs)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._note_documents(output)
        text = str(output.text) if isinstance(output, ToolMessage) else output
        since = self.trace.runs[self._runs_before.pop(run_id, 0) :]
        if isinstance(text, str) and not any(call.text and call.text in text for call in since):
            self.trace.add_passages([text])

    def ended(self, run_id: UUID, output: Any) -> None:
        if run_id == self.run_id:
            self.output = output
            if self.on_end is not None:
                self.on_end(self)

    def _note_documents(self, value: Any, *, ranks: bool = False) -> None:
        """A vector store fires no event, so documents are taken wherever they pass."""
        for items in value.values() if isinstance(value, dict) else [value]:
            if isinstance(items, list | tuple) and items and _scored(items[0]):
                if (key := tuple(map(id, items))) in self._noted and not ranks:
                    continue  # each step hands the same list to the next
                self._noted[key] = tuple(items)  # which keeps the ids from being used again
                found = list(filter(None, map(_scored, items)))
                self.documents += (d for d, _ in found if d.page_content not in self.trace.passages)
                self.trace.add_passages((d.page_content for d, _ in found), are_results=ranks)
                ranked = (
                    passage_of(d.page_content, d.metadata, id=d.id, score=s) for d, s in found
                )
                self.trace.ranking.add(ranked, ranks=ranks)


def nearest_guard(around: list[Recorder]) -> Recorder | None:
    """The innermost of these that has a guard waiting on it."""
    return next((recorder for recorder in reversed(around) if recorder.guarding), None)


def _blank(call: Call) -> AIMessage | str:
    if isinstance(call.output, AIMessage):
        return stand_in(call.output, "")  # a handler that shows tokens may count them too
    return "" if isinstance(call.request.prompt, str) else AIMessage("")


def _scored(item: Any) -> tuple[Document, object] | None:
    """A document, alone or paired with its score as `similarity_search_with_score` has it."""
    pair = item if isinstance(item, tuple) and len(item) == 2 else (item, None)
    return pair if isinstance(pair[0], Document) else None


def recorders(manager: BaseCallbackManager) -> list[Recorder]:
    """The recorders around a run, outermost first."""
    found = [handler for handler in manager.handlers if isinstance(handler, Recorder)]
    return sorted(found, key=lambda recorder: len(recorder.enclosing))
