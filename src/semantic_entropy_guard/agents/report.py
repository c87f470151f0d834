"""Holds a final answer to what the tools returned."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from semantic_entropy_guard.agents.asking import is_asking
from semantic_entropy_guard.agents.evidence import changed_figures, is_time
from semantic_entropy_guard.agents.misses import false_miss
from semantic_entropy_guard.agents.sources import CODE, Sources
from semantic_entropy_guard.agents.success import Deeds
from semantic_entropy_guard.agents.transcript import Transcript
from semantic_entropy_guard.scoring.fields.values import Kind, Value
from semantic_entropy_guard.text.assertions import asserts_nothing
from semantic_entropy_guard.text.quantities import Figures, Quantity
from semantic_entropy_guard.text.sentences import sentence_spans
from semantic_entropy_guard.verdict import Claim

_LIST_NUMBER = re.compile(r"^\W*\d+[.)](?: |$)")
_SAYS_LESS = re.compile(
    r"\b(?:minus|negative|below|down|less|lower|los[st]\w*|fell|drop\w*|decreas\w*|declin\w*|owe\w*"
    r"|over\w+|debit\w*|spent|paid|charge\w*|withdr\w+|refund\w*|payment|purchase|off|discount)\b",
    re.IGNORECASE,
)
_MAX_COUNTED = 12  # things that the model may have counted itself


def report_faults(
    answer: str,
    question: str,
    transcript: Transcript,
    evidence: Sequence[str],
    tools: Sequence[str],
) -> Iterator[tuple[Claim, str]]:
    """Each sentence that the results plainly don't bear out, and a sentence that says why."""
    spans = list(sentence_spans(answer))
    deeds = Deeds(transcript, tools, [answer[start:end] for start, end in spans])
    was_blocked, asserts = bool(transcript.standing_blocks()), not asserts_nothing(answer, question)
    has_results = not all(result.only_hands_over for result in transcript.results)
    record = _Record(answer, transcript, evidence) if asserts and has_results else None
    for start, end in spans:
        if is_asking(text := answer[start:end]) and was_blocked:
            continue  # it may offer its guess for the user to confirm
        stated = asserts and (deeds.fault(text) or (record and record.fault(text)))
        if fault := stated or false_miss(text, transcript.results):
            claim = Claim(text, risk=1.0, span=(start, end), grounding=0.0)
            yield claim, f"The sentence at characters {start} to {end} {fault}."


class _Record:
    """The ids and figures that an answer may give."""

    def __init__(self, answer: str, transcript: Transcript, evidence: Sequence[str]) -> None:
        self._sources = Sources([*transcript.said("system", "user"), *evidence], answer)
        self._stated = Figures(CODE.sub(" ", " ".join(self._sources.lines)))
        self._negative = {-one.number for one in self._stated.quantities if one.number < 0}
        self._says_less = bool(_SAYS_LESS.search(answer))
        reported = Figures(CODE.sub(" ", answer))
        # Asked for 250 and given 25, an answer may name the first only along with the second.
        self._unmet = [
            asked
            for result in transcript.results
            for asked, given in changed_figures(result).values()
            if not any(map(given.agrees_with, reported.quantities))
        ]

    def fault(self, sentence: str) -> str | None:
        figures = Figures(CODE.sub(" ", _LIST_NUMBER.sub("", sentence)))
        codes = CODE.findall(sentence)
        if not all(self._sources.has(Value(Kind.ID, code, code)) for code in codes):
            return "has an id that is in no tool result"
        if any(asked.agrees_with(one) for asked in self._unmet for one in figures.quantities):
            return "gives the figure that was asked for, not the one that the tool returned"
        if not self._says_less and any(
            one.number in self._negative for one in figures.missing_from(self._stated)
        ):
            return "leaves out a minus sign"
        if not all(_follows(one, self._sources) for one in figures.unsourced(self._stated)):
            return "has a figure that is in no tool result"
        return None


def _follows(figure: Quantity, sources: Sources) -> bool:
    number = figure.number
    if figure.unit is None and abs(number) <= _MAX_COUNTED and number == int(number):
        return True
    is_rescaled = any(float(number * scale) in sources.numbers for scale in (100, Decimal("0.01")))
    return is_time(figure) or (is_rescaled and figure.unit is not None) or sources.gives(number)
