"""Recorded answers: from a row of a file, or of the guard's own log, to a case."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from semantic_entropy_guard.capture.recorded import recorded_case
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.columns import HINT, Columns
from semantic_entropy_guard.files.exports import PROMPT_TEXT, as_object
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, finite_number
from semantic_entropy_guard.sampling.policy import MAX_SAMPLES
from semantic_entropy_guard.verdict import Status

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
    correct: Any = field(default=None, kw_only=True)  # as the file has it


@dataclass(frozen=True)
class Unscorable(RecordedAnswer):
    """An earlier verdict whose answer its samples can't decide again."""

    status: Status
    reason: str


def answer_rows(path: Path, chosen: Mapping[str, str] | None = None) -> Iterator[Row | BadRow]:
    """With their columns under the usual names. `chosen` is what `--column` says."""
    columns = Columns(chosen)
    rows = log_rows.known_versions(read_rows(path, columns.header, HINT), path)
    return columns.renamed(log_rows.with_text(rows, path))


def recorded_answer(row: Row, *, mean_logprobs: bool = False) -> RecordedAnswer:
    """Log-probabilities are totals to divide by their token counts, unless `mean_logprobs`."""
    if absent := [name for name in ("question", "answer") if name not in row.fields]:
        raise ValueError(f"There is no {absent[0]}. {row.contents()} {HINT}")
    question, answer = row.required("question"), row.required("answer")
    is_verdict = log_rows.is_verdict(row)
    outcome = log_rows.fixed_outcome(row) if is_verdict else None
    samples = [None] if outcome else _samples(row, is_verdict)
    totals = [row.optional("answer_logprob"), *_per_sample(row, "sample_logprobs", len(samples))]
    counts = [
        row.optional("answer_token_count"),
        *_per_sample(row, "sample_token_counts", len(samples)),
    ]
    means = [
        _mean(total, 1 if mean_logprobs or is_verdict else count)
        for total, count in zip(totals, counts, strict=True)
    ]
    case, generations = recorded_case(
        question=question,
        answer=answer,
        samples=samples,
        evidence=row.listed("evidence"),
        metadata=_ids(row),
        answer_logprob=means[0],
        sample_logprobs=means[1:],
    )
    schema, run_id = row.optional("schema") if is_verdict else None, row.optional("run_id")
    case = replace(
        case,
        prompt_text=tuple(map(str, _list(row, "prompt_text" if is_verdict else PROMPT_TEXT))),
        schema=schema if isinstance(schema, dict) else None,
        run_id=None if run_id is None else str(run_id),
    )
    row_id = row.line if row.optional("id") is None else row.optional("id")
    if outcome:
        return Unscorable(row_id, case, [], False, *outcome, correct=row.optional("correct"))
    if not (generations or case.prompt_text or "evidence" in row.fields or is_verdict):
        hint = "To read the evidence from another column, pass --column evidence=NAME."
        raise ValueError(f"There are no samples and no evidence. {row.contents()} {hint}")
    unused = means.count(None) > totals.count(None)
    return RecordedAnswer(row_id, case, generations, unused, correct=row.optional("correct"))


def _ids(row: Row) -> dict[str, Any]:
    """The team's own ids, such as `request_id`, on which its labels may join."""
    fields = {**as_object(row.optional("metadata")), **row.fields}
    ids = {name: x for name, x in fields.items() if name.endswith("_id") and name != "run_id"}
    return {name: value for name, value in ids.items() if isinstance(value, str | int)}


def _samples(row: Row, is_verdict: bool) -> list[Any]:
    # A verdict holds only the usable samples, but a temperature for blank ones too.
    asked = _list(row, "temperatures") if is_verdict else []
    samples = [sample for sample, _ in zip_longest(_list(row, "samples"), asked)]
    if len(samples) > MAX_SAMPLES:
        raise ValueError(f"A row may have {MAX_SAMPLES:,} samples, not {len(samples):,}.")
    return samples


def _list(row: Row, name: str) -> list[Any]:
    values = row.listed(name) or []
    if not isinstance(values, list | tuple):
        raise ValueError(f'{name} must be a list such as ["a", "b"], not {values!r:.60}.')
    return list(values)


def _per_sample(row: Row, name: str, samples: int) -> list[Any]:
    values = row.listed(name) or [None] * samples
    if not isinstance(values, list | tuple) or len(values) != samples:
        raise ValueError(f"{name} must be a list with one number for each of {samples} samples.")
    return list(values)


def _mean(total: Any, tokens: Any) -> float | None:
    if total is None or tokens is None:
        return None
    count = finite_number("A token count", tokens, "2")
    if count < 0 or not count.is_integer():
        raise ValueError(f"A token count must be a whole number, not {tokens!r:.40}.")
    return finite_number("A log-probability", total, "-0.5") / count if count else None
