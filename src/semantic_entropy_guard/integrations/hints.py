"""What users tell `guard.wrap` about one application, in any framework."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from semantic_entropy_guard.errors import SetupError, is_plain_function

# Providers cache prompts from about 1,000 tokens, but only once the first call has read them.
MAX_EARLY_PROMPT_CHARS = 4000


@dataclass(frozen=True, kw_only=True)
class Hints:
    """The arguments are those of `SemanticEntropyGuard.wrap`."""

    question: Callable[[Any], str] | None = None
    evidence: Callable[..., Any] | None = None
    extract: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        for name in ("question", "evidence", "extract"):
            function = getattr(self, name)
            if function is not None and not is_plain_function(function):
                key = function if isinstance(function, str) else "key"
                raise SetupError(
                    f"{name} must be a plain function, such as {name}=lambda value: "
                    f"value[{key!r}], not {function!r}."
                )

    def own_question(self, given: Any) -> str | None:
        question = None if self.question is None else self.question(given)
        if not isinstance(question, str | None):
            raise SetupError(f"question= must return text, not {type(question).__name__}.")
        return question

    def own_evidence(self, given: Any, output: Any) -> list[str] | None:
        if self.evidence is None:
            return None
        try:
            inspect.signature(self.evidence).bind(given, output)
        except TypeError, ValueError:
            found = _text(self.evidence(given))
        else:
            found = _text(self.evidence(given, output))
        is_many = isinstance(found, Iterable) and not isinstance(found, str | Mapping)
        texts = [_text(item) for item in found] if is_many else [found] if found else []
        if not all(isinstance(text, str) for text in texts):
            raise SetupError("evidence= must return a text, or a list of texts or documents.")
        return texts


def _text(item: Any) -> Any:
    """Of a LlamaIndex node or a LangChain document. Anything else stays as it is."""
    if hasattr(item, "get_content"):
        return item.get_content()
    return getattr(item, "page_content", item)
