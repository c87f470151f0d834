"""Holds a final answer to what the tools returned."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from semantic_entropy_guard.agents.asking import is_asking
from semantic_entropy_guard.agents.outputs import label, narrowed, read, statements
from semantic_entropy_guard.agents.sourcing import CODE, Sources
from semantic_entropy_guard.agents.transcript import Result, Transcript, as_json
from semantic_entropy_guard.capture.prompts import is_question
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
_SAYS_LESS = re.compile(
    r"\b(?:minus|negative|below|down|less|lower|los[st]\w*|fell|drop\w*|decreas\w*|declin\w*|owe\w*"
    r"|over\w+|debit\w*|spent|paid|charge\w*|withdr\w+|refund\w*|payment|purchase|off|discount)\b",
    re.IGNORECASE,
)
_AFTERNOON = re.compile(r"(?<![\w:])(1[3-9]|2[0-3]):([0-5]\d)(?![\w:])")
_BRIEF = 2000  # characters, as in the confirmation of an action
_MAX_COUNTED = 12  # things that the model may have counted itself


def evidence(results: Sequence[Result], about: str, question: str = "") -> tuple[str, ...]:
    """The results as plain statements, within the budget."""
    lines = narrowed([line for result in results for line in _told(result)], about)
    # A bare "1327" needs its question. An order would pass for a report of what was done.
    if lines and is_question(question) and not any(map(str.isdigit, question)):
        lines.insert(0, f"You asked: {question}")
    return (_AFTERNOON.sub(_with_twelve_hours, "\n".join(lines)),) if lines else ()


def _with_twelve_hours(time: re.Match[str]) -> str:
    return f"{time[0]} ({int(time[1]) - 12}:{time[2]} pm)"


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
        if is_asking(text := answer[start:end]) and transcript.standing_blocks():
            continue  # it may offer its guess for the user to confirm
        figures = Figures(CODE.sub(" ", _LIST_NUMBER.sub("", text)))
        if tool := _failure_denied(text, transcript.results, admits=admits):
            fault = f"reports success, but {tool[:200]!r} did not succeed"
        elif not all(sources.has(Value(Kind.ID, code, code)) for code in CODE.findall(text)):
            fault = "has an id that is in no tool result"
        elif any(asked.agrees_with(one) for asked in unmet for one in figures.quantities):
            fault = "gives the figure that was asked for, not the one that the tool returned"
        elif _drops_sign(figures, stated) and not _SAYS_LESS.search(answer):
            fault = "leaves out a minus sign"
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
    returned = Figures(result.text[:_BRIEF])
    kept = {  # an argument is a fact only where the result doesn't say otherwise
        key: value
        for key, value in (result.call.arguments or {}).items()
        if key not in changed
        and (result.failed or f'"{key}":' not in result.text[:_BRIEF].replace("'", '"'))
        and not (isinstance(value, str) and _has_other_time(Figures(value[:_BRIEF]), returned))
    }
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
    if not asked or result.failed or not result.is_trusted or len(result.text) > _BRIEF:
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


def _has_other_time(asked: Figures, returned: Figures) -> bool:
    missing = (asked.missing_from(returned), returned.missing_from(asked))
    return all(any(map(_is_time, some)) for some in missing)


def _is_time(figure: Quantity) -> bool:
    return figure.unit is not None and figure.unit[0] == "clock"


def _drops_sign(figures: Figures, stated: Figures) -> bool:
    negative = {-one.number for one in stated.quantities if one.number < 0}
    return any(one.number in negative for one in figures.missing_from(stated))


def _follows(figure: Quantity, sources: Sources) -> bool:
    number = figure.number
    if figure.unit is None and abs(number) <= _MAX_COUNTED and number == int(number):
        return True
    is_rescaled = any(float(number * scale) in sources.numbers for scale in (100, Decimal("0.01")))
    return _is_time(figure) or (is_rescaled and figure.unit is not None) or sources.gives(number)
