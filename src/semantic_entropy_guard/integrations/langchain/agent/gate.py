"""Lets a tool run only after its call has passed, however the application dispatches it.

A model's calls are ruled on once, at the first of three moments:

- as the model returns, unless they go to a `ToolNode` that will refuse the blocked ones. Code of
  the application's own might run them next, so a blocked message is exchanged for the reply;
- as a tool starts that one of them asks for;
- as they leave the guard.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.globals import get_llm_cache
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.messages.tool import ToolCall, tool_call
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool

from semantic_entropy_guard.agents import transcript
from semantic_entropy_guard.agents.spelled import reader_of
from semantic_entropy_guard.agents.step import Ruling, Step
from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.listener import is_audit
from semantic_entropy_guard.decision.actions import Actions
from semantic_entropy_guard.errors import HallucinationError
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.agent.step import (
    open_step,
    reading,
    ruled,
    schemas_of,
)
from semantic_entropy_guard.integrations.langchain.capture.call import Call, data_in
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import is_last_step, unbound
from semantic_entropy_guard.integrations.langchain.capture.output_parts import (
    Path,
    exchanged,
    parts,
)
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder, recorders
from semantic_entropy_guard.integrations.langchain.check import out_of_sight, sample_config
from semantic_entropy_guard.integrations.langchain.deliver import tool_permits
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import StandIns
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.replay.resampler import ModelResampler
from semantic_entropy_guard.verdict import Status, Verdict


class _Pending(NamedTuple):
    call: Call
    message: AIMessage  # with the calls to rule on
    step: Step
    resampler: ModelResampler | None


class ToolGate:
    """Rules on the tool calls of one guard's request. What it decides is kept on each call."""

    def __init__(self, options: Options, recorder: Recorder, config: RunnableConfig) -> None:
        self.options, self._recorder, self._config = options, recorder, config
        self._calls = [call for call in recorder.trace.runs if call.is_finished]

    def settle(self, output: Any) -> Any:
        """The output with a permit for each call in it, or with the reply in their place."""
        if not any(call.is_agents for call in self._calls):
            return output
        for pending in self._leaving(output):
            self.rule(pending)
        return self._applied(output)

    async def asettle(self, output: Any) -> Any:
        if not any(call.is_agents for call in self._calls):
            return output
        for pending in await asyncio.to_thread(self._leaving, output):
            await self.arule(pending)
        return self._applied(output)

    def observe(self) -> None:
        """Shadow mode: give each step's calls a verdict, though they have run already."""
        self.options = replace(self.options, actions=Actions(on_flag="pass", on_unverified="pass"))
        for call in self._calls:
            if pending := self.pending(call):
                with out_of_sight(self._config):
                    pending.step.judge(pending.resampler)
        last = self._calls[-1] if self._calls else None
        if last and last.is_agents and not (last.calls_tools or last.verdict or last.case):
            found = self.report(last) if isinstance(last.output, AIMessage) else None
            last.case = found if isinstance(found, Case) else None

    def rule(self, pending: _Pending) -> Ruling:
        with out_of_sight(self._config):
            return self._note(pending, pending.step.judge(pending.resampler))

    async def arule(self, pending: _Pending) -> Ruling:
        with out_of_sight(self._config):
            return self._note(pending, await pending.step.ajudge(pending.resampler))

    def stand_ins(self) -> StandIns:
        """Text that a ruling drops is dropped from streams as well."""
        return {c.run_id: c.ruled for c in self._calls if c.ruled and c.shown is not None}

    def explain(self, error: Exception) -> None:
        """Code that fails on finding the reply where it expected a call is told the cause."""
        last = self._calls[-1] if self._calls else None
        is_missing = isinstance(error, LookupError | ValueError | StopIteration)
        if is_missing and last and last.ruling and last.shown is not None:
            raise HallucinationError(last.ruling.verdict) from error

    def pending(self, call: Call, output: Any = None) -> _Pending | None:
        """The call's tool calls, if they have yet to be ruled on and are not data."""
        if call.ruling or call.verdict or not isinstance(call.output, AIMessage):
            return None
        schemas = self._schemas(call, output)
        if not (own := [one for one in call.output.tool_calls if one["name"] in schemas]):
            return None
        message = call.output.model_copy(update={"tool_calls": own, "invalid_tool_calls": []})
        return _Pending(call, message, *self._open(call, schemas, message))

    def report(self, call: Call) -> Verdict | Case | None:
        """What the rules make of an agent's answer. `None` leaves it to be read like a chain's."""
        assert isinstance(call.output, AIMessage)
        step, _ = self._open(call, self._schemas(call, None), call.output, samples=False)
        return self._by_rules(call, step)

    def asking_for(self, tool: BaseTool, asked: ToolCall) -> _Pending | None:
        """The model call behind a tool that is starting, if it has yet to be ruled on."""
        wanted = transcript.ToolCall(asked["name"], asked["args"])
        for call in reversed(self._calls):
            if call.structure is None and any(c["name"] == tool.name for c in call.tool_calls):
                return self.pending(call)
            read = None if call.verdict else reader_of(wanted, call.text, call.data)
            if read is not None:  # the application read the call from the model's text or data

                def decide(said: AIMessage | str, read: Any = read) -> transcript.Decision:
                    text = said if isinstance(said, str) else str(said.text)
                    return read(text, data_in(said))  # type: ignore[no-any-return]

                arguments = (
                    self.options.gate,
                    schemas_of([tool]),
                    self._recorder,
                    self._config,
                    call,
                )
                step = open_step(*arguments, call.output or "", decide)
                return _Pending(replace(call), AIMessage("", tool_calls=[asked]), *step)
        return None

    def _open(
        self, call: Call, schemas: Mapping[str, Any], message: AIMessage, *, samples: bool = True
    ) -> tuple[Step, ModelResampler | None]:
        read, config = reading(schemas), self._config if samples else None
        return open_step(self.options.gate, schemas, self._recorder, config, call, message, read)

    def _note(self, pending: _Pending, ruling: Ruling) -> Ruling:
        call = pending.call
        call.ruling, call.ruled = ruling, ruled(pending.message, ruling)
        call.permitted = tool_permits.issued(pending.message, ruling)
        if ruling.ends:
            call.verdict, call.checked_by = ruling.verdict, self.options.checker
            # Whoever forces a call has no use for a reply, and may ask again for ever.
            if call.is_forced and self.options.may_raise and not self.options.is_step:
                raise HallucinationError(ruling.verdict)
        return ruling

    def _leaving(self, output: Any) -> list[_Pending]:
        if is_audit() or self.options.scope == "inside":  # an audit only listens
            return []
        if self.options.scope == "node":
            self._hold_report(output)
        leaving = (call for call in self._calls if call.tool_calls and _holds_calls(output, call))
        return [pending for call in leaving if (pending := self.pending(call, output))]

    def _hold_report(self, output: Any) -> None:
        """An agent's answer is held to the rules for reports here, and then sampled as usual."""
        call, options = self._calls[-1], self.options
        if call.calls_tools or call.verdict or not call.is_agents or options.evidence is not None:
            return
        if not isinstance(call.output, AIMessage) or not _holders(output, call.output):
            return
        opened = partial(self._open, call, self._schemas(call, output), call.output)
        step, _ = opened(samples=False)
        if isinstance(found := self._by_rules(call, step), Verdict):
            call.verdict, call.checked_by = found, options.checker
        else:
            call.case = found
        call.repair = lambda verdict: step.repaired(opened()[1], verdict)
        actions = replace(options.actions, reply=step.with_tools(options.actions.reply))
        self.options = replace(options, actions=actions)

    def _by_rules(self, call: Call, step: Step) -> Verdict | Case | None:
        found = step.by_rules_alone()
        if isinstance(found, Verdict):
            return found
        documents = self._recorder.trace.passages.keys() - call.passages
        if self.options.question or call.structure or documents:
            call.verifier_question = found.verifier_question  # it has other evidence, but no calls
            return None
        return found if call.has_results or found.verifier_question else None

    def _schemas(self, call: Call, output: Any) -> dict[str, Any]:
        return {**_offered(call, output), **self.options.tool_nodes}

    def _applied(self, output: Any) -> Any:
        changes = {}
        for call in self._calls:
            if not (ruling := call.ruling) or call.ruled is None or call.shown is not None:
                continue
            assert isinstance(call.output, AIMessage)
            for path, message in _holders(output, call.output).items():
                if tool_permits.of(message):  # by a guard further in
                    continue
                # The node may have edited its calls, so the ruling goes by those of the model.
                shown = ruled(
                    message.model_copy(update={"tool_calls": call.ruled.tool_calls}), ruling
                )
                kept = {} if ruling.ends else {"tool_calls": message.tool_calls}
                changes[path] = shown = shown.model_copy(update=kept)
                if ruling.ends or (call.text and not ruling.keeps_text):
                    call.verdict, call.shown, call.ruled = ruling.verdict, str(shown.text), shown
        return exchanged(output, changes)


