"""Embeddings rule pairs out and order the rest. They never declare two answers equal."""

from collections import deque
from collections.abc import Sequence

from semantic_entropy_guard.scoring.comparer import Comparer, Floats
from semantic_entropy_guard.text.parsed import ParsedText

MIN_COSINE = 0.3
MAX_TRIES = 2  # besides the delivered answer; an answer seldom belongs to a farther cluster


def closeness(answers: Sequence[ParsedText], comparer: Comparer) -> Floats | None:
    """The cosine of every two answers, or `None` without an embedder or a second answer."""
    texts = [answer.text for answer in answers]
    return comparer.cosines(texts, texts) if len(texts) > 1 else None


class Candidates:
    """The answers whose cluster one answer might join: the delivered one, then the nearest."""

    def __init__(self, index: int, closeness: Floats | None) -> None:
        self._cosines = cosines = None if closeness is None else closeness[index]
        others = range(1, index)
        self._queue = deque(
            [0, *(others if cosines is None else sorted(others, key=lambda i: -cosines[i]))]
        )
        self._tries = 0

    def peek(self) -> int | None:
        return self._queue[0] if self._queue else None

    def skip(self) -> None:
        self._queue.popleft()

    def take(self) -> bool:
        """Move on, and say whether that candidate is worth the judge's time."""
        candidate = self._queue.popleft()
        if self._cosines is None:
            return True
        self._tries += candidate != 0
        return bool(self._tries <= MAX_TRIES and self._cosines[candidate] >= MIN_COSINE)
