"""Removes the differences between two texts that carry no meaning, and no others."""

import re
import unicodedata
from decimal import Decimal

from text_to_num import alpha2digit

# Not NFKC, which would turn 10² into 102.
_LOOK_ALIKES = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "−": "-", "–": "-", "。": "."}
)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|`)(?=[^\s*])([^*`]{1,200})\1")
_GROUPED_DIGITS = re.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?!\d|,\d)")
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12}
_SCALED = re.compile(rf"(?<![\d.])(\d+(?:\.\d+)?) ?({'|'.join(_SCALES)})\b", re.IGNORECASE)
_SPELLED_SCALE = re.compile(r"(?<![\d.])(\d+\.\d+) 1(0{3}|0{6}|0{9})\b")
_ARTICLE_AS_ONE = re.compile(rf"\ba (?=(?:{'|'.join(_SCALES)})\b)", re.IGNORECASE)
_NUMBER_AND_NOUN = re.compile(  # "a thirty-day trial"
    r"\b(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand)-(?=[a-z])",
    re.IGNORECASE,
)
_MINUS = re.compile(r"\b(?:minus|negative) (?=\d)", re.IGNORECASE)
_OPENING = re.compile(r"\A(?:[\"' ]|the )++", re.IGNORECASE)
FLAG = r"(?<!\S)-[A-Za-z]\b"
_MAX_QUESTION_LENGTH = 400  # more would drown a short answer
_CASED = re.compile(rf"((?<=\d) ?(?:[mMpP][a-zA-Z]{{0,3}}|[kKgGtT]?[bB](?:ps)?)\b|{FLAG})")


def plain(text: str) -> str:
    """The text without Markdown emphasis, look-alike characters or extra spaces."""
    text = text.encode(errors="replace").decode()  # a lone surrogate would break the libraries
    text = unicodedata.normalize("NFC", text).translate(_LOOK_ALIKES)
    return " ".join(_EMPHASIS.sub(r"\2", " ".join(text.split())).split())


def in_context(question: str, answer: str) -> str:
    """An answer as the judge reads it. A long question keeps its start and its end."""
    question = plain(question)
    if len(question) > _MAX_QUESTION_LENGTH:
        question = f"{question[:100]} ... {question[100 - _MAX_QUESTION_LENGTH :]}"
    return f"{question} {plain(answer)}".strip()


def with_digits(text: str) -> str:
    """The plain text, with "one thousand" and "1,000" both written 1000."""
    text = _GROUPED_DIGITS.sub(lambda match: match[0].replace(",", ""), plain(text))
    text = _NUMBER_AND_NOUN.sub(r"\1 ", _scaled(text))
    # It leaves the scale of "a million-dollar home" as a word.
    text = _scaled(alpha2digit(_ARTICLE_AS_ONE.sub("one ", text), "en", threshold=0))
    text = _SPELLED_SCALE.sub(lambda match: _shifted(match[1], len(match[2])), text)
    return _MINUS.sub("-", text)


def canonical(text: str) -> str:
    """Equal for texts that need no model to be found equal."""
    text = plain(text)
    text = with_digits(_OPENING.sub("", text).rstrip(".\"', ") or text)
    # Where case tells units or flags apart (mW, MW; -f, -F), it is kept.
    parts = _CASED.split(text)
    return "".join(part if index % 2 else part.casefold() for index, part in enumerate(parts))


def _scaled(text: str) -> str:
    return _SCALED.sub(lambda match: _shifted(match[1], _SCALES[match[2].lower()]), text)


def _shifted(number: str, zeros: int) -> str:
    return format(Decimal(number).scaleb(zeros), "f")