def guard_model(
    calls: list[Call], manager: BaseCallbackManager, around: list[Recorder], *, is_streamed: bool
) -> None:
    """Have the calls of a model that is about to run ruled on as it returns."""
    if calls[0].structure is not None or not calls[0].request.arguments.get("tools"):
        return
    guard = _nearest(around)
    if guard is None or guard.options is None or guard.options.scope == "model" or is_audit():
        return
    # With nothing between the model and the guard, the way out is soon enough. A graph's node
    # that forces a call may be after structured output, which shows only in what it returns.
    is_alone = unbound(guard.owner) is calls[0].request.model
    if not (is_alone or (calls[0].is_forced and guard.options.is_step)):
        kind = _AsyncModelEnd if manager.is_async else _ModelEnd
        manager.handlers.append(kind(guard, manager, calls, is_streamed))


def guard_tool(tool: BaseTool, manager: BaseCallbackManager, around: list[Recorder]) -> None:
    """Have a tool that is about to run stopped, unless its call has passed."""
    if (guard := _nearest(around)) is not None and not is_audit():
        if tool.return_direct:
            guard.direct_tools.add(tool.name)
        kind = _AsyncToolStart if manager.is_async else _ToolStart
        manager.handlers.insert(0, kind(guard, manager, tool))


def refusal(request: Any) -> ToolMessage | None:
    """What a `ToolNode` of a wrapped graph answers a blocked call with."""
    config = request.runtime.config
    guard = _nearest(recorders(config["callbacks"]))
    asked = request.tool_call
    own = tool_permits.messages_in(request.state)
    # A call that no ruling knows of was written by the graph's own code, and is no guess.
    permit = tool_permits.find(asked, own) or (guard and _permit(asked, guard, config))
    return tool_permits.refusal(asked, permit["notice"]) if permit else None


