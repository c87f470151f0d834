"""What an audit saw of each question. `None` always means "not measured", never 0 or false."""

from typing import Any, Self

from pydantic import BaseModel, model_validator

NO_EVIDENCE = "no evidence was in the prompt"


class SeenPassage(BaseModel, frozen=True):
    id: str | None = None
    text: str = ""
    score: float | None = None
    kept: float = 1.0  # the share of its characters that reached the prompt
    relevant: bool | None = None
    gold_ids: tuple[str, ...] = ()  # those that it matches; a document's chunks share one
    sensitivity: float | None = None  # how far the answers move when it alone is left out


class Run(BaseModel, frozen=True):
    """The samples drawn with one kind of evidence."""

    samples: tuple[str, ...] = ()
    correct: tuple[bool, ...] | None = None  # for each sample; `None` without references
    meanings: tuple[int, ...] = ()  # the sizes of the samples' meaning clusters


class Attended(BaseModel, frozen=True):
    mass: float  # the evidence's share of the attention that the answer paid to the prompt
    token_share: float  # its share of the prompt's tokens


class Observation(BaseModel, frozen=True):
    id: str
    question: str = ""
    references: tuple[str, ...] = ()
    gold_ids: tuple[str, ...] = ()  # questions that share one are not independent
    needs_all: bool = False  # whether one of its gold ids is not enough

    passages: tuple[SeenPassage, ...] = ()  # as retrieved, best first
    retrieved: bool | None = None  # r: sufficient evidence was retrieved
    in_prompt: bool | None = None  # c: and it reached the prompt

    real: Run
    closed_book: Run
    gold: Run | None = None  # `None` without gold passages
    sensitivity: float | None = None  # how far the answers move when all evidence is removed
    attention: Attended | str = "it was not measured"  # or why it wasn't

    answer: str = ""  # the one that the pipeline delivered
    answer_correct: bool | None = None
    citations: tuple[bool, ...] = ()  # for each one, whether the cited passage backs its sentence
    verdict: dict[str, Any] | None = None  # the guard's, as `Verdict.to_dict()` gives it

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.retrieved is None) != (self.in_prompt is None):
            raise ValueError("retrieved and in_prompt are known together or not at all")
        if self.in_prompt and not self.retrieved:
            raise ValueError("evidence can't be in the prompt without being retrieved")
        return self
