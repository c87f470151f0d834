"""The words of a text that carry its content."""

import re
import threading

import snowballstemmer

from semantic_entropy_guard.text.normalise import with_digits

# Scripts written without spaces are read a character at a time.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{_UNSPACED}]|\d+(?:\.\d+)?|[^\W\d_{_UNSPACED}]+[+#]*")
_NAME = re.compile(r"(?<=[\w,;)] )[\"'(]?([A-ZÀ-Þ][^\W\d_]+)")
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|neither|none|without)\b|n['’]t\b", re.IGNORECASE)
_FUNCTION_WORDS = """
    a about according also am an and any are as at be been being both but by can context could d
    did do does each for from had has have he her here him his how however i if in into is it its
    ll m may me might my of on or our passage re s shall she should so some such t than that the
    their them then there these they this those to too us ve very was we were what when where
    which while who whom whose why will with would you your
"""
_IGNORED = frozenset(_FUNCTION_WORDS.split())
# PyStemmer where it is installed, and otherwise the same algorithm in pure Python.
_STEMMER, _STEMMER_LOCK = snowballstemmer.stemmer("english"), threading.Lock()


def content_words(text: str) -> frozenset[str]:
    """Stemmed and in lower case, with numbers in digits."""
    words = [word for word in WORD.findall(with_digits(text).casefold()) if word not in _IGNORED]
    with _STEMMER_LOCK:
        return frozenset(_STEMMER.stemWords(words))


def names(text: str) -> frozenset[str]:
    """The content words that are capitalised in the middle of a sentence."""
    return content_words(" ".join(_NAME.findall(with_digits(text))))


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def word_count(text: str) -> int:
    return len(WORD.findall(text))


def share_found(words: frozenset[str], among: frozenset[str]) -> float:
    return len(words & among) / len(words) if words else 1.0