def _permit(asked: ToolCall, guard: Recorder, config: RunnableConfig) -> tool_permits.Permit | None:
    """A call may have been copied out of its message, so it is looked for among all rulings."""
    if permit := tool_permits.find(asked, [c.permitted for c in guard.trace.all_runs]):
        return permit
    keys = guard.options.state_keys if guard.options else []  # those from before a resume
    return tool_permits.find(asked, tool_permits.messages_in(internals.read_state(config, keys)))


def _nearest(around: list[Recorder]) -> Recorder | None:
    return next((recorder for recorder in reversed(around) if recorder.options), None)


class _Stop(BaseCallbackHandler):
    """A handler whose error ends the run."""

    run_inline = raise_error = True

    def __init__(self, guard: Recorder, manager: BaseCallbackManager) -> None:
        self._guard, self._manager = guard, manager

    def _gate(self) -> ToolGate:
        assert self._guard.options is not None
        config = sample_config({"callbacks": self._manager}, None)
        return ToolGate(self._guard.options, self._guard, config)

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """The base class raises here."""


class _ModelEnd(_Stop):
    def __init__(
        self, guard: Recorder, manager: BaseCallbackManager, calls: list[Call], is_streamed: bool
    ) -> None:
        super().__init__(guard, manager)
        self._calls, self._is_streamed = calls, is_streamed

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> Any:
        for gate, pending in self._open(run_id):
            self._apply(gate.rule(pending), pending.call, response)

    def _open(self, run_id: UUID) -> Iterator[tuple[ToolGate, _Pending]]:
        call, gate = next(call for call in self._calls if call.run_id == run_id), self._gate()
        is_refusable = all(one["name"] in gate.options.tool_nodes for one in call.tool_calls)
        if not is_refusable and (pending := gate.pending(call)):
            yield gate, pending

    def _apply(self, ruling: Ruling, call: Call, response: LLMResult) -> None:
        generation, cache = response.generations[0][0], call.request.model.cache
        if not ruling.ends or call.ruled is None or not isinstance(generation, ChatGeneration):
            return
        if self._is_streamed:  # its reader has the chunks, and only an error keeps it from acting
            if is_last_step(call.request.model, self._guard.owner):
                return
            raise HallucinationError(ruling.verdict)
        if cache or (cache is None and get_llm_cache()):  # which may hold this very object
            raise HallucinationError(ruling.verdict)
        generation.message, generation.text = call.ruled, str(call.ruled.text)
        call.shown = generation.text


