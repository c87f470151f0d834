"""Retells what the tools did and returned, as evidence for an answer."""

import re
from collections.abc import Sequence
from decimal import Decimal

from semantic_entropy_guard.agents.outcome import BRIEF, Outcome
from semantic_entropy_guard.agents.outputs import label, narrowed, read, statements
from semantic_entropy_guard.agents.sources import CODE
from semantic_entropy_guard.agents.transcript import Result, as_json
from semantic_entropy_guard.text.quantities import Figures, Quantity
from semantic_entropy_guard.text.words import content_words

_AFTERNOON = re.compile(r"(?<![\w:])(1[3-9]|2[0-3]):([0-5]\d)(?![\w:])")
_DEEDS: dict[Outcome, str] = {
    "done": "I did {name}{details}.",
    "recorded": "I did {name}{details}.",
    "unclear": "I asked to {name}, and the reply was:",
    "refused": "I asked to {name}{details}. It was refused, and was not done.",
}


def evidence(results: Sequence[Result], about: str) -> tuple[str, ...]:
    """The results as one text of plain statements, as far as they bear on `about`."""
    lines = narrowed([line for result in results for line in _told(result)], about)
    return (_AFTERNOON.sub(_with_twelve_hours, "\n".join(lines)),) if lines else ()


def _with_twelve_hours(time: re.Match[str]) -> str:
    return f"{time[0]} ({int(time[1]) - 12}:{time[2]} pm)"


def _told(result: Result) -> list[str]:
    name = label(result.call.name)
    if not result.ran:
        return [f"I did not {name} yet, because I am not sure of the details and need to ask you."]
    if not result.is_trusted:
        return [f"I tried to {name}, but could not get a reliable result."]
    changed = changed_figures(result)
    kept = {  # an argument is a fact only where the result doesn't say otherwise
        key: value
        for key, value in (result.call.arguments or {}).items()
        if key not in changed
        and (result.failed or f'"{key}":' not in result.text[:BRIEF].replace("'", '"'))
        and not (isinstance(value, str) and _has_other_time(value, result.text))
    }
    given = " ".join(statements(as_json(kept)))[:600].rstrip(".")
    details = f" ({given})" if given else ""
    if result.failed:
        return [f"I tried to {name}{details}, but it failed.", *statements(result.text)]
    return [_DEEDS[result.outcome].format(name=name, details=details), *statements(result.text)]


def changed_figures(result: Result) -> dict[str, tuple[Quantity, Quantity]]:
    """The numeric arguments for which the result gives another number: asked for, and given."""
    asked = {
        key: Quantity(Decimal(str(value)))
        for key, value in (result.call.arguments or {}).items()
        if type(value) in (int, float)
    }
    if (
        not asked
        or result.outcome == "refused"
        or not result.is_trusted
        or len(result.text) > BRIEF
    ):
        return {}
    data, changed = read(result.text), {}
    parts = [f"{label(k)} {v}" for k, v in data.items()] if isinstance(data, dict) else [str(data)]
    verb = content_words(label(result.call.name).split()[0])
    for key, number in asked.items():
        names = content_words(label(key)) | verb
        # Finding how a word begins is much quicker than stemming every word.
        likely = (part for part in parts if any(name[:-1][:4] in part.casefold() for name in names))
        about = " ".join(CODE.sub(" ", part) for part in likely if names & content_words(part))
        given = Figures(about).quantities - set(asked.values())
        if given and not any(map(number.agrees_with, Figures(result.text).quantities)):
            changed[key] = number, min(given, key=lambda one: abs(one.number - number.number))
    return changed


def _has_other_time(argument: str, output: str) -> bool:
    if not any(map(is_time, (asked := Figures(argument[:BRIEF])).quantities)):
        return False
    returned = Figures(output[:BRIEF])
    missing = (asked.missing_from(returned), returned.missing_from(asked))
    return all(any(map(is_time, some)) for some in missing)


def is_time(figure: Quantity) -> bool:
    return figure.unit is not None and figure.unit[0] == "clock"
