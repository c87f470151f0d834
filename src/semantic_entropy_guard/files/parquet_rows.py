"""Rows from a Parquet file, or from a folder of parts as Spark and Ray write them."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from semantic_entropy_guard.errors import require_extra
from semantic_entropy_guard.files.row import BadRow, Column, Row, column_name, lacking

_ROWS_A_READ = 256


def parquet_rows(path: Path, columns: Collection[Column], hint: str = "") -> Iterator[Row | BadRow]:
    """A row's number stands for its line."""
    require_extra("parquet", "pyarrow")
    parts = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    # By convention, what starts with _ or . is not part of the data.
    visible = (p for p in parts if not any(n[0] in "_." for n in p.relative_to(path).parts))
    records = (record for part in visible for record in _records(part, columns, hint))
    for number, record in enumerate(records, start=1):
        yield Row.of(number, {name: _present(value) for name, value in record.items()})


def _records(path: Path, columns: Collection[Column], hint: str) -> Iterator[dict[str, Any]]:
    from pyarrow import ArrowException, parquet

    with path.open("rb") as file:
        try:
            table = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            names = set(map(column_name, table.schema_arrow.names))
            if missing := lacking(columns, names):
                cause = f"No column is named {' or '.join(missing)}. {hint}"
                raise ValueError(f"{path}: {cause.strip()}")
            for batch in table.iter_batches(_ROWS_A_READ, use_threads=False):
                yield from batch.to_pylist()
        except (ArrowException, OSError, UnicodeError) as error:
            raise ValueError(f"{path}: It can't be read as Parquet ({error}).") from error


def _present(value: Any) -> Any:
    """NaN stands for a missing value, as it does in JSON from pandas."""
    if isinstance(value, list):
        return list(map(_present, value))
    return None if isinstance(value, float) and math.isnan(value) else value