class _AsyncModelEnd(_ModelEnd):
    async def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        for gate, pending in await asyncio.to_thread(list, self._open(run_id)):
            self._apply(await gate.arule(pending), pending.call, response)


class _ToolStart(_Stop):
    def __init__(self, guard: Recorder, manager: BaseCallbackManager, tool: BaseTool) -> None:
        super().__init__(guard, manager)
        self._tool = tool

    def on_tool_start(self, serialized: Any, input_str: str, **kwargs: Any) -> Any:
        asked = self._asked(input_str, kwargs)
        if self._guard.trace.runs and (pending := (gate := self._gate()).asking_for(*asked)):
            gate.rule(pending)
            self._require(tool_permits.find(asked[1], [pending.call.permitted]), pending.call)
        self._require(_permit(asked[1], self._guard, ensure_config()))

    def _asked(self, text: str, details: Mapping[str, Any]) -> tuple[BaseTool, ToolCall]:
        tool, arguments = self._tool, details.get("inputs")
        if arguments is None:
            arguments = {next(iter(tool.args), "input"): text}
        return tool, tool_call(name=tool.name, args=arguments, id=details.get("tool_call_id"))

    def _require(self, permit: tool_permits.Permit | None, call: Call | None = None) -> None:
        if permit is None or permit["notice"] is None:
            return
        rulings = [c.ruling for c in (call, *self._guard.trace.all_runs) if c and c.ruling]
        verdicts = (v for r in rulings for v in (r.verdict, *(b[1] for b in r.blocks.values())))
        # After a resume, only the permit is left.
        known = {"id": permit["verdict_id"], "reason": permit["notice"]}
        stored = Verdict(status=Status.FLAGGED, question="", answer="", **known)
        raise HallucinationError(next((v for v in verdicts if v.id == stored.id), stored))


class _AsyncToolStart(_ToolStart):
    async def on_tool_start(self, serialized: Any, input_str: str, **kwargs: Any) -> None:
        asked = self._asked(input_str, kwargs)
        if self._guard.trace.runs and (pending := (gate := self._gate()).asking_for(*asked)):
            await gate.arule(pending)
            self._require(tool_permits.find(asked[1], [pending.call.permitted]), pending.call)
        self._require(_permit(asked[1], self._guard, ensure_config()))


def _offered(call: Call, output: Any) -> dict[str, Any]:
    """The tools that the model was given, unless its call is data or the node has answered it."""
    made = {one["id"]: one["name"] for one in call.tool_calls}
    answered = (p.tool_call_id in made for _, p in parts(output) if isinstance(p, ToolMessage))
    if call.structure is not None or (made and any(answered)):
        return {}
    with suppress(ValueError):  # in a form of the provider's own, they are checked without schemas
        if offered := schemas_of(call.request.arguments.get("tools") or ()):
            return offered
    return {name: {} for name in made.values()}


def _holds_calls(output: Any, call: Call) -> bool:
    """Whether the output has one of its tool calls, in a message or not, with no permit yet."""
    ids = [one["id"] for one in call.tool_calls]
    assert isinstance(call.output, AIMessage)
    if holders := _holders(output, call.output).values():
        return not all(map(tool_permits.of, holders))
    return any(isinstance(p, dict) and "args" in p and p.get("id") in ids for _, p in parts(output))


def _holders(output: Any, said: AIMessage) -> dict[Path, AIMessage]:
    """Where the output has this message, or a copy of it. Earlier ones may have its call ids."""
    ids = {call["id"] for call in said.tool_calls}
    found: dict[Path, tuple[Path, AIMessage]] = {}
    for path, part in parts(output):
        if isinstance(part, AIMessage):
            shares_call = any(call["id"] in ids for call in part.tool_calls)
            if shares_call or (not ids and part.text == said.text):
                found[path[:-1]] = path, part
    return dict(found.values())
