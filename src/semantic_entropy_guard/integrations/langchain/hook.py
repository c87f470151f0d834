"""Gives each LangChain run under a guard its handlers. Other runs are left as they are.

If the hook stops working, nothing passes unchecked: a recorder that is still among a model's
callbacks when it starts raises, and so does a guard step whose chain has no recorder.
"""

from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.runnables import RunnableSequence
from langchain_core.tools import BaseTool

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.agent.gate import guard_model, guard_tool
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import (
    components,
    has_guarded_nodes,
    parses_calls_to,
    unbound,
)
from semantic_entropy_guard.integrations.langchain.capture.model_watcher import watch
from semantic_entropy_guard.integrations.langchain.capture.output_parts import detach
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder, recorders
from semantic_entropy_guard.integrations.langchain.capture.too_late import (
    mark_if_storing,
    refuse_if_stored_first,
    refuse_if_tools_run_first,
)
from semantic_entropy_guard.integrations.langchain.chat_model import GuardedChatModel
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Hold
from semantic_entropy_guard.integrations.langchain.deliver.sentences import follow_tokens
from semantic_entropy_guard.integrations.langchain.internals import Setup
from semantic_entropy_guard.integrations.langchain.replay.resampler import SAMPLE_TAG, ModelCall
from semantic_entropy_guard.integrations.langchain.request import Request, held_in_graph
from semantic_entropy_guard.integrations.langchain.runnable import GuardedRunnable, GuardStep
from semantic_entropy_guard.integrations.langchain.shadow import ShadowCallback


def install() -> None:
    internals.require_langchain()
    internals.watch_setups(_on_setup)


def _on_setup(setup: Setup) -> None:
    runnable, manager = setup.runnable, setup.manager
    if any(isinstance(handler, GuardStep) for handler in manager.handlers):
        raise SetupError(
            "A guard is not a callback. Pass guard.callback(), or write chain | guard."
        )
    is_sample = SAMPLE_TAG in manager.tags
    if not is_sample:
        _start_recorders(setup)
    if not (around := recorders(manager)):
        return
    holds = [r.hold for r in around if r.hold is not None and r.guarding]
    if isinstance(runnable, BaseChatModel | BaseLLM):
        is_watched = not is_sample and not isinstance(runnable, GuardedChatModel)
        calls = _calls(runnable, setup, around) if is_watched else []
        if is_watched and not calls:
            return  # the recorders stay, and refuse the run
        manager.handlers = [h for h in manager.handlers if not isinstance(h, Recorder)]
        for hold in holds:  # the model may have handlers of its own
            manager.handlers = hold.held(manager.handlers)
        if is_watched:
            refuse_if_stored_first(manager, around)
            refuse_if_tools_run_first(calls, around)
            watch(calls, manager, around)
            guard_model(calls, manager, around, is_streamed=setup.is_streamed)
            follow_tokens(calls, manager, around)
    elif isinstance(runnable, BaseTool):
        guard_tool(runnable, manager, around)
    elif holds:
        mark_if_storing(setup, around)


def _start_recorders(setup: Setup) -> None:
    runnable, manager = setup.runnable, setup.manager
    for shadow in [h for h in manager.handlers if isinstance(h, ShadowCallback)]:
        if not any(recorder.shadow is shadow for recorder in recorders(manager)):
            recorder = Recorder(
                manager, owner=runnable, inherit=shadow in manager.inheritable_handlers
            )
            recorder.shadow, recorder.on_end = shadow, shadow.check_later
    if isinstance(runnable, RunnableSequence):
        steps = runnable.steps
        if guards := [n for n, step in enumerate(steps) if isinstance(unbound(step), GuardStep)]:
            _start_guarding(setup, steps[: guards[0]], unbound(steps[guards[0]]), len(guards))
        elif all(r.ignore_chain for r in recorders(manager)) and any(
            map(_is_guarded, components(runnable))
        ):
            Recorder(manager, owner=runnable)  # for the question and passages that come before it
    elif internals.is_graph(runnable) and not recorders(manager) and has_guarded_nodes(runnable):
        Recorder(manager, hears_steps=False)  # for what earlier nodes retrieved, wrote and called


def _is_guarded(runnable: object) -> bool:
    return isinstance(runnable, GuardedChatModel | GuardedRunnable)


def _start_guarding(setup: Setup, steps: list[Any], guard: GuardStep, guards: int) -> None:
    manager, config, hold = setup.manager, setup.config, Hold(guards)
    recorder = Recorder(manager, hold=hold, owner=steps, options=guard._options)
    manager.inheritable_handlers = hold.held(manager.inheritable_handlers)
    is_in_graph = internals.is_in_graph(config)
    # In a graph, a step may append to the state's lists, which a checkpoint has yet to write.
    if setup.is_batch:
        recorder.on_input = detach if is_in_graph else None
    else:
        for given in setup.inputs if is_in_graph or setup.is_streamed else ():
            if is_in_graph:
                detach(given)
            recorder.note_input(given)
        if is_in_graph:
            config.update(held_in_graph(config, hold, guard._options))
    if is_in_graph:
        recorder.on_error = partial(Request.escaping, guard._options, {"callbacks": manager})


def _calls(model: BaseChatModel | BaseLLM, setup: Setup, around: list[Recorder]) -> list[Call]:
    """The calls that a model's `generate` or `stream` is about to make."""
    if not (prompts := setup.prompts):
        return []
    arguments, structure = setup.arguments, setup.structure
    tools = arguments.get("tools")
    # The calls are data, though the parser has yet to show it.
    if structure is None and tools and parses_calls_to(tools, [r.owner for r in around]):
        structure = {}
    return [Call(ModelCall(model, prompt, arguments), structure) for prompt in prompts]
