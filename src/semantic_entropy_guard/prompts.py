"""Takes a prompt apart into the question, the retrieved passages and the rest."""

import json
import re
from collections.abc import Iterable, Sequence

# A longer message is taken to hold material as well as a question.
_MAX_QUESTION_CHARS = 300
# A passage that was cut to fit the prompt is recognised by this much of its start.
_MIN_OPENING_CHARS = 60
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
    rest = list(texts)
    found = dict.fromkeys(filter(None, map(str.strip, passages)), "")
    for passage in sorted(found, key=len, reverse=True):  # one passage may contain another
        found[passage], written = _as_written(passage, rest)
        if written:
            rest = [text.replace(written, "\n") for text in rest]
    return [passage for passage in found.values() if passage], rest


def other_text(texts: Iterable[str], question: str) -> tuple[str, ...]:
    """What is left of the texts without the question."""
    pieces = (piece for text in texts for piece in (text.split(question) if question else [text]))
    return tuple(dict.fromkeys(p.strip() for p in pieces if any(map(str.isalnum, p))))


def _as_written(passage: str, texts: Sequence[str]) -> tuple[str, str]:
    """How much of the passage the texts hold, and how they spell it. Empty if they hold none."""
    spellings = (
        passage,
        repr(passage)[1:-1],  # a list of documents, formatted as it is
        json.dumps(passage)[1:-1],
        json.dumps(passage, ensure_ascii=False)[1:-1],
        passage.replace("\n", " "),
        " ".join(passage.split()),
    )
    for spelling in spellings:
        if any(spelling in text for text in texts):
            return passage, spelling
    for text in texts:
        if (start := text.find(passage[:_MIN_OPENING_CHARS])) >= 0:
            pairs = enumerate(zip(passage, text[start : start + len(passage)], strict=False))
            opening = passage[: next((n for n, (a, b) in pairs if a != b), len(text) - start)]
            return opening, opening
    return "", ""
