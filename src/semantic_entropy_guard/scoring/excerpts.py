"""Picks from long texts the sentences that bear on a claim, to fit the judge's window."""

import math
from collections import Counter
from collections.abc import Sequence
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
        self._lengths = [word_count(sentence.text) + 1 for sentence in self.sentences]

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
        weights = {word: self._rarity.get(word, 0.0) for word in claim.words}
        total = sum(weights.values()) or 1.0
        matched = [sum(weights[w] for w in claim.words & s.words) / total for s in self.sentences]
        shortlist = sorted(range(len(matched)), key=lambda i: -matched[i])[:_SHORTLIST]
        merit = {index: matched[index] for index in shortlist}
        texts = [self.sentences[index].text for index in shortlist]
        if self._comparer and (cosines := self._comparer.cosines([claim.text], texts)) is not None:
            merit = dict(zip(shortlist, np.add(cosines[0], list(merit.values())), strict=True))

        order: list[int] = []
        uncovered = set(claim.words)
        while merit:
            news = {i: sum(weights[w] for w in uncovered & self.sentences[i].words) for i in merit}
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
    def _rarity(self) -> dict[str, float]:
        counts = Counter(word for sentence in self.sentences for word in sentence.words)
        return {word: math.log(1 + len(self.sentences) / count) for word, count in counts.items()}
