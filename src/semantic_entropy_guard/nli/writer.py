"""What an LLM must offer to help with a check: prompts in, texts out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


class LLMError(RuntimeError):
    """An LLM failed, or its reply was of no use. The message quotes no prompt and no reply."""


@dataclass(frozen=True)
class Written:
    """The replies to one prompt, without reasoning, and without any that are blank or cut off."""

    texts: tuple[str, ...]
    calls: int = 1
    tokens: int = 0
    problem: str = "its replies were blank or cut off"  # why, if some are missing


@runtime_checkable
class Writer(Protocol):
    name: str

    def write(
        self, prompts: Sequence[str], *, samples: int = 0, seconds: float | None = None
    ) -> Sequence[Written]:
        """Each prompt's likeliest reply, or that many random `samples`, all within `seconds`."""


def quoted(text: str) -> str:
    """One line in quotes, which nothing in the text can close."""
    return json.dumps(" ".join(text.split()), ensure_ascii=False)
