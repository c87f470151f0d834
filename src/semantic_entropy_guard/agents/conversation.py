"""Puts an agent's conversation to the verifier: as a question, as evidence, and a call as a claim.

The verifier is trained on this wording (`training/agent_runs.py`), so retrain it after a change.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal

from semantic_entropy_guard.agents.transcript import Result, Said, ToolCall, Transcript
from semantic_entropy_guard.text.statements import statements

_SPEAKERS = {"user": "User", "assistant": "Agent"}
_FREE_TEXT_WORDS = 7  # from here an argument is the model's own prose, such as a summary
# In characters. The verifier keeps about 400 of a question.
_BRIEF_RESULT, _GIST, _REQUEST, _ARGUMENTS, _ID = 200, 90, 170, 300, 24
_CALLS_THIS_TURN, _EARLIER_CALLS = 4, 5


def question(transcript: Transcript) -> str:
    """What every pass must see: what has been called, and so what hasn't, and the request."""
    latest = {_gist(result): None for result in reversed(transcript.results)}
    earlier = {_gist(result, quote=False): None for result in reversed(transcript.earlier_results)}
    return (
        f"Calls this turn: {'; '.join(list(latest)[:_CALLS_THIS_TURN]) or 'none'}. "
        f"Earlier calls: {'; '.join(list(earlier)[:_EARLIER_CALLS]) or 'none'}. "
        f"User: {_clipped(transcript.request, _REQUEST)}"
    )


def evidence(transcript: Transcript) -> tuple[str, ...]:
    """The policy, what each side said, and each call with its result."""
    passages = (
        passage
        for entry in transcript.entries
        for passage in (_said(entry) if isinstance(entry, Said) else _returned(entry))
    )
    return tuple(filter(str.strip, passages))


def call_claim(call: ToolCall) -> str:
    """The claim that this call is the right one to make."""
    return f"Next call: {_words(call.name)} ({_flat(call.arguments or {}, free_text=False)})."


def spoken(reply: str) -> str:
    """Some models wrap what they say in JSON, as `{"message": "..."}`. It is prose all the same."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(reply), dict) and len(data) == 1:
            (text,) = data.values()
            return text if isinstance(text, str) and " " in text.strip() else reply
    return reply


def _said(message: Said) -> Sequence[str]:
    text = spoken(message.text) if message.role == "assistant" else message.text
    if message.role == "system" or text.lstrip().startswith(("{", "[")):
        return [text]
    # The verifier picks single sentences, so each has to name its speaker.
    return [f"{_SPEAKERS[message.role]}: {sentence}" for sentence in statements(text)]


def _returned(result: Result) -> Iterator[str]:
    if not result.is_trusted:
        yield f"Call {_gist(result)}."
        return
    arguments = _clipped(_flat(result.call.arguments or {}), _ARGUMENTS)
    call = f"Call {_words(result.call.name)} ({arguments})"
    verb = "failed" if result.is_error else "returned"
    if len(result.text) <= _BRIEF_RESULT:
        yield f"{call} {verb}: {_told(result.text)}"
    else:
        yield from (f"{call} {verb} data.", _with_subject(result))


def _gist(result: Result, *, quote: bool = True) -> str:
    name = _words(result.call.name)
    if not result.is_trusted:
        return f"{name} (unreliable result)" if result.ran else f"{name} (blocked, not run)"
    told = (
        _clipped(_told(result.text), _GIST) if quote and len(result.text) <= _BRIEF_RESULT else ""
    )
    notes = ": ".join(filter(None, ["failed" if result.is_error else "", told.rstrip(".")]))
    return f"{name} ({notes})" if notes else name


def _told(output: str) -> str:
    return " ".join(statements(output)) or "nothing"


def _with_subject(result: Result) -> str:
    """A record's nested parts under the id that was asked for, to tell them from another's."""
    subject = next(iter((result.call.arguments or {}).values()), None)
    if isinstance(subject, str) and len(subject) <= _ID and any(map(str.isdigit, subject)):
        with suppress(ValueError, RecursionError):
            if isinstance(data := json.loads(result.text, parse_float=str), dict):
                named = {f"{subject} {k}" if _has_records(v) else k: v for k, v in data.items()}
                return json.dumps(named, ensure_ascii=False)
    return result.text


def _has_records(data: object) -> bool:
    return isinstance(data, list) and any(isinstance(item, dict) for item in data)


def _flat(data: object, *, free_text: bool = True) -> str:
    match data:
        case Mapping():
            fields = ((key, _flat(value, free_text=free_text)) for key, value in data.items())
            return "; ".join(f"{_words(str(key))}: {text}" for key, text in fields if text)
        case list() | tuple():
            return ", ".join(filter(None, (_flat(item, free_text=free_text) for item in data)))
        case bool():
            return "yes" if data else "no"
        case float() | Decimal() if float(data).is_integer():
            return str(int(data))
    words = [] if data is None else str(data).split()
    return " ".join(words) if free_text or len(words) < _FREE_TEXT_WORDS else ""


def _words(name: str) -> str:
    return name.replace("_", " ")


def _clipped(text: str, length: int) -> str:
    if len(text := " ".join(text.split())) <= length:
        return text
    return f"{text[: length // 2].rpartition(' ')[0]} … {text[-length // 2 :].partition(' ')[2]}"
