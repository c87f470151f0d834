"""Refuses a model call that would be saved or acted on before a guard could withhold it."""

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager

from semantic_entropy_guard.checking.listener import is_audit
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import (
    components,
    has_guarded_nodes,
    is_agent,
)
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder, nearest_guard


class _Store(BaseCallbackHandler):
    """Marks the runs inside a graph with a checkpointer, or a chain with memory."""

    ignore_chat_model = ignore_llm = ignore_chain = True


def mark_if_storing(setup: internals.Setup, around: list[Recorder]) -> None:
    runnable = setup.runnable
    settings = getattr(runnable, "__dict__", {})
    stores = hasattr(settings.get("memory"), "save_context")
    if internals.is_graph(runnable):
        internals.require_langgraph_once()
        own = settings["checkpointer"]  # a subgraph uses its parent's
        stores = internals.has_checkpointer(setup.config) if own is None else own is not False
        guard, is_guarded = nearest_guard(around), has_guarded_nodes(runnable)
        # A cache can answer with no model call at all, so it is refused at once.
        if settings["cache"] is not None and guard and guard.withholds and not is_guarded:
            raise SetupError(
                "This graph's cache would keep and serve answers that the guard never saw. Call "
                "guard.wrap on the compiled graph itself."
            )
    if stores:
        setup.manager.add_handler(_Store(), inherit=True)


def refuse_if_stored_first(manager: BaseCallbackManager, around: list[Recorder]) -> None:
    """Stop a model call whose answer would be saved before the nearest guard sees it."""
    guard = nearest_guard(around)
    for handler in manager.handlers if guard else ():
        stores = isinstance(handler, _Store) or internals.writes_history(handler)
        if stores and guard and guard.withholds and handler not in guard.outside:
            raise SetupError(
                "This chain saves the answer to its history, memory or checkpoint before the guard "
                "could withhold it. Guard further in: call guard.wrap on the "
                "RunnableWithMessageHistory or the compiled graph itself, or on the model in it."
            )


def refuse_if_tools_run_first(calls: list[Call], around: list[Recorder]) -> None:
    """Stop a guard outside an agent, whose pass would seem to cover calls that nobody checked."""
    guard = nearest_guard(around)
    may_act = any(call.structure is None and call.request.arguments.get("tools") for call in calls)
    if may_act and guard and not is_audit() and any(map(is_agent, components(guard.owner))):
        raise SetupError(
            "This agent would run its tools before the guard could check the calls. Write "
            "guard.wrap(agent) in its place, or give create_agent middleware=[guard.middleware()]."
        )
