"""What belongs to one guarded chain, and the guard's settings that it runs with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.runnables import Runnable

from semantic_entropy_guard.agents.rules import ToolRule
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.decision.actions import Actions
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.hints import Hints
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import unbound


@dataclass(frozen=True, kw_only=True)
class Options(Hints):
    """Mostly the arguments of `SemanticEntropyGuard.wrap`."""

    checker: Checker
    actions: Actions
    llm: Runnable[Any, Any] | None = None
    include_verdict: bool = False
    tools: Mapping[str, ToolRule] = field(default_factory=dict)
    early: bool = True  # whether samples may start alongside the call to `llm`
    sample_limit: int | None = None  # the samples' share of a batch's `max_concurrency`
    may_raise: bool = True  # false where the caller gets the verdict as well
    # A graph's "node" may have another job than answering. Where the guards are "inside", only
    # their verdict is wanted. A "tool" may return early, without a model call.
    scope: Literal["output", "node", "inside", "tool"] = "output"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.llm is not None and self.model is None:
            raise SetupError(
                f"llm must be a LangChain chat model or LLM, not {type(self.llm).__name__}. "
                "For one with fallbacks or configurable fields, leave llm= out."
            )

    @property
    def model(self) -> BaseChatModel | BaseLLM | None:
        model = unbound(self.llm)
        return model if isinstance(model, BaseChatModel | BaseLLM) else None
