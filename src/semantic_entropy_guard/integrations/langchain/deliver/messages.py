"""The messages that a guard hands on."""

from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables.utils import AddableDict

from semantic_entropy_guard.decision.actions import SUMMARY_KEY
from semantic_entropy_guard.verdict import Verdict

# Any other metadata may spell out the answer, as log-probabilities do.
_HARMLESS_METADATA = ("model", "model_name", "model_provider", "token_usage", "usage")


def stand_in(message: AIMessage, text: str) -> AIMessage:
    """A message with this text, and nothing of what the original said."""
    metadata = message.response_metadata
    return AIMessage(
        text,
        id=f"guard-{uuid4()}",  # a provider could look the original up by its id
        name=message.name,
        usage_metadata=message.usage_metadata,
        response_metadata={key: metadata[key] for key in _HARMLESS_METADATA if key in metadata},
    )


def without_text(message: AIMessage) -> AIMessage:
    """The message's tool calls, without what it said alongside them."""
    blocks = [] if isinstance(message.content, str) else message.content
    kept = [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]
    update = {"content": kept or "", "tool_calls": message.tool_calls}
    return stand_in(message, "").model_copy(update=update)


def with_text(message: AIMessage, text: str) -> AIMessage:
    """The message with other text, and its other blocks as they are."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    others = [b for b in message.content if isinstance(b, dict) and b.get("type") != "text"]
    return message.model_copy(update={"content": [*others, {"type": "text", "text": text}]})


def with_summary(message: AIMessage, verdict: Verdict) -> AIMessage:
    metadata = message.response_metadata | {SUMMARY_KEY: verdict.summary()}
    return message.model_copy(update={"response_metadata": metadata})


def as_chunk(output: Any) -> Any:
    """A whole output as the only chunk of a stream."""
    if type(output) is dict:
        return AddableDict(output)
    if not isinstance(output, AIMessage) or isinstance(output, AIMessageChunk):
        return output
    fields = {name: value for name, value in output if name != "type"}
    return AIMessageChunk(**fields, chunk_position="last")
