"""A log's lines as the report reads them. Text is optional: a log may be kept without it."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, ValidationError

from semantic_entropy_guard.verdict import WITHHELD, Retrieval, Status, Usage

Share = Annotated[float, Field(ge=0, le=1)]


class _Line(BaseModel, frozen=True):
    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        """Raises `ValueError` with the first field that is wrong, and none of its text."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


class Meaning(BaseModel, frozen=True):
    probability: FiniteFloat
    texts: tuple[str, ...] = ()


class Part(BaseModel, frozen=True):
    """A sentence or a field of an answer."""

    risk: FiniteFloat
    text: str | None = None
    span: tuple[int, int] | None = None
    path: str | None = None
    alternatives: tuple[str, ...] = ()
    evidence: str | None = None
    words: tuple[str, ...] = ()
    word_spans: tuple[tuple[int, int], ...] = ()


class Entry(_Line, frozen=True):
    """A verdict."""

    status: Status
    id: Any = None
    time: AwareDatetime | None = None
    text: bool = True
    metadata: dict[str, Any] = Field(default_factory=dict)
    reason: str = ""
    risk: Share | None = None
    entropy: FiniteFloat | None = None
    support: FiniteFloat | None = None
    grounding: FiniteFloat | None = None
    question: str = ""
    answer: str = ""
    clusters: tuple[Meaning, ...] = ()
    claims: tuple[Part, ...] = ()
    evidence: tuple[str, ...] = ()
    prompt_text: tuple[str, ...] = ()
    retrieval: Retrieval | None = None
    usage: Usage = Usage()

    @property
    def withheld(self) -> bool:
        return self.status in WITHHELD


class Ablation(_Line, frozen=True):
    verdict_id: str
    sensitivity: FiniteFloat | None = None
