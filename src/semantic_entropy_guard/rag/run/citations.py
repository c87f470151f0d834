"""Checks whether the passages that an answer cites back the sentences that cite them."""

import re
from collections.abc import Sequence

from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.verifier.judged import JudgeVerifier

_CITATION = re.compile(r" ?\[([^\[\]\n]{1,200})\]")
_AFTER_THE_STOP = re.compile(rf"([.!?])((?:{_CITATION.pattern})+)")
_NUMBER = re.compile(r"(?:source|doc|document|passage)? ?(\d{1,2})", re.IGNORECASE)
_LABEL_CHARS = 40  # how far before a passage its "[2]" may stand


def citations_of(
    question: str, answer: str, passages: Sequence[Passage], prompt: str, comparer: Comparer
) -> tuple[bool, ...]:
    """For each `[2]` or `[id]`, whether that passage of the prompt entails its sentence."""
    shown = sorted((p for p in passages if p.shown), key=lambda p: prompt.find(p.shown))
    backed = []
    for sentence in sentences(_AFTER_THE_STOP.sub(r"\2\1", answer)):
        claim = _CITATION.sub("", sentence)
        for label in (x.strip() for c in _CITATION.findall(sentence) for x in re.split("[,;]", c)):
            cited = [passage for passage in shown if label in passage.names]
            if number := _NUMBER.fullmatch(label):
                cited = _labelled(label, shown, prompt) or cited
                cited = cited or shown[int(number[1]) - 1 : int(number[1])]
            if cited or number:  # anything else in brackets is no citation
                backed.append(bool(cited) and _backs(cited, question, claim, comparer))
    return tuple(backed)


def _labelled(label: str, shown: Sequence[Passage], prompt: str) -> list[Passage]:
    """The passage that the prompt gives this number. Some prompts count from 0."""
    starts = ((passage, prompt.find(passage.shown)) for passage in shown)
    return [p for p, at in starts if f"[{label}]" in prompt[max(0, at - _LABEL_CHARS) : at]][:1]


def _backs(cited: Sequence[Passage], question: str, claim: str, comparer: Comparer) -> bool:
    (reading,) = JudgeVerifier(comparer).verify(question, [p.shown for p in cited], [claim])
    return reading.unsupported < 0.5
