"""Refuses calls that would do more than answer again if they were repeated."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.providers.settings import ModelSettings

_STATE = (
    "_previous_response_id",
    "container",
    "continuation_token",
    "conversation",
    "previous_interaction_id",
    "previous_response_id",
    "reuse_last_container",
    "track_previous_responses",
    "use_previous_interaction_id",
    "use_previous_response_id",
)
_TOOL_SETTINGS = (
    "built_in_tools",
    "code_execution",
    "compound_custom",
    "data_sources",
    "enable_search",
    "mcp_servers",
    "search_parameters",
    "web_search_options",
    "webhook_config",
)
# Names that are too ordinary to mean this on any other class.
_OWN_TOOL_SETTINGS = {
    r"^langchain_google_genai\.": ("agent", "agent_config", "environment"),
    r"^langchain_(openai|openrouter|perplexity)\.|^llama_index\.llms\.openai\.": ("preset",),
}
# Models that bring tools of their own: OpenAI's, Gemini's agents, Groq's and OpenRouter's. A preset
# of OpenRouter's keeps its tools on the server, where the guard can't see whether it has any.
_MODELS_WITH_TOOLS = re.compile(
    r"-search-(preview|api)|deep-research|(^|/)antigravity-|^agents/"
    r"|(^|/)compound(-beta)?(-mini)?$|:online\b|^openrouter/fusion|@preset/"
)
_SONAR = re.compile(r"(^|/)sonar(-|$)")  # Perplexity's models search unless told not to
# OpenRouter's plugins that only route or edit a request. As with tools, any other is refused.
_HARMLESS_PLUGIN = re.compile(
    r".+-router|alignment|armor|context-compression|file-parser|moderation|response-healing"
)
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
    own = [
        name for kind, names in _OWN_TOOL_SETTINGS.items() if settings.is_a(kind) for name in names
    ]
    for name in (*_TOOL_SETTINGS, *own):
        if any(value or value == {} for value in settings.values(name)):  # {}: on, with defaults
            yield name
    may_search = not any(settings.values("disable_search"))
    for name in (settings.name, *map(str, _items(settings.values("models")))):  # and its fallbacks
        if _MODELS_WITH_TOOLS.search(name) or (may_search and _SONAR.search(name)):
            yield name
    for plugin in _items(settings.values("plugins")):
        is_on = (
            isinstance(plugin, Mapping) and "id" in plugin and plugin.get("enabled") is not False
        )
        if is_on and not _HARMLESS_PLUGIN.fullmatch(str(plugin["id"])):
            yield str(plugin["id"])
    lists = settings.values("tools") + [c.get("tools") for c in settings.values("toolConfig")]
    for tool in _items(lists):
        yield from (kind for kind in _kinds(tool) if not kind.startswith(_HARMLESS_KINDS))


def _items(lists: list[Any]) -> list[Any]:
    return [item for items in lists if isinstance(items, list | tuple) for item in items]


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
