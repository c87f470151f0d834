"""Compares texts by the words in them, in any language. It knows nothing of their meaning."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from unicodedata import normalize
from urllib.parse import unquote

from semantic_entropy_guard.capture.prompts import is_question
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.trace.events import ModelRun

type Words = Counter[str]

# Scripts written without spaces are read a character at a time.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_SENTENCE_END = re.compile(r"[.!]\s|[。！]")
_MIN_SHARED = 0.75  # of the shorter text's words, for one text to be an edit of the other
_MIN_TELLING_LETTERS = 4


def split(text: str) -> list[str]:
    """Its words, as they were before any escaping for JSON, HTML or a URL."""
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    return _WORD.findall(normalize("NFKC", unquote(html.unescape(text))).casefold())


def words(text: str) -> Words:
    return Counter(split(text))


def spaced(text: str) -> str:
    """A form in which `in` finds whole words, whatever their case and punctuation."""
    return f" {' '.join(split(text))} "


def likeness(one: Words, other: Words) -> float:
    """Above 0 where one is an edit or an excerpt of the other, and 1 for the same words."""
    shared, sizes = (one & other).total(), (one.total(), other.total())
    return shared / (sum(sizes) - shared) if shared and shared >= _MIN_SHARED * min(sizes) else 0


def is_telling(word: str) -> bool:
    """Whether two texts are unlikely to share it by chance, as they would "the" or a list's "1"."""
    if word.isdigit():
        return len(word) > 1
    return len(word) >= _MIN_TELLING_LETTERS or not word.isascii()


class Wording:
    """A run's words. Each is worked out only if asked for: most requests need none."""

    def __init__(self, run: ModelRun) -> None:
        self.run, self.text = run, without_reasoning(run.text)

    @cached_property
    def said(self) -> str:
        """Its answer. Of data, only the values: the keys are the application's."""
        data = self.run.data
        return self.text if data is None else "\n".join(_values(data))

    @cached_property
    def answer(self) -> Words:
        return words(self.said)

    @cached_property
    def everything(self) -> Words:
        return (self.answer | words(self.run.text)) + words(self.run.reasoning)

    @cached_property
    def phrase(self) -> str:
        return spaced(self.said)

    @cached_property
    def prompt_text(self) -> str:
        return self.run.prompt_text

    @cached_property
    def prompt(self) -> set[str]:
        return set(split(self.prompt_text))

    @cached_property
    def novel(self) -> set[str]:
        """The words that the model brought in itself."""
        return self.everything.keys() - self.prompt

    @property
    def only_asks(self) -> bool:
        """Whether it is one question, as a follow-up that was rewritten to stand alone is."""
        return is_question(self.text) and not _SENTENCE_END.search(self.text)

    @property
    def is_label(self) -> bool:
        """Whether it is one word, as a router's choice or a grader's "yes" is."""
        return self.answer.total() == 1


def _values(data: object) -> Iterator[str]:
    waiting = [data]
    while waiting:
        value = waiting.pop()
        if isinstance(value, Mapping | list):
            waiting += reversed(list(value.values() if isinstance(value, Mapping) else value))
        elif value is not None:
            yield str(value)
