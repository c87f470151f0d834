"""Runs a chain for an audit."""

import asyncio
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda, RunnableSequence
from langchain_core.runnables.passthrough import RunnableAssign
from pydantic import PydanticUserError

from semantic_entropy_guard.integrations.langchain.capture.case import QUESTION_KEYS
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import components, unbound
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.runnable import GuardedRunnable


class AuditedChain:
    def __init__(self, chain: Runnable[Any, Any], options: Options) -> None:
        is_guarded = isinstance(chain, GuardedRunnable)
        self._guarded = chain if is_guarded else GuardedRunnable(chain, options)
        self._key = _question_key(chain)
        self._is_async = any(
            isinstance(part, RunnableLambda) and not hasattr(part, "func")
            for part in components(chain)
        )

    def __call__(self, question: str, given: Any) -> object:
        if given is None and self._key == "messages":
            given = {"messages": [("user", question)]}
        elif given is None:
            given = question if self._key is None else {self._key: question}
        if self._is_async:
            return asyncio.run_coroutine_threadsafe(self._guarded.ainvoke(given), _loop()).result()
        return self._guarded.invoke(given)


def _question_key(chain: Runnable[Any, Any]) -> str | None:
    """Where the question goes, in a chain that takes a dictionary."""
    first = unbound(chain.bound if isinstance(chain, GuardedRunnable) else chain)
    while isinstance(first, RunnableSequence):
        first = unbound(first.first)
    keys = list(getattr(first, "channels", ()))  # a graph's state, which may have no schema
    with suppress(PydanticUserError):
        keys = list(chain.get_input_jsonschema().get("properties", {}).keys() - {"root"})
    if len(keys) == 1:
        return str(keys[0])
    if key := next((key for key in (*QUESTION_KEYS, "messages") if key in keys), None):
        return key
    return "input" if isinstance(first, RunnableAssign) else None  # as in create_retrieval_chain


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all questions, since an async client belongs to the loop that first used it."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="seguard-audit-loop", daemon=True).start()
    return loop
