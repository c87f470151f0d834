"""Keeps a chat engine's reply out of its memory until the reply has been checked."""

from collections.abc import Iterable
from typing import Any

from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory

from semantic_entropy_guard.decision.actions import Actions
from semantic_entropy_guard.integrations.llamaindex.capture.steps import text_of
from semantic_entropy_guard.sampling.threads import wait_for
from semantic_entropy_guard.verdict import Guarded


class HeldMemory:
    """Stands in for a memory for one turn. Only the assistant's messages are held."""

    def __init__(self, real: BaseMemory) -> None:
        self.real = real
        self._held: list[ChatMessage] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def put(self, message: ChatMessage) -> None:
        self.put_messages([message])

    async def aput(self, message: ChatMessage) -> None:
        await self.aput_messages([message])

    def put_messages(self, messages: Iterable[ChatMessage]) -> None:
        for message in self._without_replies(messages):
            self.real.put(message)

    async def aput_messages(self, messages: Iterable[ChatMessage]) -> None:
        for message in self._without_replies(messages):
            await self.real.aput(message)

    def shown(self, result: Guarded[Any], actions: Actions) -> list[ChatMessage]:
        """What to store now that the turn is decided."""
        if actions.delivers(result.verdict) or not self._held:
            return self._held
        return [ChatMessage(role="assistant", content=text_of(result.output))]

    def put_shown(self, text: str) -> None:
        self.real.put(ChatMessage(role="assistant", content=text))

    def aput_shown(self, text: str) -> None:
        """From a thread that the caller's loop is waiting for."""
        wait_for(self.real.aput(ChatMessage(role="assistant", content=text)))

    def _without_replies(self, messages: Iterable[ChatMessage]) -> list[ChatMessage]:
        others: list[ChatMessage] = []
        for message in messages:
            (self._held if message.role == "assistant" else others).append(message)
        return others
