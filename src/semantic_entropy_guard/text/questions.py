"""What an English question asks for, and whether an answer is that kind of thing."""

import re

from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.quantities import Quantity
from semantic_entropy_guard.text.units import MONEY
from semantic_entropy_guard.text.words import content_words, word_count

_MAX_QUESTION_LENGTH = 400  # a longer one is a task with its material
_ASKING = r"(?:what|which|whom?|whose|when|where|why|how)"
_ONE_FACT = re.compile(
    r"\b(?:what|which|whom?|whose|when|where|how (?:many|much|long|old|far|tall|high))\b", re.I
)
_OPEN = re.compile(
    rf"\b(?:and|or) {_ASKING}\b|\?.*\?|^(?:why|how (?:do|does|did|is|are|was|were|has|have|can))\b"
    r"|\b(?:describe|explain|compare|summari[sz]e|tell me about|differences?|known about|examples?"
    r"|suggest|recommend|should)\b"
    r"|^what (?:did|does|do|happen\w*|are|were|role)\b"
    r"|^wh(?:at|ich) (?:\w+ )?\w+[^\Wsiu]s (?:of|to|and|did|do|does|are|were|have)\b",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(r"\W*(?:(yes)|no)(?:\W*$|[.,!;:]| -| ?—)", re.IGNORECASE)
_TIME = ("time", "months", "clock")
# How a question opens, and the dimensions that its answer may have.
_MEASURES = [
    (re.compile(rf"(?:\w+ )?(?:{pattern})\b", re.IGNORECASE), dimensions)
    for pattern, dimensions in (
        (r"how much (?:do|does|did|will|would) .*\bcost", (*MONEY, "percent")),
        (r"what(?:'s| is| was) the (?:\w+ )?(?:price|fee|fare)", (*MONEY, "percent")),
        ("how long", (*_TIME, "length", "bytes", "bits")),
        ("how old", _TIME),
        ("how (?:tall|deep|wide)", ("length",)),
        ("(?:what|which) year", _TIME),
    )
]
_NUMBER_WANTED = re.compile(
    r"(?:\w+ )?(?:how (?:many|tall|old)|(?:what|which) (?:year|percentage)|(?:what|which) date)\b",
    re.IGNORECASE,
)
_AMOUNT_WORD = re.compile(
    r"\d|\b(?:no|not|none|never|nothing|nobody|few\w*|several|many|much|more|most|less|some|any"
    r"|all|every|each|both|half|third|quarter|single|once|twice|couple|pair|dozen|handful|lot|plenty"
    r"|hundred|thousand|million|billion|majority|multiple|numerous|countless|unlimited|infinite\w*"
    r"|varies|depends|unknown|an?|this|last|next|same|day|year|centur\w+|today|tomorrow|yesterday"
    r"|(?-i:[IVXLCM]+))s?\b",
    re.IGNORECASE,
)
_WHO = re.compile(r"who(?:m|se)?\b", re.IGNORECASE)
_FILLER = content_words("answer roughly approximately around exactly only just take cost")
_MAX_PHRASE_WORDS = 4


def asks_for_one_fact(question: str) -> bool:
    """Unlike a request to explain or describe, which right answers meet with different facts."""
    return (
        len(question) <= _MAX_QUESTION_LENGTH
        and bool(_ONE_FACT.search(question))
        and not _OPEN.search(plain(question))
    )


def says_yes(answer: str) -> bool | None:
    """`None` unless the answer opens with a yes or a no."""
    opening = _YES_OR_NO.match(plain(answer[:40]))
    return bool(opening[1]) if opening else None


def is_wrong_kind(question: ParsedText, answer: ParsedText, source: str = "") -> bool:
    """Such as a time for a price. A bare number has the unit that `source` gives it."""
    if not asks_for_one_fact(question.text):
        return False
    asked, given = plain(question.text), answer.figures.missing_from(question.figures)
    if not answer.figures.quantities:
        return (
            bool(_NUMBER_WANTED.match(asked))
            and word_count(answer.text) <= _MAX_PHRASE_WORDS
            and answer.text.isascii()
            and not _AMOUNT_WORD.search(answer.text)
        )
    # Other words may make sense of the figure: "free for 30 days".
    if not given or content_words(answer.figures.wording) - question.words - _FILLER:
        return False
    if _WHO.match(asked):
        return all(one.unit or 1000 <= one.number < 2100 for one in given)
    allowed = next((dimensions for opening, dimensions in _MEASURES if opening.match(asked)), ())
    parsed = ParsedText(source)
    return bool(allowed) and all(_is_outside(allowed, one, parsed) for one in given)


def _is_outside(dimensions: tuple[str, ...], figure: Quantity, source: ParsedText) -> bool:
    uses = [figure]
    if not figure.unit:
        uses = [one for one in source.figures.quantities if one.number == figure.number]
    # A lone m or b may stand for million or billion.
    plain_ones = (*_TIME, *MONEY, "percent", "mass", "temperature")
    return bool(uses) and all(
        one.unit and one.unit[0] in plain_ones and one.unit[0] not in dimensions for one in uses
    )
