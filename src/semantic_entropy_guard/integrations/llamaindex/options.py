"""What belongs to one guarded engine, and the guard's settings that it runs with."""

from dataclasses import dataclass

from llama_index.core.llms import LLM

from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.decision.actions import Actions
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.hints import Hints
from semantic_entropy_guard.integrations.llamaindex.capture.steps import plain_model


@dataclass(frozen=True, kw_only=True)
class Options(Hints):
    """Mostly the arguments of `SemanticEntropyGuard.wrap`."""

    checker: Checker
    actions: Actions
    llm: LLM | None = None
    include_verdict: bool = False
    live: bool = False
    sentences: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.llm, LLM | None):
            raise SetupError(f"llm must be a LlamaIndex LLM, not {type(self.llm).__name__}.")

    @property
    def model(self) -> LLM | None:
        return self.llm and plain_model(self.llm)
