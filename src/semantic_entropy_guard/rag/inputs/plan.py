"""What an audit is to do, checked before anything is paid for."""

import math
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass

from semantic_entropy_guard.ablation.runs import MAX_LEFT_OUT
from semantic_entropy_guard.ablation.sampler import SAMPLES
from semantic_entropy_guard.bounds.checks import require_cardinality
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.errors import SetupError, require_number
from semantic_entropy_guard.rag.figures import DEFAULT_CARDINALITY
from semantic_entropy_guard.rag.inputs.corpus import gold_ids, with_documents
from semantic_entropy_guard.rag.inputs.questions import Question, Source, read_questions
from semantic_entropy_guard.rag.present.wording import counted

DocumentId = str | Callable[[Passage], object] | None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The arguments are those of `SemanticEntropyGuard.audit`."""

    questions: Sequence[Question]
    known_ids: Container[str]  # of the corpus, or else the gold ids of all questions
    has_corpus: bool
    document_id: DocumentId = None
    samples: int = SAMPLES
    leave_one_out: int = 50
    cardinality: int = DEFAULT_CARDINALITY
    concurrency: int = 8

    def __post_init__(self) -> None:
        ranges = {
            "samples": (SAMPLES, 1000),
            "leave_one_out": (0, math.inf),
            "concurrency": (1, 1000),
        }
        for name, (low, high) in ranges.items():
            require_number(name, value := getattr(self, name), low, high)
            if type(value) is not int:
                raise SetupError(f"{name} must be a whole number, not {value!r}.")
        require_cardinality(self.cardinality)
        if not (isinstance(self.document_id, str | None) or callable(self.document_id)):
            raise SetupError("document_id must be a metadata key, or a function of a passage.")

    @classmethod
    def read(cls, questions: Source, corpus: Source | None, **settings: object) -> Plan:
        """A setting of `None` keeps its default."""
        read = read_questions(questions)
        read, ids = (read, gold_ids(read)) if corpus is None else with_documents(read, corpus)
        given = {name: value for name, value in settings.items() if value is not None}
        return cls(questions=read, known_ids=ids, has_corpus=corpus is not None, **given)  # type: ignore[arg-type]

    def cost(self, pipelines: int, places: Collection[int] | None = None) -> str:
        """For the questions at these places in the list, or for all."""
        places = range(len(self.questions)) if places is None else places
        questions = [self.questions[place] for place in places]
        with_gold = sum(bool(q.gold.references and q.gold_texts) for q in questions)
        samples = pipelines * self.samples * (2 * len(questions) + with_gold)
        text = (
            f"{counted(len(questions), 'question')} will cost "
            f"{counted(pipelines * len(questions), 'pipeline run')} and "
            f"{'up to ' if pipelines > 1 else ''}{samples:,} samples"
        )
        if left_out := sum(place < self.leave_one_out for place in places):
            text += (
                f", plus {pipelines * left_out * self.samples:,} samples for each passage in the "
                f"prompt (if it has several, and for {MAX_LEFT_OUT} at most)"
            )
        return (
            f"{text}. A question that the model declines without evidence takes {self.samples} "
            "more. A sample repeats the answer's model call; some providers give all of a run's "
            f"samples in one.{self._lacking()}"
        )

    def _lacking(self) -> str:
        if not any(question.gold.references for question in self.questions):
            return " No question has `references`, so there will be no floor and no part to fix."
        return ""
