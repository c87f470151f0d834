"""Takes a prompt apart into the question, the retrieved passages and the rest."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from os.path import commonprefix

Written = tuple[str, str]

# A longer message is taken to hold material as well as a question.
_MAX_QUESTION_CHARS = 300
# A passage that was cut to fit the prompt is recognised by this much of its start or end.
_MIN_PART_CHARS = 60
_ESCAPED = re.compile(r"""[\x00-\x1f\x7f'"\\]""")
_SENTENCE = re.compile(r"\S.*?(?:[.!?؟](?=\s|$)|[。！？]|$)", re.MULTILINE)
_LABEL = re.compile(r"^[ \t]*(?:question|query|q)[ \t]*:\s*(\S.*)", re.IGNORECASE | re.MULTILINE)
_REQUEST = re.compile(
    r"(?:please |now |briefly )*(?:summari[sz]e|extract|list|explain|tell|give|find|describe|name"
    r"|state|translate|identify|what|which|who|when|where|why|how)\b",
    re.IGNORECASE,
)


def find_question(message: str) -> str:
    """The part of a user's message that asks something, without any document pasted with it."""
    message = message.strip()
    labelled: list[str] = _LABEL.findall(message)
    # A pasted FAQ has labels too, so a question after the last one comes first.
    if labelled and (message.endswith(labelled[-1]) or not is_question(message)):
        return find_question(labelled[-1])
    sentences = _SENTENCE.findall(message)
    is_short = len(message) <= _MAX_QUESTION_CHARS
    if len(sentences) < 2 or (is_short and "\n" not in message):
        return message if is_short else message[-_MAX_QUESTION_CHARS:]
    # People ask before or after what they paste. A question in the middle is the document's own.
    edges: list[str] = [sentences[-1], sentences[0], sentences[-2], sentences[1]]
    asking = [s for s in edges[:2] if is_question(s)] + [s for s in edges[:2] if _REQUEST.match(s)]
    asking += [s for s in edges[2:] if is_question(s)]
    if asking:
        return asking[0][-_MAX_QUESTION_CHARS:]
    return message if is_short else min(edges[:2], key=len)[-_MAX_QUESTION_CHARS:]


def is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))


def take_passages(texts: Sequence[str], passages: Iterable[str]) -> tuple[list[str], list[str]]:
    """The passages that reached these texts, each once, and the texts without them."""
    found, rest = _taken(texts, passages)
    return [shown for shown, _ in found.values()], rest


def as_written(texts: Sequence[str], passages: Iterable[str]) -> dict[str, Written]:
    """For each passage that reached these texts, how much of it did and how they spell it."""
    return _taken(texts, passages)[0]


def _taken(texts: Sequence[str], passages: Iterable[str]) -> tuple[dict[str, Written], list[str]]:
    rest, wanted = list(texts), dict.fromkeys(filter(None, map(str.strip, passages)))
    found: dict[str, Written] = {}
    unspaced = list(map(_Unspaced, texts))
    # The longest match goes first: one passage may contain another, or share its heading.
    for find in (partial(_whole, unspaced=unspaced), _part):
        matches = {p: match for p in wanted if p not in found and (match := find(p, rest))}
        for passage in sorted(matches, key=lambda p: len(matches[p][0]), reverse=True):
            before, rest = rest, [text.replace(matches[passage][1], "\n") for text in rest]
            if rest != before:
                found[passage] = matches[passage]
    return {passage: found[passage] for passage in wanted if passage in found}, rest


def other_text(texts: Iterable[str], question: str) -> tuple[str, ...]:
    """What is left of the texts without the question."""
    pieces = (piece for text in texts for piece in (text.split(question) if question else [text]))
    return tuple(dict.fromkeys(p.strip() for p in pieces if any(map(str.isalnum, p))))


class _Unspaced:
    """Finds a passage whose spaces were changed, as packing a prompt does."""

    def __init__(self, text: str) -> None:
        self._text = text

    def find(self, passage: str) -> str | None:
        wanted = "".join(passage.split())
        if (start := self._squeezed.find(wanted)) < 0:
            return None
        return self._text[self._places[start] : self._places[start + len(wanted) - 1] + 1]

    @cached_property
    def _squeezed(self) -> str:
        return "".join(self._text.split())

    @cached_property
    def _places(self) -> list[int]:
        return [place for place, character in enumerate(self._text) if not character.isspace()]


def _whole(passage: str, texts: Sequence[str], unspaced: Sequence[_Unspaced]) -> Written | None:
    exact = (s for s in _spellings(passage) if any(s in text for text in texts))
    found = next(exact, None) or next(filter(None, (text.find(passage) for text in unspaced)), None)
    return (passage, found) if found else None


def _spellings(passage: str) -> Iterator[str]:
    yield passage
    if not passage.isascii() or _ESCAPED.search(passage):
        yield repr(passage)[1:-1]  # a list of documents, formatted as it is
        yield json.dumps(passage)[1:-1]
        yield json.dumps(passage, ensure_ascii=False)[1:-1]
        yield passage.replace("\n", " ")
        yield " ".join(passage.split())


def _part(passage: str, texts: Sequence[str]) -> Written | None:
    """The longest start or end of a passage that was cut to fit."""
    parts = [""]
    for spelling in {passage, " ".join(passage.split())}:
        opening, closing = spelling[:_MIN_PART_CHARS], spelling[-_MIN_PART_CHARS:]
        for text in texts:
            parts += _openings(spelling, text) if opening in text else ()
            if closing in text:
                parts += (end[::-1] for end in _openings(spelling[::-1], text[::-1]))
    longest = max(parts, key=len).strip()
    return (longest, longest) if longest else None


def _openings(passage: str, text: str) -> Iterator[str]:
    start = -1
    while (start := text.find(passage[:_MIN_PART_CHARS], start + 1)) >= 0:
        opening = commonprefix([passage, text[start : start + len(passage)]])  # noqa: RUF071
        yield opening
        start += len(opening) - 1
