"""One answer as the page's list shows it: plain data, which the page's script sets as text."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from semantic_entropy_guard.decision.rule import DEFAULT_MAX_RISK
from semantic_entropy_guard.files.labels import Key
from semantic_entropy_guard.report.entries import Entry, Part
from semantic_entropy_guard.verdict import Ranked, Status

MAX_CHARACTERS = 10_000  # of any one text


def card(
    entry: Entry, correct: bool | None, facts: Mapping[str, str], key: Key | None = None
) -> dict[str, Any]:
    """`key` is what its label is saved under, where it can be given one."""
    marked = _marked(entry)
    figures = {
        "Semantic entropy": None if entry.entropy is None else f"{entry.entropy:.2f} nats",
        "Support from samples": None if entry.support is None else f"{entry.support:.0%}",
        "Support from evidence": None if entry.grounding is None else f"{entry.grounding:.0%}",
        "Time": entry.time and entry.time.isoformat(" ", "seconds"),
        "Id": None if entry.id is None else str(entry.id),
        "Metadata": json.dumps(entry.metadata, ensure_ascii=False) if entry.metadata else None,
    }
    return {
        "status": entry.status.value,
        "risk": entry.risk,
        "correct": correct,
        "key": key,
        "question": _clipped(entry.question if entry.text else f"Verdict {entry.id}"),
        "answer": _pieces(_clipped(entry.answer), [part.span for part in marked if part.span]),
        "reason": _clipped(entry.reason),
        "meanings": [
            (meaning.probability, list(Counter(map(_clipped, meaning.texts)).items()))
            for meaning in entry.clusters
        ],
        "parts": [_part(part, part in marked) for part in entry.claims],
        "evidence": [_clipped(text) for text in entry.evidence],
        "prompt": [_clipped(" ".join(text.split())) for text in entry.prompt_text],
        "passages": [_passage(p) for p in entry.retrieval.passages] if entry.retrieval else [],
        "facts": [(name, _clipped(text)) for name, text in {**facts, **figures}.items() if text],
    }


def _marked(entry: Entry) -> list[Part]:
    """The parts that are likelier wrong than right, and those that got the answer flagged."""
    worst = max((part.risk for part in entry.claims), default=None)
    to_blame = worst if entry.status is Status.FLAGGED else None
    return [part for part in entry.claims if part.risk > DEFAULT_MAX_RISK or part.risk == to_blame]


def _pieces(answer: str, spans: Sequence[tuple[int, int]]) -> list[tuple[str, bool]]:
    """The answer, cut where marks begin and end. A browser counts characters differently."""
    cuts = {0, len(answer), *(cut for span in spans for cut in span if 0 < cut < len(answer))}
    return [
        (answer[start:end], any(first <= start < last for first, last in spans))
        for start, end in pairwise(sorted(cuts))
    ]


def _part(part: Part, marked: bool) -> dict[str, Any]:
    place = "Characters {} to {}".format(*part.span) if part.span else "A field"
    text = place if part.text is None else part.text
    text = _clipped(f"{part.path}: {text}" if part.path else text)
    return {
        "text": text,
        "pieces": _pieces(text, _word_spans(part, text)),
        "risk": part.risk,
        "marked": marked,
        "alternatives": [_clipped(other) for other in part.alternatives],
        "evidence": _clipped(part.evidence or ""),
    }


def _word_spans(part: Part, text: str) -> list[tuple[int, int]]:
    """Where its doubted words are in `text`. A table's cell has its headings in front."""
    shift = len(text) - part.span[1] if part.span else 0
    spans = ((start + shift, end + shift) for start, end in part.word_spans)
    return [span for span in spans if text[slice(*span)] in part.words]


def _passage(passage: Ranked) -> str:
    names = dict.fromkeys(filter(None, (passage.id, passage.source)))
    notes = [
        _clipped(" of ".join(names)) or "(no id)",
        passage.score is not None and f"score {passage.score:.3g}",
        passage.gold and "gold",
        passage.kept == 0 and "left out of the prompt",
        0 < passage.kept < 1 and f"cut to {passage.kept:.0%} in the prompt",
    ]
    return ", ".join(note for note in notes if isinstance(note, str))


def _clipped(text: str) -> str:
    more = len(text) - MAX_CHARACTERS
    return f"{text[:MAX_CHARACTERS]}… [{more:,} more characters]" if more > 0 else text
