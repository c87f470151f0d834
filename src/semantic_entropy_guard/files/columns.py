"""Works out which columns of a file hold the question, the answer and the evidence."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from semantic_entropy_guard.files import exports, log_rows
from semantic_entropy_guard.files.row import BadRow, Row, column_name
from semantic_entropy_guard.text.words import content_words, word_count

logger = logging.getLogger(__name__)
ROLES = ("question", "answer", "evidence", "samples", "id", "correct")
HINT = "To read a column of another name, pass --column answer=NAME or --column question=NAME."
# What evaluation tools call them, best first.
_NAMES = {
    "question": ("question", "user_input", "query", "input"),
    "answer": (
        *("answer", "response", "actual_output", "generation", "prediction", "result"),
        *("output", "reference_answer"),
    ),
    "evidence": (
        *("evidence", "retrieved_contexts", "retrieved_context", "retrieval_context", "contexts"),
        *("context", "passages", "passage", "documents", "document", "source_documents"),
        *("source_nodes", "docs", "chunks", "sources"),
    ),
}
_GOLD_EVIDENCE = "reference_contexts"  # stands in only where the file records no retrieval
# A column with one of these words in its name is about the answer, and not what the model read.
_NOT_EVIDENCE = frozenset(
    """answer answers response responses samples reference references expected truth truths gold
    feedback reason reasoning explanation comment comments rubrics metrics error spans""".split()  # noqa: SIM905
)
_FEWEST_WORDS = 4  # of a text that could be evidence
_PASSAGE_WORDS = 25  # from here it could be, whatever it is about
_MOST_NOTES = 3


def names_for(role: str) -> tuple[str, ...]:
    """Every heading under which a table may have it."""
    prefixes = ("", *(envelope + joint for envelope in exports.ENVELOPES for joint in "._"))
    names = [prefix + name for prefix in prefixes for name in (*_NAMES[role], "messages")]
    return (*names, *exports.ENVELOPES)


def column_for(role: str, fields: Mapping[str, Any]) -> str | None:
    """The best name, filled in or not: a missing answer must not give way to the reference."""
    return next(iter(_candidates(role, tuple(fields))), None)


class Columns:
    """Renames rows' columns to `ROLES`. `chosen` is what `--column` says, by role."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self._chosen = {
            role: [column_name(name) for name in str(names).split(",")]
            for role, names in (chosen or {}).items()
        }
        for role, names in self._chosen.items():
            if role not in ROLES:
                raise ValueError(f"A column can be the {', '.join(ROLES)}, but not {role!r:.40}.")
            if len(names) > 1 and role != "evidence":
                raise ValueError(f"Only the evidence can come from several columns, not {role}.")
        self._notes: set[str] = set()

    @property
    def header(self) -> list[tuple[str, ...]]:
        """What a table must have."""
        chosen = {role: (n[0], n[0].partition(".")[0]) for role, n in self._chosen.items()}
        return [chosen.get(role) or names_for(role) for role in ("question", "answer")]

    def renamed(self, rows: Iterable[Row | BadRow]) -> Iterator[Row | BadRow]:
        """Raises `ValueError` rather than pass over what could be the evidence."""
        unseen, last = {name for names in self._chosen.values() for name in names} - {"none"}, None
        for row in rows:
            if isinstance(row, Row):
                last = row = Row(row.line, self._opened(row))
                unseen -= row.fields.keys()
                row = self._renamed(row)
            yield row
        if unseen and last:
            raise ValueError(f"No row has the column {min(unseen)!r}. {last.contents()}")

    def _opened(self, row: Row) -> dict[str, Any]:
        """With the nested fields that can have a role."""
        fields = dict(row.fields) if log_rows.is_verdict(row) else exports.flattened(row.fields)
        for name in (name for names in self._chosen.values() for name in names):
            value: Any = fields
            for step in name.split("."):
                value = exports.as_object(value).get(step)
            if value is not None:
                fields.setdefault(name, value)
        if "answer" not in fields:
            for name in [n for n in fields if exports.short_name(n) in ("messages", "user_input")]:
                if said := exports.conversation(Row(row.line, fields).listed(name)):
                    del fields[name]
                    fields |= said
        return fields

    def _renamed(self, row: Row) -> Row:
        sources = {role: names[0] for role, names in self._chosen.items() if role != "evidence"}
        if log_rows.is_verdict(row):
            return Row(
                row.line, {**row.fields, **{r: row.fields.get(n) for r, n in sources.items()}}
            )
        for role in ("question", "answer"):
            if role not in sources and (name := column_for(role, row.fields)):
                sources[role] = name
        found = {role: exports.text_in(row.fields.get(name)) for role, name in sources.items()}
        if "evidence" in self._chosen:
            read = self._chosen["evidence"]
            if read != ["none"] and row.fields.keys().isdisjoint(read):
                self._note(f"Some rows have no column {read[0]}, and so no evidence.")
        else:
            read = _evidence_column(row)
        passages = [passage for name in read for passage in _passages(row, name)]
        if passages or _candidates("evidence", tuple(row.fields)):
            found["evidence"] = passages
        if "evidence" not in self._chosen and found.keys() >= {"question", "answer"}:
            unread = [name for name in _others(tuple(row.fields)) if name not in sources.values()]
            self._check(row, found, [name for name in unread if name not in read])
        renamed = [f"the {role} from {name}" for role, name in sources.items() if name != role]
        if read not in ([], ["evidence"], ["none"]):
            renamed.append(f"the evidence from {' and '.join(read)}")
        if renamed:
            self._note(f"Reading {', '.join(renamed)}.")
        return Row(row.line, {**row.fields, **found})

    def _check(self, row: Row, found: Mapping[str, Any], unread: Iterable[str]) -> None:
        if found.get("evidence") and len(self._notes) >= _MOST_NOTES:
            return
        for name in unread:
            note = f"{name} is not read. If it is evidence too, name both in --column evidence=A,B."
            if found.get("evidence") and note in self._notes:
                continue
            if (place := _place_of_evidence(name, row.listed(name), found)) is None:
                continue
            if not found.get("evidence"):
                known = next(iter(_candidates("evidence", tuple(row.fields))), "none")
                raise ValueError(
                    f"Line {row.line} has no evidence under a known name, but {place!r:.60} could "
                    f"be it. Pass --column evidence={place:.60} to read it, or --column "
                    f"evidence={known} if it is not."
                )
            self._note(note)

    def _note(self, note: str) -> None:
        if note not in self._notes and len(self._notes) < _MOST_NOTES:
            self._notes.add(note)
            logger.warning("%s", note)


