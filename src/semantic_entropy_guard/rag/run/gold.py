"""Compares what a pipeline retrieved with a question's gold evidence."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from semantic_entropy_guard.capture.passages import as_text
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.rag.inputs.plan import DocumentId
from semantic_entropy_guard.rag.inputs.questions import Question
from semantic_entropy_guard.rag.run.journal import digest

_MIN_CHUNK_CHARS = 40  # a shorter text may be in any document
_MAX_GOLD_CHARS = 4000  # of one document, in the run with the gold evidence


@dataclass(frozen=True)
class Labels:
    """For each passage, the gold ids that it matches and whether it is good evidence."""

    gold_ids: list[tuple[str, ...]]
    relevant: Sequence[bool | None]
    retrieved: bool | None
    in_prompt: bool | None


class GoldEvidence:
    """One question's gold documents, by id, with their text where it is known."""

    def __init__(self, question: Question, document_id: DocumentId) -> None:
        self._question, self._gold, self._document_id = question, question.gold, document_id
        own = question.gold_passages
        self.ids = self._gold.ids or tuple(f"gold-{digest(text)[:12]}" for text in own)
        paired = dict(zip(self.ids, own, strict=True)) if len(own) == len(self.ids) else {}
        texts = paired or question.documents or {}
        self._texts = {i: _tidy(text) for i, text in texts.items()}
        # A retriever may join a document's title to its text in a way of its own.
        self._untitled = {i: _tidy(text.partition("\n")[2] or text) for i, text in texts.items()}

    @property
    def text(self) -> str:
        """What a perfect retriever would put in the prompt. Empty where that isn't known."""
        return "\n\n".join(map(self._excerpt, self._question.gold_texts))

    def labels(self, passages: Sequence[Passage], shown: Iterable[str]) -> Labels:
        """`shown` is all the evidence in the prompt, which may be more than was retrieved."""
        ids = [self._ids_of(passage) for passage in passages]
        if not self.ids and not self._gold.is_quotable:
            return Labels(ids, [None] * len(passages), None, None)
        backs = [self._backed_by(p, own) for p, own in zip(passages, ids, strict=True)]
        quotes = [self._gold.is_quoted_in(passage.text) for passage in passages]
        kept = [self._gold.survives_in(passage) for passage in passages]
        if self._question.needs_all:
            relevant = list(map(bool, backs))
            retrieved = set(self.ids) <= set().union(*backs)
            surviving = (own for own, is_kept in zip(backs, kept, strict=True) if is_kept)
            return Labels(ids, relevant, retrieved, set(self.ids) <= set().union(*surviving))
        relevant = [bool(own) or quoted for own, quoted in zip(backs, quotes, strict=True)]
        in_prompt = any(map(all, zip(relevant, kept, strict=True))) or any(
            map(self._gold.is_quoted_in, shown)
        )
        return Labels(ids, relevant, in_prompt or any(relevant), in_prompt)

    def is_comparable(
        self, passages: Sequence[Passage], labels: Labels, known_ids: Container[str]
    ) -> bool | None:
        """Whether the passages show that the gold labels are in their terms. `None` if unlabelled.

        Args:
            known_ids: The ids of the corpus, or else the gold ids of all questions.
        """
        if not passages or labels.retrieved is None:
            return None
        if not self.ids:
            return labels.retrieved
        return any(labels.gold_ids) or any(n in known_ids for p in passages for n in self.names(p))

    def names(self, passage: Passage) -> tuple[str, ...]:
        mapping = self._document_id
        if mapping is None:
            return passage.names
        if callable(mapping):
            return (as_text(mapping(passage)),)
        if mapping not in passage.metadata:
            raise SetupError(
                f"A retrieved passage has no {mapping!r} in its metadata, which has the keys "
                f"{sorted(map(str, passage.metadata))}."
            )
        return (as_text(passage.metadata[mapping]),)

    def _ids_of(self, passage: Passage) -> tuple[str, ...]:
        names, text = self.names(passage), _tidy(passage.text)
        forms = (self._texts, self._untitled)
        return tuple(
            i for i in self.ids if i in names or any(_overlap(text, f.get(i, "")) for f in forms)
        )

    def _backed_by(self, passage: Passage, ids: Sequence[str]) -> set[str]:
        """The wrong chunk of the right document is no evidence."""
        if not ids or self._gold.is_quoted_in(passage.text):
            return set(ids)
        return {i for i in ids if not self._gold.is_quoted_in(self._texts.get(i, ""))}

    def _excerpt(self, text: str) -> str:
        """Of a long document, the part around the answer."""
        places = (re.search(re.escape(r), text, re.IGNORECASE) for r in self._gold.references)
        middle = next((place.start() for place in places if place), 0)
        start = max(0, min(middle - _MAX_GOLD_CHARS // 2, len(text) - _MAX_GOLD_CHARS))
        return text[start : start + _MAX_GOLD_CHARS]


def _overlap(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return one == other or (len(shorter) >= _MIN_CHUNK_CHARS and shorter in longer)


def _tidy(text: str) -> str:
    return " ".join(as_text(text).split())
