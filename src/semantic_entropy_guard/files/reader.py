"""Opens a file of rows, in the format that its name gives."""

from collections.abc import Collection, Iterator
from pathlib import Path

from semantic_entropy_guard.files.csv_rows import csv_rows
from semantic_entropy_guard.files.json_rows import json_document, json_lines
from semantic_entropy_guard.files.parquet_rows import parquet_rows
from semantic_entropy_guard.files.row import BadRow, Column, Row

_BINARY_TABLES = (".xlsx", ".xls", ".ods", ".gz", ".zip")


def read_rows(
    path: Path, columns: Collection[Column] = (), hint: str = ""
) -> Iterator[Row | BadRow]:
    """Rows in order, in flat memory but for `.json`. A table's header must have `columns`.

    Raises `OSError` or `ValueError` where the file as a whole can't be read. `hint` follows the
    message about a column that is missing.
    """
    suffix = path.suffix.lower()
    if suffix in _BINARY_TABLES:
        raise ValueError(f"{path}: Save the rows as CSV or JSON Lines; {suffix} can't be read.")
    if suffix == ".parquet":
        yield from parquet_rows(path, columns, hint)
        return
    # A stray byte is kept as a surrogate, so that it costs only its own row.
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        try:
            if suffix in (".csv", ".tsv"):
                yield from csv_rows(file, columns, hint)
            else:
                yield from json_document(file) if suffix == ".json" else json_lines(file)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
