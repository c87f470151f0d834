"""Runs a query engine or a chat engine for an audit."""

import copy
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.memory import BaseMemory, ChatMemoryBuffer

from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.decision.actions import Actions
from semantic_entropy_guard.integrations.llamaindex import engines


class AuditedEngine:
    def __init__(self, engine: Any, checker: Checker, actions: Actions) -> None:
        if not isinstance(engine, engines.GuardedQueryEngine | engines.GuardedChatEngine):
            engine = engines.wrap_engine(engine, checker=checker, actions=actions)
        self._guarded = engine

    def __call__(self, question: str, given: Any) -> object:
        asked = question if given is None else given
        if isinstance(self._guarded, BaseQueryEngine):
            return str(self._guarded.query(asked))  # a stream is checked only once it has been read
        # Each question opens a conversation of its own, and the user's is left as it was.
        engine = copy.copy(self._guarded.engine)
        for name, value in vars(self._guarded.engine).items():
            if isinstance(value, BaseMemory):
                vars(engine)[name] = ChatMemoryBuffer.from_defaults()
        return engines.GuardedChatEngine(engine, self._guarded.options).chat(asked)
