"""Hands the target of `guard.wrap` to its framework's integration, importing only that one."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda

from semantic_entropy_guard.agents.rules import ToolRule, checked_rules
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.wrap import wrap_runnable


def wrap(
    target: Any, base: Options, stream: str, tools: Mapping[str, ToolRule] | None, **given: Any
) -> Any:
    """`base` has the guard's own settings. The rest are those of `SemanticEntropyGuard.wrap`."""
    if stream not in ("checked", "sentences", "live"):
        raise SetupError(f'stream must be "checked", "sentences" or "live", not {stream!r}.')
    live, sentences, rules = stream == "live", stream == "sentences", checked_rules(tools)
    if sentences and given["include_verdict"]:
        raise SetupError(
            "A stream of sentences has no verdict until it ends: leave out include_verdict, and "
            "use on_verdict."
        )
    if _comes_from("workflows", target):
        from semantic_entropy_guard.integrations.llamaindex.agent.wrap import wrap_agent

        if live or any(given.values()):
            raise SetupError('For an agent, guard.wrap takes only tools= and stream="sentences".')
        return wrap_agent(target, Gate(base.checker, base.actions, rules, sentences=sentences))
    given["sentences"] = sentences
    if _comes_from("llama_index", owner := getattr(target, "__self__", None)):
        raise SetupError(f"Wrap the {type(owner).__name__} itself, and not one of its methods.")
    if inspect.isroutine(target):
        target = RunnableLambda(target)
    if isinstance(target, Runnable):
        options = replace(base, may_raise=not given["include_verdict"], tools=rules, **given)
        return wrap_runnable(target, options, live=live)
    if _comes_from("llama_index", target):
        if rules:
            raise SetupError("tools= is for agents.")
        from semantic_entropy_guard.integrations.llamaindex.engines import wrap_engine

        return wrap_engine(target, checker=base.checker, actions=base.actions, live=live, **given)
    raise SetupError(
        "guard.wrap takes a Runnable, a compiled graph, a function, or a LlamaIndex engine or "
        f"agent, not {type(target).__name__}."
    )


def require_pipeable(step: object) -> None:
    if _comes_from("llama_index", step):
        raise SetupError(f"`|` is LangChain's. Write guard.wrap(...) for a {type(step).__name__}.")


def _comes_from(package: str, target: object) -> bool:
    return any(cls.__module__.startswith(f"{package}.") for cls in type(target).__mro__)
