"""Sees each LangChain run as it is set up.

Callbacks never receive the live model, and a step never sees the chain before it. But LangChain
asks every registered hook for a handler while it builds a run's callbacks, and at that moment both
are in the calling frames. Runs that have nothing to do with a guard are left as they are.

If this stops working, nothing passes unchecked: a recorder that is still among a model's callbacks
when it starts raises, and so does a guard step whose chain has no recorder.
"""

import sys
from collections.abc import Mapping
from functools import cache
from types import FrameType
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableSequence
from langchain_core.tracers.context import register_configure_hook

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import (
    components,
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
from semantic_entropy_guard.integrations.langchain.deliver.graph_streams import (
    held_in_graph,
    is_in_graph,
)
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Hold
from semantic_entropy_guard.integrations.langchain.replay.resampler import SAMPLE_TAG, ModelCall
from semantic_entropy_guard.integrations.langchain.runnable import GuardedRunnable, GuardStep
from semantic_entropy_guard.integrations.langchain.shadow import ShadowCallback

# From LangChain's `_configure` up to the method of the runnable that called it.
_MAX_FRAMES = 4


@cache
def install() -> None:
    register_configure_hook(cast(Any, _Hook()), inheritable=True)


class _Hook:
    """Takes the place of the context variable that LangChain reads a handler from."""

    def get(self) -> None:
        frame: FrameType | None = sys._getframe(1)
        setup = cast(FrameType, frame).f_locals
        manager = setup.get("callback_manager")
        if not isinstance(manager, BaseCallbackManager):
            return
        for _ in range(_MAX_FRAMES):
            if (frame := frame and frame.f_back) is None:
                return
            if frame.f_code.co_varnames[:1] == ("self",):
                if isinstance(runnable := frame.f_locals["self"], Runnable):
                    _on_setup(runnable, manager, frame, setup.get("inheritable_callbacks"))
                return


def _on_setup(
    runnable: Runnable[Any, Any],
    manager: BaseCallbackManager,
    frame: FrameType,
    callbacks: Any,
) -> None:
    names = frame.f_locals
    if any(isinstance(handler, GuardStep) for handler in manager.handlers):
        raise SetupError(
            "A guard is not a callback. Pass guard.callback(), or write chain | guard."
        )
    is_sample = SAMPLE_TAG in manager.tags
    if not is_sample:
        _start_recorders(runnable, manager, frame)
    if not (around := recorders(manager)):
        return
    holds = [r.hold for r in around if r.hold is not None and r.guarding]
    if isinstance(runnable, BaseChatModel | BaseLLM):
        is_watched = not is_sample and not isinstance(runnable, GuardedChatModel)
        calls = _calls(runnable, names, callbacks, around) if is_watched else []
        if is_watched and not calls:
            return  # the recorders stay, and refuse the run
        manager.handlers = [h for h in manager.handlers if not isinstance(h, Recorder)]
        for hold in holds:
            manager.handlers = hold.tokens(manager.handlers)
        if is_watched:
            refuse_if_stored_first(manager, around)
            refuse_if_tools_run_first(calls, around)
            watch(calls, manager, around)
    elif holds:
        mark_if_storing(runnable, manager, names.get("config"))


def _start_recorders(
    runnable: Runnable[Any, Any], manager: BaseCallbackManager, frame: FrameType
) -> None:
    for shadow in [h for h in manager.handlers if isinstance(h, ShadowCallback)]:
        if not any(recorder.shadow is shadow for recorder in recorders(manager)):
            recorder = Recorder(
                manager, owner=runnable, inherit=shadow in manager.inheritable_handlers
            )
            recorder.shadow, recorder.on_end = shadow, shadow.check_later
    if not isinstance(runnable, RunnableSequence):
        return
    steps = runnable.steps
    if guards := [n for n, step in enumerate(steps) if isinstance(unbound(step), GuardStep)]:
        hold = Hold(len(guards))
        recorder = Recorder(manager, hold=hold, owner=steps[: guards[0]])
        manager.inheritable_handlers = hold.streams(manager.inheritable_handlers)
        batch = frame.f_locals.get("configs")
        config: Any = batch[0] if batch else frame.f_locals.get("config") or {}
        # In a graph, a step may append to the state's lists, which a checkpoint has yet to write.
        if is_in_graph(config) and batch:  # its runs share this frame and their config
            recorder.on_input = detach
        elif is_in_graph(config):
            _detach_input(frame, runnable)
            config.update(held_in_graph(config, hold))
    elif not recorders(manager) and any(
        isinstance(part, GuardedChatModel | GuardedRunnable) for part in components(runnable)
    ):
        Recorder(manager, owner=runnable)  # for the question and passages that come before it


def _detach_input(frame: FrameType | None, runnable: object) -> None:
    """A stream is set up a few of its own methods down, and tells callbacks its input last."""
    while frame and frame.f_locals.get("self") is runnable:
        detach(frame.f_locals.get("input"))
        frame = frame.f_back


def _calls(
    model: BaseChatModel | BaseLLM, names: Mapping[str, Any], callbacks: Any, around: list[Recorder]
) -> list[Call]:
    """The calls that a model's `generate` or `stream` is about to make, from its variables."""
    if "kwargs" not in names:
        return []
    stop = {} if names.get("stop") is None else {"stop": names["stop"]}
    arguments = {**names["kwargs"], **stop}
    structure, tools = names.get("ls_structured_output_format"), arguments.get("tools")
    # A guarded model hands its message on before the parser shows that it was an answer.
    if structure is None and tools and parses_calls_to(tools, [r.owner for r in around[:-1]]):
        structure = {}
    return [Call(ModelCall(model, p, arguments), structure) for p in _prompts(names, callbacks)]


def _prompts(names: Mapping[str, Any], callbacks: Any) -> list[list[BaseMessage] | str]:
    """The prompts that these callbacks are for, as the model gets them."""
    if messages := names.get("messages"):
        return (
            [list(messages)] if isinstance(messages[0], BaseMessage) else list(map(list, messages))
        )
    if "prompts" not in names:
        return [names["prompt"]] if "prompt" in names else []
    each = names.get("callbacks")
    if isinstance(each, list) and len(each) == len(names["prompts"]):  # a batch has one a prompt
        return [
            p for p, own in zip(names["prompts"], each, strict=True) if own is callbacks
        ] or list(names["prompts"])
    return list(names["prompts"])
