"""Reads a log once, and keeps what its page shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows
from semantic_entropy_guard.report.answers import Answers
from semantic_entropy_guard.report.entries import Ablation, Entry
from semantic_entropy_guard.report.listing import Listing
from semantic_entropy_guard.verdict import Retrieval

_NAMED_BAD_ROWS = 10


@dataclass
class Mean:
    total: float = 0
    count: int = 0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.total, self.count = self.total + value, self.count + 1

    @property
    def value(self) -> float:
        return self.total / self.count


class Traffic:
    def __init__(self, listing: Listing, labels: Mapping[str, bool] | None) -> None:
        self.listing, self.answers = listing, Answers()
        self.means: defaultdict[str, Mean] = defaultdict(Mean)
        self.left_out: Counter[str] = Counter()
        self.bad_rows: list[BadRow] = []
        self.period: tuple[datetime, datetime] | None = None
        self.without_text = self.labels_used = 0
        self._labels = labels
        self._seen: set[int] = set()
        self._first_gold: Counter[int] = Counter()  # requests, by the rank of their first gold
        self._deepest = 0

    def read(self, rows: Iterable[Row | BadRow]) -> None:
        for bad in filter(None, parse_rows(rows, self._add)):
            self.left_out["unreadable"] += 1
            if len(self.bad_rows) < _NAMED_BAD_ROWS:
                self.bad_rows.append(bad)

    def gold_within(self) -> list[float]:
        """For k from 1, the share of requests with gold that had a gold passage in the first k."""
        found = accumulate(self._first_gold[rank] for rank in range(1, self._deepest + 1))
        return [count / self.means["recall"].count for count in found]

    def _add(self, row: Row) -> None:
        if log_rows.kind(row) == "verdict":
            self._add_verdict(Entry.of(row.fields), row)
        elif log_rows.kind(row) == "ablation":
            ablation = Ablation.of(row.fields)
            if self._is_new(ablation.verdict_id, ablation.sensitivity):
                self.means["sensitivity"].add(ablation.sensitivity)
                self.means["ablation_failed"].add(ablation.sensitivity is None)
        else:
            self.left_out["other"] += 1

    def _is_new(self, *fields: object) -> bool:
        """Logs that overlap were joined: a line that is there twice still counts once."""
        if (key := hash(fields)) in self._seen:
            self.left_out["repeated"] += 1
            return False
        self._seen.add(key)
        return True

    def _add_verdict(self, entry: Entry, row: Row) -> None:
        labels = self._labels
        correct = row.truth("correct") if labels is None else labels.get(row.label_id)
        fields = str(entry.id), entry.time, entry.question, entry.answer
        if entry.id is not None and not self._is_new(*fields):
            return
        self.answers.add(entry, correct)
        self.listing.add(entry, correct)
        self.without_text += not entry.text
        self.labels_used += correct is not None
        if entry.time:
            time = entry.time.astimezone(UTC)
            first, last = self.period or (time, time)
            self.period = min(first, time), max(last, time)
        if entry.risk is not None:
            self.means["llm_calls"].add(entry.usage.llm_calls)
            self.means["seconds"].add(entry.usage.seconds)
        if entry.support is not None:
            self.means["disagreement"].add(entry.support < 0.5)
        if entry.grounding is not None:
            self.means["ungrounded"].add(entry.grounding < 0.5)
        if entry.retrieval:
            self._add_retrieval(entry.retrieval)

    def _add_retrieval(self, retrieval: Retrieval) -> None:
        passages = retrieval.passages
        if passages:
            self.means["truncated"].add(any(passage.kept < 1 for passage in passages))
        if retrieval.recall is not None:
            self.means["recall"].add(retrieval.recall)
            self.means["recall_in_prompt"].add(retrieval.recall_in_prompt)
            self._first_gold[next((k for k, p in enumerate(passages, 1) if p.gold), 0)] += 1
            self._deepest = max(self._deepest, len(passages))
