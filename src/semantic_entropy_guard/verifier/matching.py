"""What exact matching says of each word. The head weighs it beside the model's states."""

import re
from collections import Counter, deque
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, compress, pairwise

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.text.quantities import Figures
from semantic_entropy_guard.verifier.index import TERM, EvidenceIndex, stem, terms

FEATURES = 28
_NEARBY = 4  # words on each side
_LONG_WORD = 4  # letters; shorter words are mostly grammar, in any language with spaces
_OPERANDS = 4  # with more, some result would equal an invented figure by chance
_VALUES = ("unknown", "no", "yes")  # as `statements` writes JSON's null, false and true
_FIELD = re.compile(rf"(?<![^;-])([^:;-]{{1,60}}): ((?ai:{'|'.join(_VALUES)}))(?=[;.])")
_NUMBER = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,15})?")
_MAX_PLACES = 20  # where a word is looked up, however often the evidence has it


class Matcher:
    def __init__(self, question: str, index: EvidenceIndex) -> None:
        self._question, self._index, self._asked = question, index, set(terms(question))
        self._results: set[str] = set()
        self._operands = deque(_numbers(terms(question)), maxlen=_OPERANDS)

    def by_character(self, claim: str) -> NDArray[np.float32]:
        """Each character has its word's features and its claim's. One more row is for the stop.

        Claims come in the answer's order, since a figure may be worked out from earlier ones.
        """
        words = list(TERM.finditer(claim))
        stems = [stem(word[0]) for word in words]
        holders = self._index.holders
        overlaps = self._index.overlaps(stems)
        is_absent = np.array([one not in holders and one not in self._asked for one in stems], bool)
        is_result = np.array(list(map(self._is_result, stems)), bool) & is_absent
        is_new = is_absent & ~is_result
        is_long = np.array(
            [len(word[0]) >= _LONG_WORD or word[0].isdigit() for word in words], bool
        )
        figures = Figures(claim)
        new_figures = bool(figures.quantities and figures.unsourced(self._figures))
        if is_result.any():
            new_figures = any(one[0].isdigit() for one in compress(stems, is_new))
        # An address is matched whole: its words may each be in the evidence.
        addresses = figures.addresses and figures.addresses - self._figures.addresses
        in_address = np.zeros(len(claim), bool)
        for address in addresses:
            start = claim.lower().find(address)
            in_address[start : start + len(address)] = True
        is_invented = in_address[[word.start() for word in words]]
        is_new, new_figures = is_new | is_invented, new_figures or bool(addresses)
        unknown, no, yes = ([one in self._labels[value] for one in stems] for value in _VALUES)
        pairs = [f"{one} {other}" in holders for one, other in pairwise(stems)]
        rows = np.zeros((len(claim) + 1, FEATURES), np.float32)
        rows[:, :11] = (
            np.mean(pairs) if pairs else 0,
            len(pairs) >= _NEARBY and all(pairs),
            len(pairs) >= _NEARBY
            and any(self._index.terms[n] == stems for n in holders.get(stems[0], ())),
            is_result.any(),
            any(unknown),
            any(no),
            is_new[is_long].mean() if is_long.any() else 0,
            np.log1p((is_new & is_long).sum()) / 2,
            overlaps.max(initial=0) / (sum(map(self._index.rarity, set(stems))) or 1),
            new_figures,
            new_figures and figures.misquotes(self._figures),
        )
        for place, (word, one) in enumerate(zip(words, stems, strict=True)):
            new, is_number = is_new[place], one[0].isdigit() or is_invented[place]
            elsewhere = self._elsewhere(one, overlaps)
            apart = self._apart(one, stems[max(place - _NEARBY, 0) : place + _NEARBY + 1])
            rows[word.start() : word.end(), 11:] = (
                1,
                is_result[place],
                unknown[place],
                no[place],
                yes[place],
                new,
                new and is_long[place],
                new and place > 0 and word[0][0].isupper(),
                new and is_number,
                new and is_number and new_figures,
                one in self._asked,
                place > 0 and pairs[place - 1],
                " ".join(stems[place : place + 2]) in holders,
                elsewhere,
                elsewhere * is_number,
                apart,
                apart * is_number,
            )
        return rows

    @cached_property
    def _figures(self) -> Figures:
        return Figures(" ".join([self._question, *self._index.statements]))

    @cached_property
    def _labels(self) -> dict[str, set[str]]:
        """The words that name fields with each of these values, and with no other of them."""
        found: dict[str, set[str]] = {value: set() for value in _VALUES}
        for label, value in _FIELD.findall("; ".join(self._index.statements)):
            found[value.lower()].update(terms(label))
        counts = Counter(chain(*found.values()))
        return {value: {one for one in some if counts[one] == 1} for value, some in found.items()}

    def _is_result(self, term: str) -> bool:
        """Whether it is a figure that one step of arithmetic gives from those just before it."""
        if not (numbers := _numbers([term])):
            return False
        a, (number,) = np.array(self._operands), numbers
        b, step = a[:, None], 10.0 ** -len(term.partition(".")[2])
        with np.errstate(all="ignore"):
            results = [a + b, a - b, a * b, a / b, a * b / 100, 100 * a / b, 100 * abs(a / b - 1)]
        others = ~np.eye(len(a), dtype=bool)
        known = term in self._results or any(
            (abs(some[others] - number) <= min(step / 2, number / 200)).any() for some in results
        )
        if known:
            self._results.add(term)
        self._operands.append(number)
        return known

    def _elsewhere(self, term: str, overlaps: NDArray[np.float64]) -> float:
        """How much better some statement without the word matches the rest of the claim."""
        if not (places := self._index.holders.get(term)):
            return 0.0
        rest = overlaps.copy()
        rest[places] -= self._index.rarity(term)
        return float(1 - (rest[places].max() + 1) / (rest.max() + 1))

    def _apart(self, term: str, around: Sequence[str]) -> float:
        """How few of the word's neighbours are its neighbours in the evidence too."""
        index = self._index
        worth = {one: index.rarity(one) for one in around if one != term and one in index.holders}
        if not worth or term not in index.holders:
            return 0.0
        found = max(
            sum(worth.get(one, 0) for one in sorted(set(some[max(at - _NEARBY, 0) : at + _NEARBY])))
            for some in (index.terms[number] for number in index.holders[term][:_MAX_PLACES])
            for at, other in enumerate(some)
            if other == term
        )
        return 1 - found / sum(worth.values())


def _numbers(stems: Sequence[str]) -> list[float]:
    return [float(one) for one in stems if _NUMBER.fullmatch(one)]
