"""Reads an audit's questions."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from semantic_entropy_guard.capture.passages import Gold, as_text
from semantic_entropy_guard.files import exports
from semantic_entropy_guard.files.columns import column_for, names_for
from semantic_entropy_guard.files.json_rows import json_lines
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, numbered_lines, parse_rows, undecodable

Source = str | PathLike[str] | Iterable[Any]
MAX_QUESTIONS = 100_000
_Columns = Mapping[str, tuple[str, ...]]
_LABELS: _Columns = {
    "references": (
        *("references", "reference", "answers", "ground_truth", "ground_truths"),
        *("reference_answer", "expected_answer", "expected_output", "expected"),
        *("reference.answer", "reference.output"),
    ),
    "gold_ids": ("gold_ids", "relevant_ids"),
    "gold_passages": ("gold_passages", "reference_contexts"),
    "needs_all": ("needs_all",),
}
# Beside one of these, `answer` is what a model said, and not the right answer.
_OF_A_MODEL = {"samples", "status", "contexts", "retrieved_contexts", "execution_time", "run_type"}
_EXAMPLE_ANSWERS = ("answer", "outputs.answer", "output_answer")  # the last two are LangSmith's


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
    name = str(source) if isinstance(source, str | PathLike) else "The list of questions"
    rows = list(islice(parse_rows(_rows(source), _with_question), MAX_QUESTIONS + 1))
    if len(rows) > MAX_QUESTIONS:
        raise ValueError(f"{name} has over {MAX_QUESTIONS:,} questions: audit a random sample.")
    columns = _columns({key for row in rows if isinstance(row, Row) for key in row.fields}, name)
    by_id: dict[str, Question] = {}
    seen: set[str] = set()

    def add(row: Row) -> None:
        question = _question(row, columns)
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


def _rows(source: Source) -> Iterator[Row | BadRow]:
    if isinstance(source, str | PathLike):
        if not (path := Path(source).expanduser()).exists():
            raise FileNotFoundError(f"There is no file {str(source)!r}: give a file or a list.")
        return (
            _lines(path)
            if path.suffix.lower() == ".txt"
            else read_rows(path, [names_for("question")])
        )
    if hasattr(source, "columns") and hasattr(source, "to_dict"):  # pandas iterates over headings
        source = source.to_dict("records")
    if isinstance(source, Mapping) or hasattr(source, "invoke") or not isinstance(source, Iterable):
        raise ValueError(
            "The questions come after the pipeline, as a file or a list, not as "
            f"{type(source).__name__}."
        )
    items = ({"question": item} if isinstance(item, str) else item for item in source)
    return (Row.of(number, item) for number, item in enumerate(items, 1))


def _with_question(row: Row) -> Row:
    """An evaluation tool's export has other names for it."""
    fields = row.fields if "question" in row.fields else exports.flattened(row.fields)
    if (name := column_for("question", fields)) in (None, "question"):
        return row
    others = {key: value for key, value in fields.items() if key != name}
    return Row(row.line, others | {"question": fields[name]})


def _lines(path: Path) -> Iterator[Row | BadRow]:
    """A question on each line, or JSON Lines under this name."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        opening = file.read(1000)
        file.seek(0)
        if opening.lstrip().startswith("{"):
            yield from json_lines(file)
        elif "\t" in opening:
            raise ValueError(f"{path} has tabs. If it is a table, give it a .tsv name.")
        else:
            lines = ((number, line) for number, line in numbered_lines(file) if line.strip())
            yield from (undecodable(n, line) or Row(n, {"question": line}) for n, line in lines)


def _columns(present: Collection[str], source: str) -> _Columns:
    """The columns that may hold each label. A misspelt one would waste the whole audit."""
    known = {name for names in _LABELS.values() for name in names}
    lacking = [label for label, names in _LABELS.items() if not any(n in present for n in names)]
    for label in lacking:
        for name in sorted(set(present) - known - {*_EXAMPLE_ANSWERS}):
            if any(_is_misspelling(name, right) for right in _LABELS[label]):
                raise ValueError(f"{source} has a column {name!r}: name it {label}, or drop it.")
    if "references" in lacking and _OF_A_MODEL.isdisjoint(present):
        return {**_LABELS, "references": _EXAMPLE_ANSWERS}
    return _LABELS


def _is_misspelling(name: str, right: str) -> bool:
    """Word by word: `reference_id` and `relevant_docs` are other columns."""
    words, right_words = name.split("_"), right.split("_")
    if len(words) != len(right_words):
        return "".join(words) == "".join(right_words)
    return all(
        word[:1] == other[0] and SequenceMatcher(None, word, other).ratio() >= 0.8
        for word, other in zip(words, right_words, strict=True)
    )


def _question(row: Row, columns: _Columns) -> Question:
    text, own_id = row.optional("question"), row.optional("id")
    if text is None:
        raise ValueError(f"There is no question. {row.contents()}")
    if not isinstance(text, str):
        raise ValueError("A question must be text.")
    question = Question(
        id=as_text("" if own_id is None else own_id) or str(row.line),
        text=text,
        gold=Gold(_texts(row, columns["gold_ids"]), _texts(row, columns["references"])),
        gold_passages=_texts(row, columns["gold_passages"]),
        needs_all=bool(_texts(row, columns["needs_all"]) and row.truth("needs_all")),
        given=row.optional("input"),
    )
    if question.needs_all and not (question.gold.ids or question.gold_passages):
        raise ValueError("needs_all goes with gold_ids or gold_passages.")
    return question


def _texts(row: Row, names: Iterable[str]) -> tuple[str, ...]:
    """The first of these columns that is filled in, as a list."""
    for name in names:
        if (value := row.listed(name)) is None:
            continue
        value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's
        items = value if isinstance(value, list | tuple | set) else [value]
        is_torn_list = isinstance(value, str) and value.startswith(('["', "['", "[“", "[‘"))
        if is_torn_list or not all(isinstance(item, str | int | float) for item in items):
            raise ValueError(
                f'{name} must be a text or a list such as ["a", "b"], not {value!r:.60}.'
            )
        if texts := tuple(dict.fromkeys(filter(None, map(as_text, items)))):
            return texts
    return ()
