"""Notes what one request does: its inputs, retrievals and model calls."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

import langchain_core
from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, ToolMessage

from semantic_entropy_guard.capture.passages import Ranking, passage_of
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Hold
from semantic_entropy_guard.integrations.langchain.deliver.messages import stand_in


class Recorder(BaseCallbackHandler):
    """Belongs to one run and the runs beneath it, and is freed with them.

    Args:
        manager: The callbacks that the run is about to start with. The recorder joins them.
        hold: Given where a guard will decide on the run's output.
        owner: The runnable that the run is of, or its steps before the guard.
    """

    run_inline = True

    def __init__(
        self,
        manager: BaseCallbackManager,
        *,
        hold: Hold | None = None,
        owner: object = None,
        inherit: bool = True,
    ) -> None:
        self.hold, self.owner = hold, owner
        self.enclosing = recorders(manager)
        self.outside = list(manager.handlers)
        self.metadata = dict(manager.metadata)
        self.run_id: UUID | None = None
        self.guard_run_id: UUID | None = None  # of a wrapper, which encloses the recorded run
        self.shadow: object = None  # the shadow callback that it records for
        self.withholds = True  # false where a flagged output is only marked, and so may be stored
        self.output: Any = None
        self.inputs: list[Any] = []
        self.queries: list[str] = []
        self.passages: dict[str, None] = {}
        self.ranking = Ranking()
        self.calls: list[Call] = []
        self.on_input: Callable[[Any], None] | None = None
        self.on_call: Callable[[Call], None] | None = None
        self.on_end: Callable[[Recorder], None] | None = None
        manager.add_handler(self, inherit)

    @property
    def guarding(self) -> bool:
        return self.hold is not None and self.hold.guards > 0

    def blanks(self) -> dict[UUID | None, AIMessage | str]:
        """Stand-ins that hide the text of every call, other than a search query."""
        queries = set(self.queries)
        return {call.run_id: _blank(call) for call in self.calls if call.text not in queries}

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
        if self.run_id is None and self.on_input is not None:
            self.on_input(inputs)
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
        # A wrapper releases its own hold, in the right event loop.
        if run_id == self.run_id and self.hold is not None and self.guard_run_id is None:
            self.hold.release(self.blanks())

    def on_retriever_start(self, serialized: Any, query: str, **_: Any) -> None:
        if isinstance(query, str):
            self.queries.append(query.strip())

    def on_retriever_end(self, documents: Sequence[Document], **_: Any) -> None:
        self._note_documents(documents, ranks=True)

    def on_tool_end(self, output: Any, **_: Any) -> None:
        self._note_documents(output)
        if isinstance(output, str | ToolMessage):
            self.passages[output if isinstance(output, str) else str(output.text)] = None

    def ended(self, run_id: UUID, output: Any) -> None:
        if run_id == self.run_id:
            self.output = output
            if self.on_end is not None:
                self.on_end(self)

    def _note_documents(self, value: Any, *, ranks: bool = False) -> None:
        """A vector store fires no event, so documents are taken wherever they pass."""
        for items in value.values() if isinstance(value, dict) else [value]:
            if isinstance(items, list | tuple) and items and _scored(items[0]):
                found = list(filter(None, map(_scored, items)))
                self.passages |= {document.page_content: None for document, _ in found}
                ranked = (
                    passage_of(d.page_content, d.metadata, id=d.id, score=s) for d, s in found
                )
                self.ranking.add(ranked, ranks=ranks)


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
