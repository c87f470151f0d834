"""A file and the settings to score it with, and what becomes of each row."""

import hashlib
import json
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any

from semantic_entropy_guard.calibration.replay import stopping_on_outage
from semantic_entropy_guard.calibration.stored import Setup
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.files.answers import (
    RecordedAnswer,
    Unscorable,
    answer_rows,
    recorded_answer,
)
from semantic_entropy_guard.files.row import BadRow, parse_rows

KEY = "resume_key"
_ROWS_AT_ONCE = 16  # their pairs meet in the model's batches
_ROWS_AHEAD = 64  # of the oldest unfinished one, so that a slow row idles no thread
_CHARACTERS_A_PLACE = 100_000  # a longer row counts as several, so that memory has a bound


@dataclass(frozen=True)
class Scored:
    line: str  # of JSON
    status: str
    unused_logprobs: bool
    has_evidence: bool
    earlier: bool  # whether an earlier run scored it

    @classmethod
    def of(cls, row: RecordedAnswer, line: str, status: str, *, earlier: bool = False) -> Scored:
        has_evidence = bool(row.case.evidence or row.case.prompt_text)
        return cls(line, status, row.unused_logprobs, has_evidence, earlier)


@dataclass(frozen=True, repr=False)  # a server's URL may hold its token
class Job:
    file: Path
    settings: Mapping[str, Any]  # of the guard
    mean_logprobs: bool = False
    keyed: bool = False  # whether each verdict starts with its row's `key`
    columns: Mapping[str, str] | None = None

    @cached_property
    def checker(self) -> Checker:
        return stopping_on_outage(build_checker(**self.settings))

    def rows(self) -> Iterator[RecordedAnswer | BadRow]:
        parse = partial(recorded_answer, mean_logprobs=self.mean_logprobs)
        return parse_rows(answer_rows(self.file, self.columns), parse)

    def key(self, answer: RecordedAnswer) -> str:
        """A digest of the settings, a dash, and a digest of the row."""
        return f"{self._settings_digest}-{_digest(answer)}"

    def scored(self, rows: Iterable[RecordedAnswer | BadRow]) -> Generator[Scored | BadRow]:
        """In order, each as soon as it is ready, even while reading the next has to wait."""
        pool, room = ThreadPoolExecutor(_ROWS_AT_ONCE, "seguard-row"), Semaphore(_ROWS_AHEAD)
        pending: SimpleQueue[tuple[Future[Scored | BadRow], int] | Exception | None] = SimpleQueue()

        def read() -> None:
            try:
                for row in rows:
                    for _ in range(places := _places(row)):
                        room.acquire()
                    pending.put((pool.submit(self._score, row), places))
            except Exception as error:
                pending.put(error)
            pending.put(None)

        self.checker.scoring.models.load()  # once, so that a wrong name doesn't fail for each row
        Thread(target=read, name="seguard-reader", daemon=True).start()
        try:
            while outcome := pending.get():
                if isinstance(outcome, Exception):
                    raise outcome
                scored, places = outcome
                yield scored.result()
                room.release(places)
        finally:
            pool.shutdown(cancel_futures=True)
            room.release(_ROWS_AHEAD)  # the reader wakes, finds the pool closed, and ends

    def _score(self, row: RecordedAnswer | BadRow) -> Scored | BadRow:
        if isinstance(row, BadRow):
            return row
        if isinstance(row, Unscorable):
            verdict = unscored(row.case, row.status, row.reason)
        else:
            policy = self.checker.policy
            limit = len(policy.temperatures) if policy.temperatures else policy.max_calls
            verdict = self.checker.score(row.case, row.samples[:limit])
        fields = ({KEY: self.key(row)} if self.keyed else {}) | verdict.to_dict() | {"id": row.id}
        if row.correct is not None:
            fields["correct"] = row.correct
        return Scored.of(row, json.dumps(fields, default=str), str(verdict.status))

    @cached_property
    def _settings_digest(self) -> str:
        return _digest((Setup.of(self.checker), self.checker.rule))[:8]


def _places(row: RecordedAnswer | BadRow) -> int:
    if isinstance(row, BadRow):
        return 1
    case = row.case
    said = (one.text for one in (case.answer, *row.samples))
    size = sum(map(len, [case.question, *case.evidence, *case.prompt_text, *said]))
    return min(1 + size // _CHARACTERS_A_PLACE, _ROWS_AHEAD)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
