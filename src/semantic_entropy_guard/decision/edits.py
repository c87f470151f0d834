"""Edits a flagged answer sentence by sentence: `on_flag="redact"` and `"mark"`."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

from semantic_entropy_guard.scoring.claims import split_claims
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.text.sentences import Span
from semantic_entropy_guard.text.words import content_words
from semantic_entropy_guard.verdict import Verdict

MARK = "[⚠ {}]"  # no words, so that it suits any language
_EMPHASIS = "*_`"


def redacted(verdict: Verdict) -> str | None:
    """Only the sentences that passed, or `None` if they don't answer the question."""
    answer, flagged, passed = _sentences(verdict)
    if not (flagged and passed):
        return None
    # What the verdict doesn't list has not passed either.
    cut = [claim.span for claim in split_claims(answer) if not _overlaps(claim.span, passed)]
    letters = list(answer)
    for start, end in _merged([*cut, *flagged]):
        start = len(answer[:start].rstrip(_EMPHASIS))
        end = len(answer) - len(answer[end:].lstrip(_EMPHASIS + " "))
        letters[start:end] = [""] * (end - start)
    # A bullet or a table's row goes with its last claim.
    lines = pairwise(accumulate(map(len, answer.splitlines(keepends=True)), initial=0))
    kept = (line for line in lines if _overlaps(line, passed) or not _overlaps(line, cut))
    left = "".join("".join(letters[start:end]) for start, end in kept).strip()
    return left if _still_answers(verdict.question, answer, left) else None


def marked(verdict: Verdict) -> str:
    """All of the answer is marked where the verdict doesn't say which sentences failed."""
    answer, flagged, _ = _sentences(verdict)
    for start, end in reversed(flagged or [(0, len(answer))]):
        answer = answer[:start] + MARK.format(answer[start:end]) + answer[end:]
    return answer


def _sentences(verdict: Verdict) -> tuple[str, list[Span], list[Span]]:
    """The answer without any reasoning, and in it the flagged claims and those that passed."""
    answer = without_reasoning(verdict.answer)
    shift = verdict.answer.rfind(answer)
    claims = [(c.flagged, (c.span[0] - shift, c.span[1] - shift)) for c in verdict.claims if c.span]
    flagged = _merged(span for is_flagged, span in claims if is_flagged)
    return answer, flagged, [span for _, span in claims if not _overlaps(span, flagged)]


def _still_answers(question: str, answer: str, left: str) -> bool:
    """Whether it keeps most of the question's words that the whole answer took up."""
    taken_up = content_words(question) & content_words(answer)
    return not taken_up or 2 * len(taken_up & content_words(left)) > len(taken_up)


def _overlaps(span: Span, others: Iterable[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
