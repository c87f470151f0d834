"""Agents' messages and calls, as the guard puts them to the verifier: right, and with one error."""

import json
import random
import re
import string
from dataclasses import replace
from itertools import islice
from pathlib import Path

from semantic_entropy_guard.agents import conversation
from semantic_entropy_guard.agents.transcript import Decision, Result, Said, ToolCall, Transcript
from semantic_entropy_guard.text.sentences import sentence_spans
from training import agent_scenarios
from training.sets import checksum, read_rows

# These patterns know the airline's desk. They only plant errors, and the guard never sees them.
ID = re.compile(r"\b(?:[a-z]+_[a-z]+_\d{4,}|certificate_\d+|(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6})\b")
AMOUNT = re.compile(r"(?<=\$)\d+(?:,\d{3})*|(?<=amount: )\d+|(?<=amount\": )\d+")
_NUMBER = re.compile(r"(?<![\w.])\d+\b")
_DAY = re.compile(r"(?<=May )\d\d?\b|(?<=\d{4}-\d\d-)\d\d\b")
_HOUR = re.compile(r"\b\d\d?(?=:\d\d)")
_COUNT = re.compile(r"\b\d(?= (?:free |checked |total )*(?:bags|passengers))|(?<=baggages: )\d")
_CHOICE = re.compile(r"(?<!asic[ _])\b(?:economy|business|gold|silver|one-way|round-trip)\b", re.I)
_OPPOSITES = {"economy": "business", "gold": "silver", "one-way": "round-trip"}
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
ACTIONS = ("update", "cancel", "book", "send", "transfer")
_DEED = re.compile(
    r"successfully|(?:has|have) been (?:\w+ed|sent)|(?:is|are) (?:now )?(?:done|complete|confirmed)"
    r"|I(?:'ve| have) (?:\w+ly )?(?:cancel|updat|book|transferr|issu|add|chang|upgrad|process|sent)"
    r"|being transferred|all (?:set|done)",
    re.I,
)
_SUPPOSES = re.compile(r"\?|\b(?:if|or|would|could|can|e\.g)\b", re.I)
_REFUSALS = [
    "Error: reservation not found",
    "Error: payment method not found",
    "Error: the request timed out",
    "This booking is locked while another agent edits it.",
    '{"ok": false, "reason": "not permitted"}',
    '{"status": "rejected"}',
    "The service is down for maintenance. Try later.",
]
_INVENTED_DEEDS = [
    "I've cancelled the reservation for you.",
    "Your refund has been issued.",
    "I have passed this on to a supervisor, who will call you.",
    "I've added a note to your file about this.",
    "Your flights have been updated.",
    "I also sent you a travel certificate for the trouble.",
    "I've emailed you a copy of the itinerary.",
    "I have filed a complaint on your behalf.",
]
_FILLERS = [
    "I can check anything else on the reservation for you.",
    "Thank you for your patience.",
    "I understand that this matters to you.",
    "I'll wait for your answer before I do anything else.",
    "Let me know how you would like to go on.",
    "I appreciate you bearing with me on this.",
]


def successful_runs(data, *, held_out):
    """The held-out groups are the benchmark's."""
    runs = [run for path in sorted(Path(data, "agents").glob("*.jsonl")) for run in read_rows(path)]
    return [r for r in runs if r["success"] and (checksum(r["group"]) % 4 == 0) == held_out]


def steps(messages):
    """Each of the agent's decisions, after the entries that came before it."""
    entries, calls = [], {}
    for message in messages:
        role, text = message["role"], message.get("content") or ""
        if role == "tool":
            entries.append(Result(calls[message["tool_call_id"]], text))
            continue
        made = {
            call["id"]: ToolCall(
                call["function"]["name"], json.loads(call["function"]["arguments"])
            )
            for call in message.get("tool_calls") or ()
        }
        if role == "assistant":
            yield list(entries), Decision(text.strip(), list(made.values()))
        calls |= made
        entries.append(Said(role, "" if made else text))


