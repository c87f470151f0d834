"""Recorded answers: from a row of a file, or of the guard's own log, to a case."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from semantic_entropy_guard.capture.recorded import recorded_case
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, finite_number
from semantic_entropy_guard.sampling.policy import MAX_SAMPLES
from semantic_entropy_guard.verdict import Status

COLUMNS = ("question", "answer")
UNUSED_LOGPROBS = (
    "Log-probabilities that have no token counts beside them were not used, since they may be "
    "totals. If they are means per token, say so with --mean-logprobs."
)
# What evaluation tools call the evidence. Passing over it would let a contradicted answer pass.
_EVIDENCE = (
    *("retrieved_contexts", "retrieval_context", "contexts", "context"),
    *("passages", "documents"),
)
_TAG = re.compile(r"[!-~]*")  # one word of ASCII: a count, an id, a file name or a topic


@dataclass(frozen=True)
class RecordedAnswer:
    id: Any  # as the file has it, or else the row's line
    case: Case
    samples: list[Generation]
    unused_logprobs: bool  # some came without token counts, so they may be totals or means


@dataclass(frozen=True)
class Unscorable(RecordedAnswer):
    """An earlier verdict whose answer its samples can't decide again."""

    status: Status
    reason: str


def answer_rows(path: Path) -> Iterator[Row | BadRow]:
    return log_rows.with_text(log_rows.known_versions(read_rows(path, COLUMNS), path), path)


def recorded_answer(row: Row, *, mean_logprobs: bool = False) -> RecordedAnswer:
    """Log-probabilities are totals to divide by their token counts, unless `mean_logprobs`."""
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
        evidence=_evidence(row),
        answer_logprob=means[0],
        sample_logprobs=means[1:],
    )
    if is_verdict:
        schema = row.optional("schema")
        case = replace(
            case,
            prompt_text=tuple(map(str, _list(row, "prompt_text"))),
            schema=schema if isinstance(schema, dict) else None,
        )
    row_id = row.line if row.optional("id") is None else row.optional("id")
    if outcome:
        return Unscorable(row_id, case, [], False, *outcome)
    if not (generations or case.evidence or is_verdict):
        raise ValueError(f"There are no samples and no evidence. {row.contents()}")
    return RecordedAnswer(row_id, case, generations, means.count(None) > totals.count(None))


def _evidence(row: Row) -> Any:
    if "evidence" in row.fields:
        return row.listed("evidence")
    return next(filter(_has_prose, map(row.listed, _other_columns(tuple(row.fields)))), None)


@lru_cache(maxsize=16)
def _other_columns(names: tuple[str, ...]) -> list[str]:
    known = [name for name in _EVIDENCE if name in names]
    return [*known, *get_close_matches("evidence", names, cutoff=0.85)]


def _has_prose(value: Any) -> bool:
    """Files use those names for other things too."""
    items = value if isinstance(value, list | tuple) else [value]
    parts = (p for item in items for p in (item.values() if isinstance(item, Mapping) else [item]))
    return not all(_TAG.fullmatch(str(part)) for part in parts)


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
