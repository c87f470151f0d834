"""Reads an audit's questions, and the documents that their gold ids name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from semantic_entropy_guard.capture.passages import Gold
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows

Source = str | PathLike[str] | Iterable[Any]


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    gold: Gold
    gold_passages: tuple[str, ...] = ()
    needs_all: bool = False  # whether one piece of its gold evidence is not enough
    given: Any = None  # the pipeline's input, where that is more than the text
    documents: Mapping[str, str] | None = None  # the corpus's text for each gold id

    @property
    def gold_texts(self) -> tuple[str, ...]:
        return self.gold_passages or tuple((self.documents or {}).values())


def read_questions(source: Source) -> list[Question]:
    """From a file, or from texts or dictionaries. A row that was pasted twice counts once."""
    rows: Iterable[Row | BadRow]
    if isinstance(source, str | PathLike):
        name, rows = str(source), read_rows(Path(source).expanduser(), ("question",))
    else:
        items = ({"question": item} if isinstance(item, str) else item for item in source)
        name, rows = "The list of questions", (Row.of(n, item) for n, item in enumerate(items, 1))
    by_id: dict[str, Question] = {}
    seen: set[str] = set()

    def add(row: Row) -> None:
        question = _question(row)
        if by_id.get(question.id, question) != question:
            raise ValueError(f"The id {question.id!r} belongs to an earlier question.")
        if (content := repr(replace(question, id=""))) not in seen:
            seen.add(content)
            by_id[question.id] = question

    for bad in filter(None, parse_rows(rows, add)):
        raise ValueError(f"{name}: {bad}")
    if not by_id:
        raise ValueError(f"{name} has no questions.")
    return list(by_id.values())


def with_documents(questions: list[Question], corpus: Source) -> tuple[list[Question], set[str]]:
    """The questions with their gold documents, and all the ids of the corpus."""
    wanted = {gold_id for question in questions for gold_id in question.gold.ids}
    ids: set[str] = set()
    texts: dict[str, str] = {}

    def add(row: Row) -> None:
        name = "_id" if "_id" in row.fields else "id"
        document_id, text = str(row.required(name)).strip(), str(row.required("text"))
        if document_id in wanted and text not in texts.get(document_id, ""):  # or it is in parts
            texts[document_id] = f"{texts.get(document_id, '')}\n{text}".strip()
        ids.add(document_id)

    for bad in filter(None, parse_rows(_corpus_rows(corpus), add)):
        raise ValueError(f"In the corpus, {bad}")
    if missing := sorted(wanted - texts.keys()):
        raise ValueError(
            f"{len(missing)} of {len(wanted)} gold ids match no document of the corpus, such as "
            f"{missing[0]!r}. Its ids look like {min(ids, default='')!r}."
        )
    return [replace(q, documents={i: texts[i] for i in q.gold.ids}) for q in questions], ids


def _corpus_rows(corpus: Source) -> Iterable[Row | BadRow]:
    if isinstance(corpus, str | PathLike):
        return read_rows(Path(corpus).expanduser(), ("text",))
    if isinstance(corpus, Mapping):
        corpus = ({"id": key, "text": text} for key, text in corpus.items())
    return (Row.of(number, item) for number, item in enumerate(corpus, 1))


def _question(row: Row) -> Question:
    text, own_id = row.optional("question"), row.optional("id")
    if not isinstance(text, str):
        raise ValueError("There is no question." if text is None else "A question must be text.")
    question = Question(
        id=str(row.line if own_id is None else own_id),
        text=text,
        gold=Gold(
            _texts(row, "gold_ids", "relevant_ids"),
            _texts(row, "references", "reference", "answers", "ground_truth"),
        ),
        gold_passages=_texts(row, "gold_passages", "reference_contexts"),
        needs_all=bool(row.truth("needs_all")),
        given=row.optional("input"),
    )
    if question.needs_all and not (question.gold.ids or question.gold_passages):
        raise ValueError("needs_all goes with gold_ids or gold_passages.")
    return question


def _texts(row: Row, *names: str) -> tuple[str, ...]:
    """The first of these columns that is filled in, as a list."""
    name = next((name for name in names if row.listed(name) not in (None, [])), names[0])
    value = row.listed(name)
    items = [] if value is None else value if isinstance(value, list | tuple | set) else [value]
    is_torn_list = isinstance(value, str) and value.startswith(('["', "['", "[“"))
    if is_torn_list or not all(isinstance(item, str | int | float) for item in items):
        raise ValueError(f'{name} must be a text or a list such as ["a", "b"], not {value!r:.60}.')
    return tuple(dict.fromkeys(filter(None, (str(item).strip() for item in items))))
