"""What the guard is asked to judge, free of any framework."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Generation:
    """One answer from the model. A structured answer is its JSON text."""

    text: str
    logprob: float | None = None  # mean over tokens
    cut_off: bool = False
    tokens: int = 0  # input and output, as billed
    response_id: str | None = None  # the provider's own, to notice a caching proxy


@dataclass(frozen=True)
class Passage:
    """One result of a retriever."""

    text: str
    id: str | None = None
    source: str | None = None  # its document's id
    score: float | None = None
    names: tuple[str, ...] = ()  # every id that it or its document goes by
    metadata: Mapping[str, Any] = field(default_factory=dict)
    shown: str = ""  # as much of the text as reached the prompt


@dataclass(frozen=True)
class Turn:
    """What a follow-up question needs of the turn before it."""

    asked: str  # in the user's own words
    evidence: tuple[str, ...]  # without that of earlier turns


@dataclass(frozen=True)
class Case:
    """A delivered answer, and what it was meant to follow from."""

    question: str
    answer: Generation
    evidence: tuple[str, ...] = ()  # retrieved passages and tool outputs
    prompt_text: tuple[str, ...] = ()  # the rest of the prompt: evidence where it is on topic
    schema: Mapping[str, Any] | None = None  # JSON Schema of a structured answer, where known
    run_id: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    retrieved: tuple[Passage, ...] | None = None  # best first; `None` where no retrieval was seen
    verifier_question: str | None = None  # an agent's question, with the calls that it has made
    turn: Turn | None = None  # where a later question may follow it up
