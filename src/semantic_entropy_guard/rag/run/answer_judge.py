"""Decides whether an answer matches a question's references.

Rules on words and figures settle most answers. The NLI model reads the rest.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

from semantic_entropy_guard.nli.protocol import ENTAILMENT, Pair
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.text.assertions import asserts_nothing
from semantic_entropy_guard.text.normalise import in_context, plain
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import WORD, content_words, share_found

_ENTAILED = 0.7
_REFERENCES_READ = 2  # of a long list of aliases, the model reads the closest
_ANSWER_CHARACTERS = 600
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


def matches(
    question: str, answers: Sequence[str], references: Sequence[str], comparer: Comparer
) -> list[bool]:
    """For each answer, whether it gives any one of the references."""
    asked, wanted = _Text.of(question), [_Text.of(text) for text in references if text.strip()]
    rulings = {text: _ruling(asked, _Text.of(text), wanted) for text in dict.fromkeys(answers)}
    pairs = [pair for ruling in rulings.values() if isinstance(ruling, list) for pair in ruling]
    entailed = dict(zip(pairs, comparer.judge(pairs)[:, ENTAILMENT] > _ENTAILED, strict=True))
    return [
        any(entailed[pair] for pair in ruling) if isinstance(ruling, list) else ruling
        for ruling in map(rulings.__getitem__, answers)
    ]


def _ruling(question: _Text, answer: _Text, references: list[_Text]) -> bool | list[Pair]:
    """The decision, or else the pairs of which one must be an entailment."""
    if any(answer.key == reference.key for reference in references):
        return True
    if asserts_nothing(answer.text, question.text):
        return False
    rulings = [(_by_rule(question, answer, reference), reference) for reference in references]
    if any(ruling for ruling, _ in rulings):
        return True
    left_open = [reference for ruling, reference in rulings if ruling is None]
    left_open.sort(key=lambda one: -share_found(one.words - question.words, answer.words))
    said = in_context(question.text, answer.text[:_ANSWER_CHARACTERS])
    return [(said, in_context(question.text, one.text)) for one in left_open[:_REFERENCES_READ]]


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
