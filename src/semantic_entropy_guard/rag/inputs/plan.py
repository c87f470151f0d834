"""What an audit is to do, checked before anything is paid for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from semantic_entropy_guard.ablation.runs import MAX_LEFT_OUT
from semantic_entropy_guard.ablation.sampler import SAMPLES
from semantic_entropy_guard.bounds.checks import require_cardinality
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.rag.figures import DEFAULT_CARDINALITY
from semantic_entropy_guard.rag.inputs.questions import (
    Question,
    Source,
    read_questions,
    with_documents,
)

DocumentId = str | Callable[[Passage], object] | None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The arguments are those of `SemanticEntropyGuard.audit`."""

    questions: Sequence[Question]
    known_ids: Collection[str]  # of the corpus, or else the gold ids of all questions
    has_corpus: bool
    document_id: DocumentId = None
    samples: int = SAMPLES
    leave_one_out: int = 50
    cardinality: int = DEFAULT_CARDINALITY
    concurrency: int = 8

    def __post_init__(self) -> None:
        least = {"samples": SAMPLES, "leave_one_out": 0, "concurrency": 1}
        for name, low in least.items():
            if type(value := getattr(self, name)) is not int or value < low:
                raise SetupError(f"{name} must be a whole number from {low}, not {value!r}.")
        require_cardinality(self.cardinality)
        if not (isinstance(self.document_id, str | None) or callable(self.document_id)):
            raise SetupError("document_id must be a metadata key, or a function of a passage.")

    @classmethod
    def read(cls, questions: Source, corpus: Source | None, **settings: object) -> "Plan":
        """A setting of `None` keeps its default."""
        read = read_questions(questions)
        ids = {gold_id for question in read for gold_id in question.gold.ids}
        if corpus is not None:
            read, ids = with_documents(read, corpus)
        given = {name: value for name, value in settings.items() if value is not None}
        return cls(questions=read, known_ids=ids, has_corpus=corpus is not None, **given)  # type: ignore[arg-type]

    def cost(self, pipelines: int, places: Collection[int] | None = None) -> str:
        """For the questions at these places in the list, or for all."""
        places = range(len(self.questions)) if places is None else places
        questions = [self.questions[place] for place in places]
        with_gold = sum(bool(q.gold.references and q.gold_texts) for q in questions)
        samples = pipelines * self.samples * (2 * len(questions) + with_gold)
        text = (
            f"{len(questions):,} questions will cost {pipelines * len(questions):,} pipeline runs "
            f"and {'up to ' if pipelines > 1 else ''}{samples:,} samples"
        )
        if left_out := sum(place < self.leave_one_out for place in places):
            text += (
                f", plus {pipelines * left_out * self.samples:,} samples for each passage in the "
                f"prompt (if it has several, and for {MAX_LEFT_OUT} at most)"
            )
        return (
            f"{text}. A question that the model declines without evidence takes {self.samples} "
            "more. A sample repeats the answer's model call; some providers give all of a run's "
            "samples in one."
        )
