"""`stream="sentences"` for an agent: the events of one step's answer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from llama_index.core.agent.workflow import AgentStream
from llama_index.core.llms import ChatMessage, ChatResponse

from semantic_entropy_guard.agents.answer_step import AnswerStep
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.agents.transcript import Decision
from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.sentences import SentenceGate, Unrecorded, continued
from semantic_entropy_guard.integrations.llamaindex.agent.turn import Turn
from semantic_entropy_guard.verdict import Verdict


class AnswerEvents:
    """Stands in for the agent's context while its model streams, and sends on what has passed."""

    def __init__(self, agent: Any, ctx: Any, turn: Turn, gates: Sequence[Gate]) -> None:
        self._name, self._ctx, self._turn = agent.name, ctx, turn
        # With several guards, one's pass is not enough.
        self._gate = gates[0] if len(gates) == 1 and gates[0].sentences else None
        self._written: asyncio.Queue[str | None] = asyncio.Queue()
        self.sent = ""

    @property
    def is_wanted(self) -> bool:
        return self._gate is not None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx, name)

    def write_event_to_stream(self, event: Any) -> None:
        if isinstance(event, AgentStream):
            self._written.put_nowait(event.response)

    async def follow(self, ask: Callable[[Any], Awaitable[ChatResponse]]) -> ChatResponse:
        """`ask` takes a context, and streams the model's response to it."""
        sending = asyncio.create_task(self._send_sentences())
        try:
            return await ask(self)
        finally:
            self._written.put_nowait(None)
            await sending

    def finish(self, response: ChatResponse) -> ChatResponse:
        """Send the rest of a checked response, and return all of it as the user has seen it."""
        dialect, text = self._turn.dialect, response.message.content or ""
        if not self.sent:
            self._send(text)
            return response
        answer = self._answer_in(response)
        self._send(continued(self.sent, answer)[len(self.sent) :])
        is_whole = not answer or self.sent.strip() == answer.strip()
        return response if is_whole or dialect.sample(response).calls else dialect.reply(self.sent)

    async def _send_sentences(self) -> None:
        assert self._gate is not None
        sentences = SentenceGate(self._gate.checker, self._case)
        while (text := await self._written.get()) is not None:
            if self._written.empty():  # or else there is more to check in the same pass
                response = ChatResponse(message=ChatMessage(role="assistant", content=text))
                # A ReAct answer comes without its last space, which shows a sentence's end.
                answer = self._answer_in(response).rstrip() + text[len(text.rstrip()) :]
                if new := await sentences.aadvance(answer):
                    self._send(new)

    def _answer_in(self, response: ChatResponse) -> str:
        decision = self._turn.dialect.sample(response)
        return "" if decision.calls else decision.text

    def _case(self, text: str) -> Case | Verdict:
        assert self._gate is not None
        turn, gate = self._turn, replace(self._gate, checker=Unrecorded(**vars(self._gate.checker)))
        step = AnswerStep(gate, turn.transcript, turn.schemas, Decision(text), turn.origin)
        return step.by_rules_alone()

    def _send(self, delta: str) -> None:
        self.sent += delta
        self._ctx.write_event_to_stream(
            AgentStream(delta=delta, response=self.sent, current_agent_name=self._name, raw=None)
        )