@lru_cache(maxsize=64)  # rows share their columns
def _candidates(role: str, columns: tuple[str, ...]) -> list[str]:
    known, elsewhere = _NAMES[role], "output" if role == "question" else "input"

    def rank(name: str) -> tuple[bool, bool, int, int]:
        place = known.index(exports.short_name(name))
        return _has_fields(name, columns), name.startswith(elsewhere), place, len(name)

    found = sorted((name for name in columns if exports.short_name(name) in known), key=rank)
    if role != "evidence":
        return found
    found += [name for name in get_close_matches(role, columns, cutoff=0.85) if name not in found]
    return found or [name for name in columns if exports.short_name(name) == _GOLD_EVIDENCE]


@lru_cache(maxsize=64)
def _others(columns: tuple[str, ...]) -> list[str]:
    """The columns that have no other known use. An envelope's fields stand for it."""
    return [
        name
        for name in columns
        if name not in (*ROLES, exports.PROMPT_TEXT)
        and exports.short_name(name) not in _NAMES["question"]
        and not _is_about_answer(name)
        and not _has_fields(name, columns)
    ]


def _is_about_answer(name: str) -> bool:
    """`reference` is, but `reference_text` and `gold_passage` may be what the model read."""
    words = set(name.replace(".", "_").split("_"))
    names_text = not words.isdisjoint((*_NAMES["evidence"], "text"))
    return name == _GOLD_EVIDENCE or not (names_text or words.isdisjoint(_NOT_EVIDENCE))


def _has_fields(name: str, columns: Iterable[str]) -> bool:
    return any(other.startswith(f"{name}.") for other in columns)


def _evidence_column(row: Row) -> list[str]:
    """Files use those names for other things too: a count, an id, a file name or a topic."""
    for name in _candidates("evidence", tuple(row.fields)):
        texts = _texts(_passages(row, name))
        if any(t and (name == "evidence" or " " in t or not t.isascii()) for t in texts):
            return [name]
    return []


def _passages(row: Row, name: str) -> list[Any]:
    value = row.listed(name)
    if isinstance(value, str) and "actual_output" in row.fields:
        return exports.deepeval_passages(value)
    items = value if isinstance(value, list | tuple) else [value]
    return [exports.text_in(item) for item in items if item is not None]


def _texts(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), Mapping | list | tuple):
            pending += item.values() if isinstance(item, Mapping) else item
        elif item is not None:
            yield " ".join(str(item).split())


def _place_of_evidence(name: str, value: Any, found: Mapping[str, Any]) -> str | None:
    """The column or its field, if it holds a passage, or a sentence on the row's subject."""
    named = {name: value}
    if fields := exports.as_object(value):
        named = {f"{name}.{key}": fields[key] for key in fields if _others((f"{name}.{key}",))}
    said = " ".join(f"{found['question']} {found['answer']}".split())
    for place, content in named.items():
        texts = (text for text in _texts(content) if text not in said)
        text = " ".join(text for text in texts if " " in text or not text.isascii())
        if (words := word_count(text)) >= _PASSAGE_WORDS or (
            words >= _FEWEST_WORDS and content_words(text) & content_words(said)
        ):
            return place
    return None
