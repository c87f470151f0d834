"""Everything that the guard reads or overrides in LlamaIndex beyond its public API.

A protection that rests on a private name would end unnoticed if the name changed. So each name is
checked before it is relied on, and the guard refuses to run without it.
"""

import inspect
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from llama_index.core.llms import LLM, ChatResponse
from llama_index.core.response_synthesizers import BaseSynthesizer

from semantic_entropy_guard.errors import SetupError

type Response = Awaitable[ChatResponse]

_SYNTHESIZER_FIELDS = ("_llm", "_empty_response", "_streaming")
_AGENT_METHODS = ("_get_response", "_get_streaming_response")
# In an agent's `ctx.store`.
TOOL_RESULTS_KEY = "current_tool_calls"
EARLY_STOPPING_KEY = "early_stopping_method"


def require_engines() -> None:
    known = _names_in(BaseSynthesizer)
    _refuse([name for name in _SYNTHESIZER_FIELDS if name not in known])


def require_agent(kind: type) -> None:
    known = _names_in(kind)
    missing = [name for name in _AGENT_METHODS if not hasattr(kind, name) or name not in known]
    _refuse(missing + [key for key in (TOOL_RESULTS_KEY, EARLY_STOPPING_KEY) if key not in known])


def _names_in(kind: type) -> set[object]:
    """The attributes and constants that the methods of a class use."""
    methods = (method for cls in kind.__mro__ for method in vars(cls).values())
    codes = [inspect.unwrap(method).__code__ for method in methods if inspect.isfunction(method)]
    return {n for code in codes for n in code.co_names + code.co_consts if isinstance(n, str)}


def _refuse(missing: list[str]) -> None:
    if missing:
        raise SetupError(
            f"The guard relies on {', '.join(missing)}, which llama-index-core "
            f"{version('llama-index-core')} doesn't have, so unchecked text could get out. Upgrade "
            "the guard, or install an earlier llama-index-core."
        )


def method_of(span_id: str) -> str:
    """A span is named `Class.method-id`. Async and streaming twins get the plain name."""
    name = span_id.partition("-")[0].rpartition(".")[2]
    return name.removeprefix("a").removeprefix("stream_")


def llm_of(synthesizer: BaseSynthesizer) -> LLM:
    return synthesizer._llm


def empty_response_of(synthesizer: BaseSynthesizer | None) -> str:
    """What it answers without any passage."""
    return getattr(synthesizer, "_empty_response", "")


def with_responses_checked(
    base: Any,
    check: Callable[[Any, Callable[[], Response]], Response],
    stream: Callable[[Any, Any, Callable[[], Response], Callable[[Any], Response]], Response],
) -> Any:
    """A subclass of an agent that gets each response from `check(agent, ask)`.

    Where the agent streams, it is from `stream(agent, ctx, ask, ask_streaming)`. The last of those
    takes the context to write its events to.
    """

    class Checked(base):  # type: ignore[misc]
        async def _get_response(self, *arguments: Any) -> ChatResponse:
            ask = super()._get_response
            return await check(self, lambda: ask(*arguments))

        async def _get_streaming_response(self, ctx: Any, *arguments: Any) -> ChatResponse:
            whole, streaming = super()._get_response, super()._get_streaming_response
            return await stream(
                self, ctx, lambda: whole(*arguments), lambda events: streaming(events, *arguments)
            )

    return Checked
