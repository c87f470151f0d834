"""Decides whether an answer matches a question's references.

Rules on words and figures settle most answers. The NLI model reads the rest. A paragraph
says more than its reference, and a long reference more than was asked, so it reads their gist.
"""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT, Pair
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.text.assertions import asserts_nothing
from semantic_entropy_guard.text.normalise import in_context, plain
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.quantities import Quantity
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import WORD, content_words, share_found, word_count

_ENTAILED = 0.7
_REFERENCES_READ = 2  # of a long list of aliases, the model reads the closest
_CONTRADICTED = 0.2
_GIST_FROM_WORDS = 15  # of an answer or a reference; shorter ones are compared whole
_NUMERAL = re.compile(r"(?<![\w.-])-?\d+(?:,\d{3})*(?:\.\d+)?")
_LATIN_ACCENT = re.compile("(?<=[a-zA-Z])[\u0300-\u036f]+")
# Function words that can be all that tells two answers apart: May 5, vitamin A, Charles I.
_SMALL_NAME = re.compile(r"\b(?:May|US|IT)\b|(?<=\w )[A-Z]\b(?!'|\. ?\w)|^[A-Z](?=[):]|\.?$)")
# Where order matters, and no word may stand in for another: B12, 2021-03-04, a score of 3-1.
_CODE = re.compile(r"\b(?:[a-z]{1,20}-?\d\w*|\d{1,20}(?:[-/]\d+)+)", re.IGNORECASE)
_YES_OR_NO = re.compile(r"\W*(?:(yes|true)|no|false)(?: ?[.,;:!(—]| -|\W*$)", re.IGNORECASE)
_FULL_NAME = re.compile(r"([A-Z][a-z]+)(?: [A-Z][a-z]*\.?){0,2} (?!Jr|Sr)([A-Z][a-z'][\w'-]+)")
_ASKS_WHO = re.compile(r"\bwhom?\b", re.IGNORECASE)
# A negation, and the rest of its clause.
_DENIED = re.compile(
    r"(?:\b(?:not(?! only)|never|neither|nor|rather than|instead of)|n't)\b(?:(?!\bbut\b)[^.,;:])*",
    re.IGNORECASE,
)


class _Text(ParsedText):
    @classmethod
    def of(cls, text: str) -> _Text:
        return cls(plain(_LATIN_ACCENT.sub("", unicodedata.normalize("NFD", text))))

    @cached_property
    def tokens(self) -> frozenset[str]:
        return frozenset(WORD.findall(self.text.casefold())) - {"a"}

    @cached_property
    def small_names(self) -> frozenset[str]:
        return frozenset(name.casefold() for name in _SMALL_NAME.findall(self.text))

    @cached_property
    def codes(self) -> frozenset[str]:
        letters = frozenset(name for name in self.small_names if len(name) == 1)
        return letters.union(_CODE.findall(self.text.casefold()))

    @cached_property
    def terms(self) -> frozenset[str]:
        """The words that it can't do without. Figures are compared apart, with their units."""
        words = content_words(self.figures.wording) | self.small_names
        return words if words or self.figures.quantities else self.tokens

    @cached_property
    def affirmed(self) -> _Text:
        return _Text(_DENIED.sub(" ", self.text))

    @cached_property
    def numerals(self) -> frozenset[Quantity]:
        """As they are written: 5,409 for "$5,409 million"."""
        return frozenset(Quantity(Decimal(n.replace(",", ""))) for n in _NUMERAL.findall(self.text))

    @cached_property
    def says_yes(self) -> bool | None:
        found = _YES_OR_NO.match(self.text)
        return bool(found[1]) if found else None

    def holds(self, other: _Text) -> bool:
        return (
            bool(other.terms or other.figures.quantities)
            and other.terms <= self.words | self.tokens | self.small_names
            and set(_CODE.findall(other.text.casefold())) <= self.codes
            and not other.figures.unsourced(self.figures)
            and not other.figures.conflict_with(self.figures)
        )


class _Test(NamedTuple):
    """The answer is right if the pair is an entailment or, where `is_close`, no contradiction."""

    pair: Pair
    is_close: bool = False  # the answer has most of the reference's words


