"""The rules for what an answer rests on that are the same in any framework."""

from collections.abc import Iterable, Sequence

from semantic_entropy_guard.capture.passages import Ranking
from semantic_entropy_guard.case import Passage

UNTRACED = (
    "the output matches no model call's text; if the application transforms the answer, pass "
    "extract= to guard.wrap"
)


def without_drafts(texts: Iterable[str], drafts: Iterable[str]) -> list[str]:
    """A model's own words are no evidence for it. Words that a text repeats aren't only its own."""
    rest = list(texts)
    for draft in filter(str.strip, drafts):
        rest = [text.replace(draft, "\n") if text.count(draft) == 1 else text for text in rest]
    return rest


def ranked(
    rankings: Iterable[Ranking],
    prompt: Sequence[str],
    own_evidence: Sequence[str] | None,
    *,
    searched: bool,
) -> tuple[Passage, ...] | None:
    """The first ranking that has passages, or else the user's own, as the prompt shows them."""
    if found := next(filter(None, (ranking.seen_in(prompt) for ranking in rankings)), None):
        return found
    if own_evidence is not None:
        return Ranking(own_evidence).seen_in(prompt)
    return () if searched else None
