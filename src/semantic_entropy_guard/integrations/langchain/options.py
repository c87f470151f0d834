"""What belongs to one guarded chain, and the guard's settings that it runs with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.runnables import Runnable

from semantic_entropy_guard.agents.rules import ToolRule
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.decision.actions import Actions
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.hints import Hints
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import unbound

type Scope = Literal[
    "output",  # a chain's or a model's, which has to hold an answer
    "node",  # a graph's step, which may have another job than answering
    "inside",  # the guards are further in, and only their verdict is wanted
    "model",  # an agent's model under the middleware
    "tool",  # a wrapped tool, whose guess is marked
    "result",  # any tool under the middleware, which mostly has no model in it
]


@dataclass(frozen=True, kw_only=True)
class Options(Hints):
    """Mostly the arguments of `SemanticEntropyGuard.wrap`."""

    checker: Checker
    actions: Actions
    llm: Runnable[Any, Any] | None = None
    include_verdict: bool = False
    tools: Mapping[str, ToolRule] = field(default_factory=dict)
    sentences: bool = False  # whether streams get each sentence as it passes
    early: bool = True  # whether samples may start alongside the call to `llm`
    sample_limit: int | None = None  # the samples' share of a batch's `max_concurrency`
    may_raise: bool = True  # false where the caller gets the verdict as well
    scope: Scope = "output"
    # Of a graph's node:
    is_last: bool = True  # whether no edge leads from it to another
    tool_nodes: Mapping[str, Any] = field(default_factory=dict)  # the schemas of the tools in those
    state_keys: list[str] = field(default_factory=list)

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

    @property
    def is_step(self) -> bool:
        return self.scope in ("node", "result")

    @property
    def gate(self) -> Gate:
        """The settings for tool calls."""
        actions = self.actions
        if not self.may_raise:
            raising = (n for n in ("on_flag", "on_unverified") if getattr(actions, n) == "raise")
            milder: dict[str, Any] = dict.fromkeys(raising, "replace")
            actions = replace(actions, **milder)
        return Gate(self.checker, actions, self.tools, self.tool_nodes)

    def for_step(self) -> Options:
        """For a task, an edge or an interrupt, which the user's functions were not written for."""
        hints: dict[str, Any] = dict.fromkeys(("question", "evidence", "extract"))
        return replace(self, scope="node", include_verdict=False, early=False, **hints)

    def own_cache(self, policy: Any) -> Any:
        """A LangGraph cache policy that shares no entry with an unguarded or laxer graph."""
        if policy is None:
            return None
        checker = self.checker
        settings = repr((checker.rule, checker.sampling, self.actions, sorted(self.tools.items())))

        def key(*args: Any, **kwargs: Any) -> bytes:
            own = policy.key_func(*args, **kwargs)
            return settings.encode() + (own.encode() if isinstance(own, str) else bytes(own))

        return replace(policy, key_func=key)
