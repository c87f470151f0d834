"""A file of labels, and which answer each one is about."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.exports import as_object
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, column_name, id_text, parse_rows

LabelSource = str | PathLike[str] | Mapping[Any, Any]
Key = tuple[str, str]  # the name of an id, such as "id" or "request_id", and its value
_HINT = "To read labels under another name, pass --column correct=NAME."


class Labels:
    """Raises `ValueError` at any fault, since a label that is lost changes every figure."""

    def __init__(self, source: LabelSource, columns: Mapping[str, str] | None = None) -> None:
        chosen = {role: column_name(name.split(".")[-1]) for role, name in (columns or {}).items()}
        self._id, self._correct = chosen.get("id", "id"), chosen.get("correct", "correct")
        self.by_key: dict[Key, bool] = {}
        rows: Iterable[Row | BadRow]
        if isinstance(source, Mapping):
            items = enumerate(source.items(), start=1)
            rows = (Row(n, {"id": name, self._correct: label}) for n, (name, label) in items)
        else:
            rows = read_rows(Path(source).expanduser(), [(self._correct, "correct")], _HINT)
        for bad in filter(None, parse_rows(rows, self._add)):
            raise ValueError(f"In the labels, {bad}")
        self._other_ids = sorted({name for name, _ in self.by_key} - {"id"})

    def key_of(self, row: Row) -> Key | None:
        """Of this answer's label, if it has one."""
        ids = {**as_object(row.optional("metadata")), **row.fields}
        keys = [("id", row.label_id), *((name, id_text(ids.get(name))) for name in self._other_ids)]
        if log_rows.is_entry(row):  # its own id is random, so these can't be mistaken for one
            keys += [("id", id_text(ids.get(name))) for name in ("request_id", "run_id")]
        return next((key for key in keys if key in self.by_key), None)

    def _add(self, row: Row) -> None:
        column = self._correct if self._correct in row.fields else "correct"
        if column not in row.fields:
            raise ValueError(f"There is no {self._correct}. {row.contents()} {_HINT}")
        if (correct := row.truth(column)) is None:
            return
        key = self._key(row)
        if self.by_key.setdefault(key, correct) != correct:
            raise ValueError(f"{key[1]!r:.60} is labelled both right and wrong.")

    def _key(self, row: Row) -> Key:
        for name in (self._id, "id"):
            if value := id_text(row.optional(name)):
                return "id", value
        ids = {name: id_text(row.optional(name)) for name in row.fields if name.endswith("_id")}
        if ids.get("request_id"):
            return "request_id", ids["request_id"]
        if len(ids) == 1 and all(ids.values()):
            return ids.popitem()
        choice = " Choose one with --column id=NAME." * (len(ids) > 1)
        raise ValueError(f"There is no id. {row.contents()}{choice}")
