"""Sees each LangChain run as it is set up. The only file that reads LangChain's call frames.

Callbacks never receive the live model, and a step never sees the chain before it. But LangChain
asks every registered hook for a handler while it builds a run's callbacks, and at that moment both
are in the calling frames. Runs that have nothing to do with a guard are left as they are. If this
stops working, a guard sees no model call and raises, so nothing passes unchecked.
"""

import sys
from collections.abc import Mapping
from functools import cache
from types import FrameType
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableSequence
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tracers.context import register_configure_hook

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import components, unbound
from semantic_entropy_guard.integrations.langchain.capture.model_watcher import watch
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder, recorders
from semantic_entropy_guard.integrations.langchain.chat_model import GuardedChatModel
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
                    _on_setup(runnable, manager, frame.f_locals, setup.get("inheritable_callbacks"))
                return


def _on_setup(
    runnable: Runnable[Any, Any],
    manager: BaseCallbackManager,
    names: Mapping[str, Any],
    callbacks: Any,
) -> None:
    is_sample = SAMPLE_TAG in manager.tags
    if not is_sample:
        _start_recorders(runnable, manager)
    if not (around := recorders(manager)):
        return
    holds = [r.hold for r in around if r.hold is not None and r.guarding]
    if isinstance(runnable, BaseChatModel | BaseLLM):
        manager.handlers = [h for h in manager.handlers if not isinstance(h, Recorder)]
        for hold in holds:
            manager.handlers = hold.tokens(manager.handlers)
        if not is_sample and not isinstance(runnable, GuardedChatModel):
            _refuse_if_stored_first(manager, around)
            watch(_calls(runnable, names, callbacks), manager, around)
    elif holds and _stores_answers(runnable, names.get("config")):
        manager.add_handler(_Store(), inherit=True)


def _start_recorders(runnable: Runnable[Any, Any], manager: BaseCallbackManager) -> None:
    for shadow in [h for h in manager.handlers if isinstance(h, ShadowCallback)]:
        if not any(recorder.shadow is shadow for recorder in recorders(manager)):
            recorder = Recorder(
                manager, owner=runnable, inherit=shadow in manager.inheritable_handlers
            )
            recorder.shadow, recorder.on_end = shadow, shadow.check_later
    if not isinstance(runnable, RunnableSequence):
        return
    if guards := sum(isinstance(unbound(step), GuardStep) for step in runnable.steps):
        hold = Hold(guards)
        Recorder(manager, hold=hold, owner=runnable)
        manager.inheritable_handlers = hold.streams(manager.inheritable_handlers)
    elif not recorders(manager) and any(
        isinstance(part, GuardedChatModel | GuardedRunnable) for part in components(runnable)
    ):
        Recorder(manager, owner=runnable)  # for the question and passages that come before it


def _calls(model: BaseChatModel | BaseLLM, names: Mapping[str, Any], callbacks: Any) -> list[Call]:
    """The calls that a model's `generate` or `stream` is about to make, from its variables."""
    stop = {} if names.get("stop") is None else {"stop": names["stop"]}
    arguments = {**names.get("kwargs", {}), **stop}
    structure = names.get("ls_structured_output_format")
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


class _Store(BaseCallbackHandler):
    """Marks the runs inside a graph with a checkpointer, or a chain with memory."""

    ignore_chat_model = ignore_llm = ignore_chain = True


def _stores_answers(runnable: Any, config: Any) -> bool:
    settings = getattr(runnable, "__dict__", {})
    checkpointer = settings.get("checkpointer", False)
    if checkpointer is None and isinstance(config, dict):  # a subgraph uses its parent's
        return config.get("configurable", {}).get("__pregel_checkpointer") is not None
    return checkpointer not in (None, False) or hasattr(settings.get("memory"), "save_context")


def _refuse_if_stored_first(manager: BaseCallbackManager, around: list[Recorder]) -> None:
    """Stop a model call whose answer would be saved before the nearest guard sees it."""
    guard = next((recorder for recorder in reversed(around) if recorder.guarding), None)
    for handler in manager.handlers if guard else ():
        listener = getattr(getattr(handler, "_arg_on_end", None), "__self__", None)
        stores = isinstance(handler, _Store) or isinstance(listener, RunnableWithMessageHistory)
        if stores and guard and guard.withholds and handler not in guard.outside:
            raise SetupError(
                "This chain saves the answer to its history, memory or checkpoint before the guard "
                "could withhold it. Guard further in: call guard.wrap on the "
                "RunnableWithMessageHistory or the compiled graph itself, or on the model in it."
            )