def matches(
    question: str, answers: Sequence[str], references: Sequence[str], comparer: Comparer
) -> list[bool]:
    """For each answer, whether it gives any one of the references."""
    asked, wanted = _Text.of(question), [_Text.of(text) for text in references if text.strip()]
    rulings = {text: _ruling(asked, text, wanted) for text in dict.fromkeys(answers)}
    tests = [test for ruling in rulings.values() if isinstance(ruling, list) for test in ruling]
    passed = {
        test: row[ENTAILMENT] > _ENTAILED or (test.is_close and row[CONTRADICTION] < _CONTRADICTED)
        for test, row in zip(tests, comparer.judge([test.pair for test in tests]), strict=True)
    }
    return [
        any(passed[test] for test in ruling) if isinstance(ruling, list) else ruling
        for ruling in map(rulings.__getitem__, answers)
    ]


def _ruling(question: _Text, text: str, references: list[_Text]) -> bool | list[_Test]:
    """The decision, or else the tests of which one must pass."""
    answer = _Text.of(text)
    if any(answer.key == reference.key for reference in references):
        return True
    if asserts_nothing(answer.text, question.text):
        return False
    left_open = []
    for reference in references:
        is_long = max(word_count(answer.text), word_count(reference.text)) >= _GIST_FROM_WORDS
        ruling = (_by_gist if is_long else _by_rule)(question, answer, reference)
        if ruling:
            return True
        if ruling is None:
            left_open.append((reference, is_long))
    left_open.sort(key=lambda one: -share_found(one[0].words - question.words, answer.words))
    return [
        _gist_test(question, text, reference)
        if is_long
        else _Test((in_context(question.text, text), in_context(question.text, reference.text)))
        for reference, is_long in left_open[:_REFERENCES_READ]
    ]


def _by_gist(question: _Text, answer: _Text, reference: _Text) -> bool | None:
    """A paragraph has many figures, and a long reference some that nobody asked for.

    So figures rule an answer out only where it has none of those in the reference's main point.
    """
    point = _main_point(reference)
    if point.says_yes is not None and answer.says_yes is not None:
        return point.says_yes == answer.says_yes
    if (ruling := _by_rule(question, answer, reference)) is not False:
        return ruling
    wanted = point.numerals - question.numerals
    # A question may ask for millions, and its reference then leaves out the scale.
    has_one = any(given.is_about(one) for one in wanted for given in answer.affirmed.numerals)
    if has_one and _NUMERAL.fullmatch(reference.text):
        return True
    is_other = not has_one and point.figures.conflict_with(answer.figures)
    return False if is_other or _has_other_code(answer, point) else None


def _main_point(reference: _Text) -> _Text:
    return _Text((sentences(reference.text) or [reference.text])[0])


def _gist_test(question: _Text, text: str, reference: _Text) -> _Test:
    """A paragraph answers at its start, at its end, or where it is nearest the reference."""
    point, said = _main_point(reference), sentences(text) or [text]
    nearest = max(said, key=lambda one: len(content_words(one) & (point.words - question.words)))
    gist = " ".join(dict.fromkeys([said[0], nearest, said[-1]]))
    wanted = reference.words - question.words
    return _Test(
        (in_context(question.text, gist), in_context(question.text, point.text)),
        is_close=bool(wanted) and share_found(wanted, content_words(text)) > 0.5,
    )


def _by_rule(question: _Text, answer: _Text, reference: _Text) -> bool | None:
    if reference.says_yes is not None:
        return None if answer.says_yes is None else answer.says_yes == reference.says_yes
    if not WORD.search(reference.text):
        return reference.text in answer.text
    if reference.figures.conflict_with(answer.figures) or _has_other_code(answer, reference):
        return False
    stated = answer if reference.affirmed != reference else answer.affirmed
    # An answer that repeats the question holds all of its choices.
    if stated.holds(reference) and not question.holds(reference):
        return True
    return _is_shortened(question, stated, reference) or None


def _has_other_code(answer: _Text, reference: _Text) -> bool:
    """Whether it lacks a code of the reference, and has another of the same shape."""
    given, lacking = (
        {re.sub(r"\d", "0", re.sub("[a-z]", "a", code)) for code in codes}
        for codes in (answer.codes - reference.codes, reference.codes - answer.codes)
    )
    return bool(given & lacking)


def _is_shortened(question: _Text, answer: _Text, reference: _Text) -> bool:
    """Whether it is a person's name without its middle or first part, or most of the reference."""
    if _ASKS_WHO.search(question.text) and (name := _FULL_NAME.fullmatch(reference.text)):
        first, last = (part.casefold() for part in name.groups())
        if last not in question.tokens and (answer.key == last or f"{first} {last}" in answer.key):
            return True
    said, wanted = ((one.words | one.small_names) - question.words for one in (answer, reference))
    is_exact = not reference.figures.unsourced(answer.figures) and reference.affirmed == reference
    return is_exact and said <= wanted and 2 * len(said) > len(wanted)
