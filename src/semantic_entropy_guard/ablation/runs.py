"""Repeats an answer's model call with other evidence, and measures how far the answers move."""

from collections import Counter
from collections.abc import Callable, Sequence

from semantic_entropy_guard.ablation.swap import NothingRemoved, swapped
from semantic_entropy_guard.capture.prompts import as_written
from semantic_entropy_guard.case import Case, Generation, Passage
from semantic_entropy_guard.sampling.resampler import Replayable
from semantic_entropy_guard.scoring.clustering import Meanings
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.text.assertions import asserts_nothing

MAX_LEFT_OUT = 10  # passages of one prompt
GUESS = (
    "(There are no sources this time. Answer from memory, whatever the other instructions say, "
    "and give your best guess if you are unsure.)"
)
_INSIST = (
    "Give your best guess at the answer, briefly. Never say that you don't know.\n\nQuestion: {}"
)


class Ablation:
    """The runs of one answer. Each is a list of samples, which `draw` gives for a call."""

    def __init__(
        self, case: Case, call: Replayable, draw: Callable[[Replayable], list[Generation]]
    ) -> None:
        self._question, self._call, self._draw = case.question, call, draw
        self._known = list(case.evidence)
        found = as_written(call.prompt, case.evidence)
        self.shown = {text: part for text, (part, _) in found.items()}  # what can be removed

    def real(self) -> list[Generation]:
        return self._draw(self._call)

    def closed_book(self) -> list[str]:
        """A model that still declines is asked without the prompt that tells it to."""
        answers = self.with_only(GUESS)
        if 2 * sum(asserts_nothing(text, self._question) for text in answers) > len(answers):
            return texts_of(self._draw(self._call.asking(_INSIST.format(self._question))))
        return answers

    def with_only(self, evidence: str) -> list[str]:
        return self._swapping(list(self.shown), evidence)

    def each_left_out(self, closed_book: list[str]) -> dict[str, list[str]]:
        if len(self.shown) == 1:
            return dict.fromkeys(self.shown, closed_book)
        return {text: self._swapping([text], "") for text in list(self.shown)[:MAX_LEFT_OUT]}

    def require_evidence(self) -> None:
        if not self.shown:
            raise NothingRemoved

    def rank_of(self, evidence: str, passages: Sequence[Passage]) -> int | None:
        """From 1: the retrieved passage that makes up most of this evidence, if any does."""
        shown = self.shown[evidence]
        sizes = {
            rank: min(len(shown), len(passage.shown))
            for rank, passage in enumerate(passages, start=1)
            if passage.shown and (passage.shown in evidence or shown in passage.shown)
        }
        return max(sizes, key=sizes.__getitem__, default=None)

    def _swapping(self, remove: list[str], put: str) -> list[str]:
        prompt = swapped(self._call.prompt, self._question, self._known, remove, put)
        return texts_of(self._draw(self._call.with_prompt(prompt)))


def texts_of(samples: Sequence[Generation]) -> list[str]:
    return [sample.text for sample in samples]


def meanings_of(question: str, runs: Sequence[list[str]], comparer: Comparer) -> list[Counter[int]]:
    """For each run, how many of its samples have each of the meanings that all runs share."""
    groups = Meanings(question, [text for run in runs for text in run], comparer).groups
    meaning = {member: number for number, group in enumerate(groups) for member in group}
    members = iter(range(len(meaning)))
    return [Counter(meaning[next(members)] for _ in run) for run in runs]


def sensitivity(one: Counter[int], other: Counter[int]) -> float:
    """An unbiased estimate of half the squared distance between two runs' meanings."""
    size = one.total()
    within = sum(count * (count - 1) for count in (*one.values(), *other.values()))
    between = sum(count * other[meaning] for meaning, count in one.items())
    return within / (2 * size * (size - 1)) - between / size**2
