"""Reads a log once, and keeps what its page shows."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

from semantic_entropy_guard.calibration.evaluation import Evaluation, Judged
from semantic_entropy_guard.decision.rule import DEFAULT_MAX_RISK
from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.labels import Labels
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows
from semantic_entropy_guard.report.answers import Answers
from semantic_entropy_guard.report.entries import Ablation, Entry
from semantic_entropy_guard.report.labelling import rounds
from semantic_entropy_guard.report.listing import Listing
from semantic_entropy_guard.verdict import Retrieval, Status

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
    def __init__(self, listing: Listing, labels: Labels | None) -> None:
        self.listing, self.answers, self.evaluation = listing, Answers(), Evaluation()
        self.means: defaultdict[str, Mean] = defaultdict(Mean)
        self.left_out: Counter[str] = Counter()
        self.bad_rows: list[BadRow] = []
        self.period: tuple[datetime, datetime] | None = None
        self.without_text = self.labels_used = 0
        self._labels = labels
        self._given = dict(labels.by_key if labels else {})  # the page saves these with its own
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

    def labelling(self) -> dict[str, Any]:
        """What the page's script needs to ask for labels, and to save them."""
        cards = self.listing.cards()
        flagged = (card["risk"] for card in cards if card["status"] == Status.FLAGGED)
        threshold = min((risk for risk in flagged if risk is not None), default=DEFAULT_MAX_RISK)
        unlabelled = {
            place: cards[place]["risk"]
            for place in self.listing.fair_sample()
            if cards[place]["key"] and cards[place]["correct"] is None
        }
        given = list(self._given.items())
        # The browser keeps unsaved labels under this name, which no other page may share.
        name = hashlib.sha256(json.dumps([cards, given]).encode()).hexdigest()
        return {"rounds": rounds(unlabelled, threshold), "given": given, "name": name}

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
        key = (labels and labels.key_of(row)) or ("id", row.label_id)
        correct = row.truth("correct") if labels is None else labels.by_key.get(key)
        fields = str(entry.id), entry.time, entry.question, entry.answer
        if entry.id is not None and not self._is_new(*fields):
            return
        self.answers.add(entry, correct)
        self.listing.add(entry, correct, key=key if entry.text else None)
        if correct is not None:
            self._given[key] = correct
            texts = entry.question, entry.answer, entry.reason
            self.evaluation.add(Judged(row.label_id, entry.status, entry.risk, *texts), correct)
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
