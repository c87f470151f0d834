"""Shows a verdict on the guard's own step, in LangSmith and other tracers."""

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.tracers.base import AsyncBaseTracer, BaseTracer

from semantic_entropy_guard.decision.actions import SUMMARY_KEY
from semantic_entropy_guard.verdict import Verdict


def show_on_step(manager: BaseCallbackManager, verdict: Verdict) -> None:
    """Adds its summary to the metadata of the run whose children `manager` is for."""
    for handler in manager.handlers:
        if not isinstance(handler, BaseTracer | AsyncBaseTracer):
            continue
        if run := handler.run_map.get(str(manager.parent_run_id)):
            # A new dictionary: other runs may share the old one.
            run.extra["metadata"] = {**run.metadata, SUMMARY_KEY: verdict.summary()}