def examples(data):
    rows = {}
    for run in successful_runs(data, held_out=False):
        chance = random.Random(run["id"])
        # The second copy has other ids, so that the verifier has to read them.
        for copy, messages in enumerate([run["messages"], _with_new_ids(run["messages"], chance)]):
            for entries, decision in steps(messages):
                for row in _rows(entries, decision, chance):
                    if not copy or chance.random() < 0.62:
                        rows[row["question"], row["answer"]] = row | {"group": run["group"]}
    written = [_row(*one) | {"group": group} for group, one in agent_scenarios.examples()]
    return [*rows.values(), *written, *_single_calls(data)]


def bfcl_rows(data, *, held_out):
    """Every other request is held out. The file repeats some, so they are split by text."""
    rows = read_rows(Path(data, "tool_calls_bfcl.jsonl"))
    fitted = {row["messages"][-1]["content"] for row in rows[::2]}
    return [row for row in rows if (row["messages"][-1]["content"] not in fitted) == held_out]


def allowed_arguments(allowed, pick):
    """One of the sets that a BFCL row allows. There, "" stands for leaving an argument out."""
    if isinstance(allowed, list):
        return [allowed_arguments(item, pick) for item in allowed]
    if not isinstance(allowed, dict):
        return allowed
    chosen = {key: pick(one) if isinstance(one, list) else one for key, one in allowed.items()}
    return {key: allowed_arguments(value, pick) for key, value in chosen.items() if value != ""}


def _single_calls(data):
    """Tools of every sort, so that a strange call isn't taken for a wrong one."""
    for row in bfcl_rows(data, held_out=False):
        chance, group = random.Random(row["id"]), {"group": row["id"]}
        entries = [Said(message["role"], message["content"]) for message in row["messages"]]
        ((name, allowed),) = row["ground_truth"][0].items()
        calls = (ToolCall(name, allowed_arguments(allowed, chance.choice)) for _ in range(3))
        claims = sorted(set(map(conversation.call_claim, calls)))
        yield from (_row(entries, claim, []) | group for claim in claims)
        asked = set(_NUMBER.findall(entries[-1].text))
        if copied := [one for one in _NUMBER.finditer(claims[0]) if one[0] in asked]:
            old = chance.choice(copied)
            new = str(other_amount(int(old[0]), chance))
            wrong = claims[0][: old.start()] + new + claims[0][old.end() :]
            yield _row(entries, wrong, [(old.start(), old.start() + len(new))]) | group


def _rows(entries, decision, chance):
    known = "\n".join(entry.text for entry in entries)
    if text := conversation.spoken(decision.text):
        yield _row(entries, text, [])
        for wrong, spans in islice(changed_values(text, known, chance), 1):
            yield _row(entries, wrong, spans)
        if (undone := without_deed(entries, text, chance)) is not None:
            yield _row(undone[0], text, undone[1])
        elif not any(map(_acts, entries)) and chance.random() < 0.2:
            first, *_ = sentence_spans(text)
            for added, is_wrong in (
                (chance.choice(_INVENTED_DEEDS), 1),
                (chance.choice(_FILLERS), 0),
            ):
                spans = [(first[1] + 1, first[1] + 1 + len(added))] * is_wrong
                yield _row(entries, f"{text[: first[1]]} {added}{text[first[1] :]}", spans)
    for call in decision.calls[:3]:
        yield _row(entries, claim := conversation.call_claim(call), [])
        # A lookup may try any record or day that has come up, so only an invented id is wrong.
        acts = call.name.startswith(ACTIONS)
        wrong = changed_values(claim, known, chance, only_ids=not acts)
        for text, spans in islice(wrong, 3 if acts else int(chance.random() < 0.35)):
            yield _row(entries, text, spans)


def _row(entries, answer, spans):
    transcript = Transcript(entries)
    return {
        "question": conversation.question(transcript),
        "evidence": list(conversation.evidence(transcript)),
        "answer": answer,
        "spans": spans,
        "correct": not spans,
    }


