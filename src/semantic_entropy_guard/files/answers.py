"""Recorded answers: from a row of a file, or of the guard's own log, to a case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from semantic_entropy_guard.capture.recorded import recorded_case
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, finite_number

COLUMNS = ("question", "answer", "samples")
UNUSED_LOGPROBS = (
    "Log-probabilities that have no token counts beside them were not used, since they may be "
    "totals. If they are means per token, say so with --mean-logprobs."
)


@dataclass(frozen=True)
class RecordedAnswer:
    id: Any  # as the file has it, or else the row's line
    case: Case
    samples: list[Generation]
    unused_logprobs: bool  # some came without token counts, so they may be totals or means


def answer_rows(path: Path) -> Iterator[Row | BadRow]:
    return log_rows.with_text(log_rows.known_versions(read_rows(path, COLUMNS), path), path)


def recorded_answer(row: Row, *, mean_logprobs: bool = False) -> RecordedAnswer:
    """Log-probabilities are totals to divide by their token counts, unless `mean_logprobs`."""
    question, answer, samples = row.required("question"), row.required("answer"), _samples(row)
    mean_logprobs = mean_logprobs or log_rows.is_entry(row)
    totals = [row.optional("answer_logprob"), *_per_sample(row, "sample_logprobs", len(samples))]
    counts = [
        row.optional("answer_token_count"),
        *_per_sample(row, "sample_token_counts", len(samples)),
    ]
    means = [
        _mean(total, 1 if mean_logprobs else count)
        for total, count in zip(totals, counts, strict=True)
    ]
    case, generations = recorded_case(
        question=question,
        answer=answer,
        samples=samples,
        evidence=row.listed("evidence"),
        answer_logprob=means[0],
        sample_logprobs=means[1:],
    )
    if log_rows.is_entry(row):
        prompt_text, schema = row.listed("prompt_text") or (), row.optional("schema")
        schema = schema if isinstance(schema, dict) else None
        case = replace(case, prompt_text=tuple(map(str, prompt_text)), schema=schema)
    row_id = row.optional("id")
    unused = means.count(None) > totals.count(None)
    return RecordedAnswer(row.line if row_id is None else row_id, case, generations, unused)


def _samples(row: Row) -> list[Any]:
    samples = row.listed("samples") or []
    if not isinstance(samples, list | tuple):
        raise ValueError(f'samples must be a list such as ["a", "b"], not {samples!r:.60}.')
    # The log holds only the usable samples, but a temperature for blank ones too.
    asked = row.listed("temperatures") if log_rows.is_entry(row) else None
    return [sample for sample, _ in zip_longest(samples, asked if isinstance(asked, list) else ())]


def _per_sample(row: Row, name: str, samples: int) -> list[Any]:
    values = row.listed(name) or [None] * samples
    if not isinstance(values, list | tuple) or len(values) != samples:
        raise ValueError(f"{name} must be a list with one number for each of {samples} samples.")
    return list(values)


def _mean(total: Any, tokens: Any) -> float | None:
    if total is None or tokens is None:
        return None
    count = _number("A token count", tokens)
    if count < 0 or not count.is_integer():
        raise ValueError(f"A token count must be a whole number, not {tokens!r}.")
    return _number("A log-probability", total) / count if count else None


def _number(name: str, value: Any) -> float:
    return finite_number(name, value, "2 or -0.5")
