"""Holds a final answer to what the tools returned."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from semantic_entropy_guard.agents.outputs import label, narrowed, read, statements
from semantic_entropy_guard.agents.sourcing import CODE, Sources
from semantic_entropy_guard.agents.transcript import Result, Transcript, as_json
from semantic_entropy_guard.scoring.fields.values import Kind, Value
from semantic_entropy_guard.text.quantities import Figures, Quantity
from semantic_entropy_guard.text.sentences import sentence_spans
from semantic_entropy_guard.text.words import content_words
from semantic_entropy_guard.verdict import Claim

_ADMITS = re.compile(
    r"n['’]t\b|\b(?:not|no|nothing|cannot|unable|fail\w*|errors?|declined|denied|rejected|sorry"
    r"|unfortunately|problem|issue|invalid|expired|unavailable|insufficient|timed out|wrong|unsure"
    r"|already|too|exceeds?|need|before|if|once)\b|\?$",
    re.IGNORECASE,
)
_SUCCEEDS = re.compile(
    r"\b(?:success\w*|done|all set|complete[d]?|went through|on its way|is now|are now"
    r"|(?:ha(?:s|ve) been|was|were|is|are|I|I['’]ve|I have|we['’]ve) (?:\w+ly )?"
    r"(?!tried|attempted|checked|looked|asked)(?:\w+ed|sent|made|set|reset|paid|put|sold|bought))\b"
    r"|^\W*(?:\w+ed|sent|paid)\b",
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^\W*\d+[.)](?: |$)")
_MAX_COUNTED = 12  # things that the model may have counted itself


def evidence(results: Sequence[Result], about: str) -> tuple[str, ...]:
    """The results as plain statements, within the budget."""
    return tuple(filter(None, ["\n".join(narrowed([s for r in results for s in _told(r)], about))]))


def report_faults(answer: str, transcript: Transcript) -> Iterator[tuple[Claim, str]]:
    """Each sentence that the results plainly don't bear out, and a sentence that says why."""
    results = [*transcript.earlier_results, *transcript.results]
    told = [*transcript.said("system", "user"), *evidence(results, answer)]
    sources = Sources(told, answer)
    stated = Figures(CODE.sub(" ", " ".join(sources.lines)))
    reported = Figures(CODE.sub(" ", answer))
    # Asked for 250 and given 25, an answer may name the first only along with the second.
    unmet = [
        asked
        for result in transcript.results
        for asked, given in _changed(result).values()
        if not any(map(given.agrees_with, reported.quantities))
    ]
    spans = list(sentence_spans(answer))
    admits = any(_ADMITS.search(answer[a:b]) and answer[b - 1] != "?" for a, b in spans)
    for start, end in spans:
        text = answer[start:end]
        figures = Figures(CODE.sub(" ", _LIST_NUMBER.sub("", text)))
        if tool := _failure_denied(text, transcript.results, admits=admits):
            fault = f"reports success, but {tool[:200]!r} did not succeed"
        elif not all(sources.has(Value(Kind.ID, code, code)) for code in CODE.findall(text)):
            fault = "has an id that is in no tool result"
        elif any(asked.agrees_with(one) for asked in unmet for one in figures.quantities):
            fault = "gives the figure that was asked for, not the one that the tool returned"
        elif not all(_follows(figure, sources) for figure in figures.unsourced(stated)):
            fault = "has a figure that is in no tool result"
        else:
            continue
        claim = Claim(text, risk=1.0, span=(start, end), grounding=0.0)
        yield claim, f"The sentence at characters {start} to {end} {fault}."


def _told(result: Result) -> list[str]:
    name = label(result.call.name)
    if not result.ran:
        return [f"I did not {name} yet, because I am not sure of the details and need to ask you."]
    if not result.is_trusted:
        return [f"I tried to {name}, but could not get a reliable result."]
    changed = _changed(result)
    kept = {k: v for k, v in (result.call.arguments or {}).items() if k not in changed}
    given = " ".join(statements(as_json(kept)))[:600].rstrip(".")
    details = f" ({given})" if given else ""
    if result.failed:
        return [f"I tried to {name}{details}, but it failed.", *statements(result.text)]
    return [f"I did {name}{details}.", *statements(result.text)]


def _changed(result: Result) -> dict[str, tuple[Quantity, Quantity]]:
    """The numeric arguments for which the result gives another number: asked for, and given."""
    asked = {
        key: Quantity(Decimal(str(value)))
        for key, value in (result.call.arguments or {}).items()
        if type(value) in (int, float)
    }
    if not asked or result.failed or not result.is_trusted or len(result.text) > 2000:
        return {}
    data, changed = read(result.text), {}
    parts = [f"{label(k)} {v}" for k, v in data.items()] if isinstance(data, dict) else [str(data)]
    verb = content_words(label(result.call.name).split()[0])
    for key, number in asked.items():
        names = content_words(label(key)) | verb
        about = " ".join(CODE.sub(" ", part) for part in parts if names & content_words(part))
        given = Figures(about).quantities - set(asked.values())
        if given and not any(map(number.agrees_with, Figures(result.text).quantities)):
            changed[key] = number, min(given, key=lambda one: abs(one.number - number.number))
    return changed


def _failure_denied(sentence: str, results: Sequence[Result], *, admits: bool) -> str | None:
    """The tool whose last call failed, if the sentence says that it worked."""
    last = {result.call.name: result for result in results}
    if not _SUCCEEDS.search(sentence) or _ADMITS.search(sentence):
        return None
    words = content_words(sentence)
    failed = [name for name, result in last.items() if result.failed]
    named = [name for name in last if content_words(label(name)) & words]
    if named and set(named) <= set(failed) and not admits:
        return named[0]
    return failed[0] if results and results[-1].failed and not named and not admits else None


def _follows(figure: Quantity, sources: Sources) -> bool:
    number = figure.number
    if figure.unit is None and abs(number) <= _MAX_COUNTED and number == int(number):
        return True
    is_rescaled = any(float(number * scale) in sources.numbers for scale in (100, Decimal("0.01")))
    is_time = figure.unit is not None and figure.unit[0] == "clock"
    return is_time or (is_rescaled and figure.unit is not None) or sources.gives(number)
