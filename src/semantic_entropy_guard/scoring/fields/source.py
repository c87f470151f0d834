"""Finds out whether a structured answer was meant to follow from a document."""

import re
from collections.abc import Sequence

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.scoring.fields.comparison import Field
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.values import Kind
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import content_words, share_found

# A request ends at a colon, after which its material may follow.
_NO_STATEMENT = re.compile(
    r"(?:please )?(?:wh(?:at|ich|o|en|ere|y)|how|give|tell|list|name(?!:)|describe|write|make"
    r"|create|generate|suggest|return|extract|parse|you are)\b[^:]*:?|[^:]*\?$",
    re.IGNORECASE,
)
_SCHEMA_LINE = re.compile(r'^.*"(?:properties|description|maximum|minimum)":.*', re.MULTILINE)
_EXTRACTS = re.compile(r"\b(?:extract|parse)\b", re.IGNORECASE)
_COPIED = (Kind.NUMBER, Kind.DATE, Kind.ID)


def source_document(case: Case, fields: Sequence[Field]) -> Document | None:
    prompt = [*case.prompt_text, case.question]
    if any(passage.strip() for passage in case.evidence) or _holds_document(prompt, fields):
        return Document([*case.evidence, *prompt])
    return None


def _holds_document(prompt: Sequence[str], fields: Sequence[Field]) -> bool:
    """An answer from general knowledge must not be held to a bare question or to instructions."""
    stated = [
        sentence[match.end() :] if (match := _NO_STATEMENT.match(sentence)) else sentence
        for text in prompt
        for sentence in sentences(_SCHEMA_LINE.sub("", text))
    ]
    statements = Document(stated)
    copied = [f for f in fields if f.value.kind in _COPIED or f.value.text.istitle()]
    found = sum(bool(statements.find(field.value)) for field in copied)
    if found >= 3 or found * 2 >= len(copied) > 0:
        return True
    if any(map(_EXTRACTS.search, prompt)):
        return bool(found or statements.numbers)
    # The values may all be invented, but the text is about the same things.
    names = content_words(" ".join(word for field in fields for word in field.place.name))
    on_topic = bool(names) and share_found(names, content_words(" ".join(stated))) >= 0.5
    return on_topic and len(statements.numbers) >= 3
