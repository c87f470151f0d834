"""A Runnable as `on_flag` or `on_unverified`."""

from functools import partial
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.fallbacks import RunnableWithFallbacks

from semantic_entropy_guard.integrations.langchain.capture.chain_parts import unbound
from semantic_entropy_guard.sampling.threads import caller_loop, wait_for
from semantic_entropy_guard.verdict import Verdict


def as_action(action: Any) -> Any:
    """A Runnable becomes a function of the verdict. Any other action stays as it is."""
    return partial(_hand_over, action) if isinstance(action, Runnable) else action


def _hand_over(runnable: Runnable[Any, Any], verdict: Verdict) -> Any:
    first = unbound(runnable.runnable if isinstance(runnable, RunnableWithFallbacks) else runnable)
    given: Any = verdict
    if isinstance(first, BaseLanguageModel):  # which can't read a verdict
        given = "\n\n".join([*verdict.prompt_text, *verdict.evidence, verdict.question])
    is_async_only = isinstance(first, RunnableLambda) and not hasattr(first, "func")
    is_async = is_async_only or caller_loop() is not None
    result = wait_for(runnable.ainvoke(given)) if is_async else runnable.invoke(given)
    return str(result.text) if isinstance(result, BaseMessage) else result
