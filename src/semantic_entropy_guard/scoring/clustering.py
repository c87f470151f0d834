"""Groups answers by meaning: entailment in both directions, given the question."""

from collections.abc import Sequence

import numpy as np

from semantic_entropy_guard.nli.protocol import ENTAILMENT, Pair
from semantic_entropy_guard.scoring import prefilter
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.text.assertions import asserts_nothing
from semantic_entropy_guard.text.normalise import in_context
from semantic_entropy_guard.text.parsed import ParsedText


class Meanings:
    """The clusters of some answers. The first answer leads the first cluster."""

    def __init__(self, question: str, texts: Sequence[str], comparer: Comparer) -> None:
        self._comparer = comparer
        # Equal texts need no model, and all refusals say the same thing.
        parsed = {text: ParsedText(text) for text in texts}
        keys = {t: None if asserts_nothing(t, question) else r.key for t, r in parsed.items()}
        first_with: dict[str | None, str] = {}
        for text, key in keys.items():
            first_with.setdefault(key, text)
        position = {key: index for index, key in enumerate(first_with)}
        self.distinct = [parsed[text] for text in first_with.values()]
        self.index_of = [position[keys[text]] for text in texts]
        self.refusal = position.get(None)
        self._read_as = [in_context(question, reading.text) for reading in self.distinct]
        self.closeness = prefilter.closeness(self.distinct, comparer)

        leader_of = self._find_leaders()
        groups: dict[int, list[int]] = {}
        for member, index in enumerate(self.index_of):
            groups.setdefault(leader_of[index], []).append(member)
        self.groups = list(groups.values())

    def pair(self, premise: int, hypothesis: int) -> Pair:
        return self._read_as[premise], self._read_as[hypothesis]

    def vetoed(self, one: int, other: int) -> bool:
        """Whether two distinct answers differ, whatever the judge may say."""
        figures = self.distinct[one].figures, self.distinct[other].figures
        return self.refusal in (one, other) or figures[0].conflict_with(figures[1])

    def _find_leaders(self) -> dict[int, int]:
        """Each answer tries earlier clusters until one fits. Trials go in batches."""
        leader_of = {0: 0}
        queues = {
            index: prefilter.Candidates(index, self.closeness)
            for index in range(1, len(self.distinct))
        }
        while queues:
            trials = []
            for index, queue in list(queues.items()):
                while (leader := queue.peek()) is not None and leader in leader_of:
                    if leader_of[leader] != leader or self.vetoed(index, leader):
                        queue.skip()
                    elif queue.take():
                        trials.append((index, leader))
                        break
                    else:
                        self._comparer.pruned.add(self.pair(index, leader))
                if leader is None:
                    leader_of[index] = index
                    del queues[index]
            one_way = self._entailing([self._first_way(*trial) for trial in trials])
            for leader, index in map(sorted, self._entailing([way[::-1] for way in one_way])):
                leader_of[index] = leader
                del queues[index]
        return leader_of

    def _first_way(self, index: int, leader: int) -> tuple[int, int]:
        """A shorter text seldom entails a longer one, and then the other way isn't needed.

        Whether a sample entails the delivered answer is needed in any case, for `support`.
        """
        is_longer = len(self._read_as[index]) > len(self._read_as[leader])
        return (leader, index) if leader and is_longer else (index, leader)

    def _entailing(self, trials: list[tuple[int, int]]) -> list[tuple[int, int]]:
        labels = np.argmax(self._comparer.judge([self.pair(*trial) for trial in trials]), axis=1)
        return [trial for trial, label in zip(trials, labels, strict=True) if label == ENTAILMENT]