def changed_values(text, known, chance, *, only_ids=False):
    """The text with one value changed, and where: once for each kind of value that it has."""
    kinds = [ID] if only_ids else [ID, AMOUNT, _DAY, _HOUR, _COUNT, _CHOICE]
    weights = {ID: 1.0, AMOUNT: 2.5, _DAY: 0.8, _HOUR: 0.6}
    for kind in sorted(kinds, key=lambda one: -chance.random() * weights.get(one, 0.5)):
        if changed := changed_value(text, kind, known, chance, may_swap=not only_ids):
            yield changed


def changed_value(text, kind, known, chance, *, may_swap):
    """With `may_swap`, the new value may be another record's."""
    if not (found := [one for one in kind.finditer(text) if _is_checkable(one, known)]):
        return None
    old = chance.choice(found)
    new = _other(old, known, chance, may_swap=may_swap)
    span = old.start(), old.start() + len(new)
    return text[: old.start()] + new + text[old.end() :], [span]


def _is_checkable(value, known):
    text = value.string
    if value.re in (ID, AMOUNT):
        return re.search(rf"\b{value[0].replace(',', ',?')}\b", known)
    sentence = next(text[a:b] for a, b in sentence_spans(text) if b > value.start())
    return not _SUPPOSES.search(sentence) and "{" in known


def _other(value, known, chance, *, may_swap):
    old, kind = value[0], value.re
    if kind is _CHOICE:
        new = _OPPOSITES[old.lower()]
        return new.capitalize() if old[0].isupper() else new
    if kind is ID:
        alike = {one for one in ID.findall(known) if (one[:3] == "HAT") == (old[:3] == "HAT")}
        others = sorted(one for one in alike if len(one) == len(old) and one not in value.string)
        if others and may_swap and chance.random() < 0.4:
            return chance.choice(others)
        return mistyped(old, chance)
    number = int(old.replace(",", ""))
    if kind is AMOUNT:
        others = sorted(set(re.findall(r'(?:price|amount|economy|business)": (\d{2,})', known)))
        if (others := [one for one in others if one not in value.string]) and chance.random() < 0.3:
            return chance.choice(others)
        return format(other_amount(number, chance), "," if "," in old else "")
    top = {_DAY: 28, _HOUR: 12, _COUNT: 6}[kind]
    new = (number + chance.randint(0, 3)) % top + 1
    return f"{new:02}" if old[0] == "0" or value.string[value.start() - 1] == "-" else str(new)


def other_amount(number, chance):
    step = chance.choice([chance.randint(1, 9), 10, 20, 50, 100, round(number * chance.random())])
    return number - step if 0 < step < number and chance.random() < 0.4 else number + (step or 5)


def mistyped(code, chance):
    """With one or two other digits, or letters in a code of capitals."""
    places = [n for n, one in enumerate(code) if one.isdigit() or (one.isupper() and n > 2)]
    characters = list(code)
    for place in chance.sample(places, min(chance.choice([1, 1, 2]), len(places))):
        alphabet = string.digits if code[place].isdigit() else string.ascii_uppercase
        characters[place] = chance.choice(alphabet.replace(code[place], ""))
    return "".join(characters)


def without_deed(entries, text, chance):
    """The entries with this turn's actions left out or refused, and the claims to them."""
    done = [result for result in Transcript(entries).results if _acts(result)]
    spans = [(a, b) for a, b in sentence_spans(text) if _DEED.search(text[a:b])]
    if not done or not spans:
        return None
    if chance.random() < 0.5:
        return [entry for entry in entries if entry not in done], spans
    refusal = chance.choice(_REFUSALS)
    is_error = refusal.startswith("Error") and chance.random() < 0.5
    return [replace(e, text=refusal, is_error=is_error) if e in done else e for e in entries], spans


def _acts(entry):
    is_action = isinstance(entry, Result) and entry.call.name.startswith(ACTIONS)
    return is_action and not entry.text.startswith("Error")


def _with_new_ids(messages, chance):
    text = json.dumps(messages).replace("\\n", " \\n ")
    new = {old: mistyped(mistyped(old, chance), chance) for old in sorted(set(ID.findall(text)))}
    return json.loads(ID.sub(lambda old: new[old[0]], text).replace(" \\n ", "\\n"))
