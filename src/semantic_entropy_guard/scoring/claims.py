"""Splits a long answer into the sentences to check, and finds what each one leans on."""

import re
from collections.abc import Iterator, Sequence

from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.text.declined import asserts_nothing
from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.questions import says_yes
from semantic_entropy_guard.text.sentences import Span, sentence_spans
from semantic_entropy_guard.text.statement import refers_back
from semantic_entropy_guard.text.words import word_count

_LONG_FROM_WORDS = 15
_LONG_WITHOUT_EVIDENCE = {1: 40, 2: 30}  # words, by the number of sentences
_LEAD_IN = re.compile(r"(?:here|below|these are)\b[^,]{0,80}:|(?:[^\s\d]+ ){0,3}[^\s\d]+:", re.I)
_BULLET = re.compile(r"[ \t]*+(?:[-*•]|\d{1,2}[.)])[ \t]")
_MAX_HEADING_WORDS = 15
_MAX_SENTENCES = 500


def claim_spans(job: Job) -> list[Span]:
    """The sentences to check, or none if the answer is short enough to be judged whole."""
    answer = job.answer
    spans = [s for s in sentence_spans(answer) if _asserts(answer[slice(*s)], job.case.question)]
    if len(spans) > _MAX_SENTENCES:
        raise ValueError(f"an answer may have {_MAX_SENTENCES} sentences, not {len(spans)}")
    words = sum(word_count(answer[start:end]) for start, end in spans)
    # A full sentence stands without its question, and evidence can judge it however it is worded.
    is_short = words < _LONG_WITHOUT_EVIDENCE.get(len(spans), 0) and not job.evidence.is_binding
    if is_short or words < _LONG_FROM_WORDS:
        return []
    first = answer[slice(*spans[0])]
    if len(spans) > 1 and word_count(first) == 1 and says_yes(first) is not None:
        spans[:2] = [(spans[0][0], spans[1][1])]  # alone, "Yes." is nothing to judge
    return spans


def antecedents(answer: str, spans: Sequence[Span], claims: Sequence[ParsedText]) -> Iterator[str]:
    """For each sentence, its list's heading or the sentence that "it" refers to, or nothing."""
    subject = ""
    for (start, _), claim in zip(spans, claims, strict=True):
        if refers_back(claim.text) and subject:
            yield subject if claim.key_terms else ""
        else:
            yield _heading(answer[:start].split("\n"))
            subject = claim.text


def _heading(lines: Sequence[str]) -> str:
    """What introduces the list whose item begins on the last of these lines."""
    if not (item := _BULLET.match(lines[-1])):
        return ""
    for line in reversed(lines[:-1]):
        bullet = _BULLET.match(line)
        if line.strip() and not (bullet and _indent(line) >= _indent(item[0])):
            text = plain(line[bullet.end() if bullet else 0 :]).strip("#: ")
            is_heading = bullet or line.startswith("#") or line.rstrip().endswith((":", "**"))
            return f"{text}:" if is_heading and word_count(text) <= _MAX_HEADING_WORDS else ""
    return ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _asserts(sentence: str, question: str) -> bool:
    if not word_count(sentence) or _LEAD_IN.fullmatch(plain(sentence)):
        return False
    return not asserts_nothing(sentence, question)
