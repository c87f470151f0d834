"""Refuses calls that would do more than answer again if they were repeated."""

from collections.abc import Iterator, Mapping
from typing import Any

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.providers.settings import ModelSettings

_STATE = (
    "_previous_response_id",
    "container",
    "conversation",
    "previous_interaction_id",
    "previous_response_id",
    "reuse_last_container",
    "track_previous_responses",
    "use_previous_response_id",
)
_TOOL_SETTINGS = (
    "built_in_tools",
    "code_execution",
    "data_sources",
    "enable_search",
    "mcp_servers",
    "search_parameters",
    "web_search_options",
)
_SEARCHING_MODELS = ("-search-preview", "-search-api", "deep-research")
# How the kinds of tool begin that a model can only ask for. Any other kind runs on the server, so
# a provider's next one is refused too.
_HARMLESS_KINDS = (
    *("function", "custom", "namespace", "object", "toolSpec", "cachePoint", "tool_search"),
    *("apply_patch", "bash_", "computer", "local_shell", "memory_", "text_editor_"),
)


def require_replayable(settings: ModelSettings) -> None:
    model = type(settings.model).__name__
    if state := [name.lstrip("_") for name in _STATE if any(settings.values(name))]:
        raise SetupError(
            f"This {model} call can't be resampled: with `{state[0]}` part of the conversation is "
            "kept on the provider's server, where the guard can't read it and samples could change "
            f"it. Remove `{state[0]}` and send the history as messages."
        )
    if tool := next(_server_tools(settings), None):
        raise SetupError(
            f"This {model} call can't be resampled: `{tool}` runs on the provider's server, so "
            "every sample would run it again and see other results. Run that tool in a step of "
            "its own, and guard a call that gets its results in the prompt."
        )


def _server_tools(settings: ModelSettings) -> Iterator[str]:
    for name in _TOOL_SETTINGS:
        if any(value or value == {} for value in settings.values(name)):  # {}: on, with defaults
            yield name
    if any(mark in settings.name for mark in _SEARCHING_MODELS):
        yield settings.name
    for tools in settings.values("tools") + [c.get("tools") for c in settings.values("toolConfig")]:
        for tool in tools if isinstance(tools, list | tuple) else ():
            yield from (kind for kind in _kinds(tool) if not kind.startswith(_HARMLESS_KINDS))


def _kinds(tool: Any) -> list[str]:
    """OpenAI and Anthropic name the kind in `type`; for Gemini and Bedrock it is the key."""
    if hasattr(tool, "function_declarations"):  # Gemini's own class
        tool = vars(tool)
    if not isinstance(tool, Mapping):
        return []
    if kind := tool.get("type"):
        return [str(kind)]
    if "name" in tool or "title" in tool:
        return []
    return [key for key, value in tool.items() if value is not None]
