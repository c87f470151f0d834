"""Picks from long texts the sentences that bear on a claim, to fit the judge's window."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import word_count

_SHORTLIST = 12  # sentences embedded for each claim, however many there are


class Source:
    """Passages, as sentences. With a `comparer`, embeddings help to choose among them."""

    def __init__(self, passages: Sequence[str], comparer: Comparer | None = None) -> None:
        self._comparer = comparer
        split = [sentences(passage) for passage in dict.fromkeys(passages)]
        self.sentences = [ParsedText(plain(text)) for passage in split for text in passage]
        self._passage_of = [number for number, passage in enumerate(split) for _ in passage]
        self._rankings: dict[ParsedText, list[int]] = {}

    def without(self, unwanted: Callable[[str], object]) -> Source:
        """The other sentences, each a passage of its own. What was read from them is kept."""
        rest = Source([], self._comparer)
        rest.sentences = list(dict.fromkeys(s for s in self.sentences if not unwanted(s.text)))
        rest._passage_of = list(range(len(rest.sentences)))
        return rest

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self._holders)

    @cached_property
    def whole(self) -> ParsedText:
        return ParsedText(" ".join(sentence.text for sentence in self.sentences))

    def excerpt(self, claim: ParsedText, max_words: int) -> str:
        """The best sentences that fit, in their own order."""
        if sum(self._lengths) <= max_words:
            return self.whole.text
        chosen: list[int] = []
        for index in self.ranked(claim):
            if not chosen or sum(self._lengths[i] for i in [*chosen, index]) <= max_words:
                chosen.append(index)
        return " ".join(self.sentences[index].text for index in sorted(chosen))

    def ranked(self, claim: ParsedText) -> list[int]:
        """The likeliest sentences, each chosen for what it adds to those before it."""
        if claim not in self._rankings:
            self._rankings[claim] = self._rank(claim)
        return self._rankings[claim]

    def _rank(self, claim: ParsedText) -> list[int]:
        matched = np.zeros(len(self.sentences))
        weights = {}
        for word in sorted(claim.words & self.words):  # sorted, so that sums round alike each run
            weights[word] = math.log(1 + len(self.sentences) / len(self._holders[word]))
            matched[self._holders[word]] += weights[word]
        total = sum(weights.values()) or 1.0
        shortlist = np.argsort(-matched, kind="stable")[:_SHORTLIST].tolist()
        merit = {index: matched[index] / total for index in shortlist}
        texts = [self.sentences[index].text for index in shortlist]
        if self._comparer and (cosines := self._comparer.cosines([claim.text], texts)) is not None:
            merit = dict(zip(shortlist, np.add(cosines[0], list(merit.values())), strict=True))

        order: list[int] = []
        uncovered = set(weights)
        while merit:
            news = {
                i: math.fsum(weights[w] for w in uncovered & self.sentences[i].words) for i in merit
            }
            best = max(merit, key=lambda i: merit[i] + 2 * news[i] / total)
            order.append(best)
            uncovered -= self.sentences[best].words
            del merit[best]
        # The sentence before the best one says whom "he" or "it" stands for.
        best = order[0]
        if best and self._passage_of[best - 1] == self._passage_of[best]:
            order.insert(2, best - 1)
        return list(dict.fromkeys(order))

    @cached_property
    def _lengths(self) -> list[int]:
        return [word_count(sentence.text) + 1 for sentence in self.sentences]

    @cached_property
    def _holders(self) -> dict[str, list[int]]:
        """The sentences that have each word."""
        holders = defaultdict(list)
        for index, sentence in enumerate(self.sentences):
            for word in sentence.words:
                holders[word].append(index)
        return holders
