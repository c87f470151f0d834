"""Removes the differences between two texts that carry no meaning, and no others."""

import re
import unicodedata
from decimal import Decimal

from text_to_num import alpha2digit

# Not NFKC, which would turn 10² into 102.
_LOOK_ALIKES = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "−": "-", "–": "-", "。": "."}
)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|`)(?=[^\s*])([^*`\n]{1,200})\1")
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
_AFTER_NUMBER = re.compile(r"((?<=\d) ?(?:[mMpP][a-zA-Z]{0,3}|[kKgGtT]?[bB](?:ps)?)\b)")


def plain(text: str) -> str:
    """The text without Markdown emphasis, look-alike characters or extra spaces."""
    text = text.encode(errors="replace").decode()  # a lone surrogate would break the libraries
    text = unicodedata.normalize("NFC", text).translate(_LOOK_ALIKES)
    return " ".join(_EMPHASIS.sub(r"\2", text).split())


def with_digits(text: str) -> str:
    """The plain text, with "one thousand" and "1,000" both written 1000."""
    text = _GROUPED_DIGITS.sub(lambda match: match[0].replace(",", ""), plain(text))
    text = _SCALED.sub(lambda match: _shifted(match[1], _SCALES[match[2].lower()]), text)
    text = _NUMBER_AND_NOUN.sub(r"\1 ", text)
    text = alpha2digit(_ARTICLE_AS_ONE.sub("one ", text), "en", threshold=0)
    text = _SPELLED_SCALE.sub(lambda match: _shifted(match[1], len(match[2])), text)
    return _MINUS.sub("-", text)


def canonical(text: str) -> str:
    """Equal for texts that need no model to be found equal."""
    text = with_digits(text)
    # Where case tells units apart (mW, MW; Mb, MB), it is kept.
    parts = _AFTER_NUMBER.split(text)
    folded = "".join(part if index % 2 else part.casefold() for index, part in enumerate(parts))
    bare = folded.lstrip("\"' ").rstrip(".\"', ").removeprefix("the ")
    return bare or folded


def _shifted(number: str, zeros: int) -> str:
    return format(Decimal(number).scaleb(zeros), "f")
