"""What a request retrieved, how much of it reached the prompt, and whether the gold is in it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from threading import Lock
from typing import Any
from unicodedata import normalize

from semantic_entropy_guard.capture.prompts import as_written
from semantic_entropy_guard.case import Case, Passage
from semantic_entropy_guard.text.words import WORD
from semantic_entropy_guard.verdict import Ranked, Retrieval

# Where loaders and vector stores put a passage's id, its document's, and its score.
_ID_KEYS = ("id", "_id", "chunk_id")
_SOURCE_KEYS = ("doc_id", "document_id", "source", "file_name", "file_path")
_SCORE_KEYS = ("score", "relevance_score")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3})")
_IN_ANY_TEXT: tuple[list[str], ...] = ([], ["yes"], ["no"], ["true"], ["false"])
_MAX_QUOTED_WORDS = 12


def passage_of(
    text: str,
    metadata: Mapping[str, Any],
    *,
    id: str | None,
    source: str | None = None,
    score: object = None,
) -> Passage:
    """An id in the metadata comes before the framework's own, which is often a random one."""
    ids = _texts([*map(metadata.get, _ID_KEYS), id])
    sources = _texts([*map(metadata.get, _SOURCE_KEYS), source])
    scores = [s for s in (score, *map(metadata.get, _SCORE_KEYS)) if s is not None]
    return Passage(
        text.strip(),
        id=next(iter(ids), None),
        source=next(iter(sources), None),
        score=next((float(s) for s in scores if isinstance(s, Real) and math.isfinite(s)), None),
        names=(*ids, *sources),
        metadata=metadata,
    )


class Ranking:
    """One request's passages, best first and each once, however often they pass by."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._passages = [Passage(text) for text in dict.fromkeys(map(str.strip, texts)) if text]
        self._excerpts: dict[str, str] = {}  # what a compressor kept, and of which text
        self._lock = Lock()  # retrievers may run side by side

    def add(self, found: Iterable[Passage], *, ranks: bool = False) -> None:
        """A list that `ranks` sets the order, unless it drops passages, as a reranker does."""
        with self._lock:
            earlier, by_text = len(self._passages), dict[str, list[int]]()
            for place, passage in enumerate(self._passages):
                by_text.setdefault(passage.text, []).append(place)
            places = [self._place(passage, by_text, earlier) for passage in found if passage.text]
            order = list(dict.fromkeys(places))
            if ranks and len(order) == len(self._passages):
                self._passages = [self._passages[place] for place in order]

    def seen_in(self, prompt: Sequence[str]) -> tuple[Passage, ...]:
        """The passages, each with what the prompt shows of it."""
        with self._lock:
            passages, excerpts = list(self._passages), dict(self._excerpts)
        written = as_written(prompt, [*(passage.text for passage in passages), *excerpts])
        shown = {text: part for text, (part, _) in written.items()}
        for excerpt, text in excerpts.items():
            shown[text] = max(shown.get(text, ""), shown.get(excerpt, ""), key=len)
        # One that lies inside a longer one is in the prompt too.
        lacking = (p.text for p in passages if shown.get(p.text) != p.text)
        shown |= {text: text for text in lacking if any(text in part for part in prompt)}
        return tuple(replace(passage, shown=shown.get(passage.text, "")) for passage in passages)

    def _place(self, new: Passage, by_text: dict[str, list[int]], earlier: int) -> int:
        """Where the passage is, or one of the `earlier` ones that it was cut from."""
        passages, text = self._passages, self._excerpts.get(new.text, new.text)
        places = by_text.get(text) or (n for n in range(earlier) if text in passages[n].text)
        place = next((n for n in places if new.id in (None, passages[n].id)), len(passages))
        if place == len(passages):
            passages.append(new)
            by_text.setdefault(new.text, []).append(place)
        known = passages[place]
        if new.text != known.text:
            self._excerpts[new.text] = known.text
        if known.score is None and new.score is not None:
            passages[place] = replace(known, score=new.score)
        return place


@dataclass(frozen=True)
class Gold:
    """What is known of a question's right evidence and answer."""

    ids: tuple[str, ...] = ()
    references: tuple[str, ...] = ()

    @classmethod
    def of_request(cls, metadata: Mapping[str, Any]) -> Gold:
        ids = metadata.get("gold_ids", metadata.get("relevant_ids"))
        return cls(_texts(ids), _texts(metadata.get("references")))

    @property
    def is_quotable(self) -> bool:
        """Whether finding a reference in a passage would mean anything. A "yes" would not,
        and a missing sentence may be there in other words."""
        return any(len(words) <= _MAX_QUOTED_WORDS for words in self._quotations)

    def is_quoted_in(self, text: str) -> bool:
        """Whether the text holds a reference, as whole words."""
        folded = _folded(text)
        likely = [words for words in self._quotations if all(word in folded for word in words)]
        padded = f" {' '.join(WORD.findall(folded))} " if likely else ""
        return any(f" {' '.join(words)} " in padded for words in likely)

    @cached_property
    def _quotations(self) -> list[list[str]]:
        references = (WORD.findall(_folded(text).removeprefix("the ")) for text in self.references)
        return [words for words in references if words not in _IN_ANY_TEXT]

    def survives_in(self, passage: Passage) -> bool:
        """Whether a gold passage is in the prompt, and not cut off before its answer."""
        if passage.shown in ("", passage.text):
            return bool(passage.shown)
        return self.is_quoted_in(passage.shown) or not self.is_quoted_in(passage.text)


def retrieval_of(case: Case) -> Retrieval | None:
    """The record for a verdict, with recall where the request's metadata names its gold."""
    passages, gold = case.retrieved, Gold.of_request(case.metadata)
    if passages is None:
        return None
    marks: list[bool | None] = [None] * len(passages)
    recall = in_prompt = None
    if gold.ids and (not passages or any(passage.names for passage in passages)):
        wanted = set(gold.ids)
        marks = [not wanted.isdisjoint(passage.names) for passage in passages]
        hits = [passage for passage, mark in zip(passages, marks, strict=True) if mark]
        recall, in_prompt = (
            len(wanted.intersection(name for p in some for name in p.names)) / len(wanted)
            for some in (hits, filter(gold.survives_in, hits))
        )
    elif gold.is_quotable:
        marks = [gold.is_quoted_in(passage.text) for passage in passages]
        hits = [passage for passage, mark in zip(passages, marks, strict=True) if mark]
        recall, in_prompt = float(bool(hits)), float(any(map(gold.survives_in, hits)))
    ranked = (
        Ranked(p.id, p.source, p.score, len(p.shown) / len(p.text), mark)
        for p, mark in zip(passages, marks, strict=True)
    )
    return Retrieval(tuple(ranked), recall, in_prompt)


def as_text(value: object) -> str:
    """One spelling of an id or a reference, which pandas may have made 12.0 or NaN.

    Ids are often file names, whose accents macOS spells in another way.
    """
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        return "" if math.isnan(value) else str(int(value))
    return normalize("NFC", str(value).strip())


def _texts(values: object) -> tuple[str, ...]:
    """Of one name or number, or several. Metadata may hold anything, and the rest is ignored."""
    items = values if isinstance(values, list | tuple | set | frozenset) else [values]
    texts = (as_text(item) for item in items if isinstance(item, str | Real))
    return tuple(dict.fromkeys(filter(None, texts)))


def _folded(text: str) -> str:
    """Not `with_digits`, which is too slow for every passage of every request."""
    return _THOUSANDS.sub("", normalize("NFC", text)).casefold()
