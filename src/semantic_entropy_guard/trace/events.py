"""The record of one request: its model runs, searches and passages, in the order they came."""

from collections.abc import Iterable, Sequence
from itertools import count

from semantic_entropy_guard.capture.passages import Ranking
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.decision.actions import Repair
from semantic_entropy_guard.verdict import Verdict

_clock = count()  # orders events across threads and nested traces


class ModelRun:
    """One call to a model, or one synthesis of several. Each integration has a subclass."""

    started = 0
    query = ""  # what it was asked, where the framework says so
    passages: Sequence[str] = ()  # the same for its evidence
    # Set by the guard that decides on it, for the guards around that one.
    verdict: Verdict | None = None
    checked_by: Checker | None = None
    shown: str | None = None  # what was put in its place
    repair: Repair | None = None  # asks it again
    left_as_query = False  # it was handed to a later step unchecked

    @property
    def model(self) -> object:
        raise NotImplementedError

    @property
    def text(self) -> str:
        """Its answer as the application saw it."""
        raise NotImplementedError

    @property
    def supplied(self) -> Sequence[str]:
        """The texts of its prompt, but for the model's own earlier turns."""
        raise NotImplementedError

    @property
    def prompt_text(self) -> str:
        return "\n".join(self.supplied)

    @property
    def is_finished(self) -> bool:
        return True

    @property
    def data(self) -> object:
        """What a JSON parser would read from it, or `None`."""
        return None

    @property
    def reasoning(self) -> str:
        """What it wrote outside its text, which may give its answer away."""
        return ""


class Trace[Run: ModelRun]:
    """One request, or the part of one that a guard further in answers for."""

    def __init__(self, outer: Sequence[Trace[Run]] = ()) -> None:
        self.around = [*outer]  # the traces that enclose this one, outermost first
        self.runs: list[Run] = []
        self.queries: dict[str, int] = {}  # what retrievers were asked, and when last
        self.passages: dict[str, int] = {}  # documents and tool results, and when first seen
        self.results: set[str] = set()  # those of them that didn't just pass between two steps
        self.ranking = Ranking()
        self.failures: list[int] = []  # when a step raised an error

    def add_run(self, run: Run) -> None:
        run.started = next(_clock)
        for trace in (*self.around, self):
            trace.runs.append(run)

    def add_failure(self) -> None:
        self.failures.append(next(_clock))

    def add_query(self, query: str) -> None:
        self.queries[query.strip()] = next(_clock)

    def add_passages(self, texts: Iterable[str], *, are_results: bool = True) -> None:
        now = next(_clock)
        for text in texts:
            self.passages.setdefault(text, now)
            if are_results:
                self.results.add(text)

    @property
    def all_runs(self) -> list[Run]:
        """Those of the whole request. Like the next two, a copy: other threads may add to it."""
        return list((self.around or [self])[0].runs)

    @property
    def all_queries(self) -> dict[str, int]:
        return {q: n for trace in (self, *self.around) for q, n in list(trace.queries.items())}

    @property
    def all_passages(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for trace in (*self.around, self):
            for text, seen in list(trace.passages.items()):
                found[text] = min(seen, found.get(text, seen))
        return found

    def retrieved(
        self, prompt: Sequence[str], own_evidence: Sequence[str] | None = None
    ) -> tuple[Passage, ...] | None:
        """What was retrieved, as the prompt shows it: `()` if nothing, `None` without a search."""
        traces = [*self.around, self]
        # An outer trace saw what a reranker dropped, but with several queries it may have heard
        # other questions too.
        for trace in [t for t in traces if len(t.queries) == 1] + traces[::-1]:
            if found := trace.ranking.seen_in(prompt):
                return found
        if own_evidence is not None:
            return Ranking(own_evidence).seen_in(prompt)
        return () if any(trace.queries for trace in traces) else None
