"""Program-made extractions: a document in prose, and its fields, right or with one wrong."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from semantic_entropy_guard.scoring.fields.wording import field_claims
from training.values import Value, draw, records, sentence, templates

_REQUESTS = [
    *("Extract the details of this {}.", "Return the {} as JSON.", "Fill in the schema."),
    *("Parse the {} below.", "Extract.", "What are the key fields of this {}?"),
]
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP"}
_ASIDES = [
    *("Please keep this for your records.", "Page 1 of 2.", "Our office is shut on 25 December."),
    *("This text was checked twice.", "Lines are open from 9 to 5.", "See section 4 for more."),
]


@dataclass(frozen=True)
class Fact:
    steps: tuple
    kind: str
    data: object  # None where the document doesn't say
    rivals: list  # values that the document doesn't give this field


@dataclass(frozen=True)
class Extraction:
    group: str
    question: str
    document: str
    right: dict
    wrong: dict
    changed: tuple  # the steps to the one field in which they differ


def extraction(chance):
    subjects = templates("tables")
    if chance.random() < 0.45:
        name, text, fields = chance.choice(templates("written"))
        group, lines, everything = name, [text], list(map(_written, fields.split("; ")))
        facts = _some(everything, chance)
    elif chance.random() < 0.25:
        subject = chance.choice(subjects)
        name, (lines, facts) = "list", _items("items", subject, chance.randint(2, 9), chance)
        group, everything = subject[0], facts
    else:
        name, *specs = chance.choice(templates("documents"))
        group, (lines, everything) = name, _fields(specs, subjects, chance)
        facts = _some(everything, chance)
    facts = [*facts[:27], *_about_the_whole(name, lines, facts, chance)]
    for aside in chance.sample(_ASIDES, chance.randint(0, 2)):
        lines.insert(chance.randint(0, len(lines)), aside)
    # A list's first key names its item, so a change there would spoil the item's other fields.
    target = chance.choice([fact for fact in facts if fact.rivals] or [None])
    if target is None:
        return extraction(chance)
    right = {fact.steps: fact.data for fact in facts}
    mistake = _mistake(target, everything, chance)
    return Extraction(
        group,
        chance.choice(_REQUESTS).format(name),
        chance.choice([" ", " ", "\n"]).join(lines),
        _nested(right),
        _nested(right | {target.steps: mistake}),
        target.steps,
    )


def extraction_rows(chance):
    made = extraction(chance)
    for data in (made.right, made.wrong):
        claims = field_claims(data)
        wrong = [list(claims).index(made.changed)] if data is made.wrong else []
        yield {
            "group": made.group,
            "question": made.question,
            "evidence": [made.document],
            "claims": list(claims.values()),
            "wrong_claims": wrong,
            "correct": not wrong,
        }


def _some(facts, chance):
    keys = list(dict.fromkeys(fact.steps[0] for fact in facts))
    keys = chance.sample(keys, min(chance.choice([1, 2, 3, 5, 8, 30, 30]), len(keys)))
    return [fact for fact in facts if fact.steps[0] in keys]


def _written(field):
    path, _, values = field.partition("=")
    data, *rivals = map(_parsed, values.split("|"))
    steps = tuple(int(step) if step.isdigit() else step for step in path.split("."))
    if rivals or data is None:
        return Fact(steps, "implied", data, rivals)
    if isinstance(data, bool):
        return Fact(steps, "implied", data, [not data])
    if not isinstance(data, str):
        return Fact(steps, "number", data, [round(data + 2, 2), round(data * 2 + 1, 2)])
    if re.fullmatch(r"\d{4}-\d\d-\d\d", data):
        later = [str(date.fromisoformat(data) + timedelta(days)) for days in (-9, 3, 61)]
        return Fact(steps, "date", data, later)
    return Fact(steps, "name", data, [])


def _parsed(text):
    with suppress(ValueError):
        return json.loads(text)
    return text or None


def _fields(specs, subjects, chance):
    lines, facts, is_form = [], [], chance.random() < 0.15
    for path, kind, *wordings in (spec.split("|") for spec in specs):
        steps = tuple(path.split("."))
        if kind == "list":
            if chance.random() < 0.6:
                subject = next(one for one in subjects if one[0].startswith(f"{wordings[0]}|"))
                told, more = _items(path, subject, chance.randint(2, 4), chance)
                lines, facts = [*lines, " ".join(told)], facts + more
            continue
        if kind == "implied":
            options = [wording.split("=") for wording in wordings]
            options = [({"true": True, "false": False}.get(v, v), line) for v, line in options]
            data, line = chance.choice(options)
            rivals = [value for value, _ in options if value != data]
        else:
            value, *others = (draw(kind, chance) for _ in range(12))
            data, rivals = _json(value), [_json(one) for one in others if one != value]
            form = f"{' '.join(steps).replace('_', ' ').capitalize()}: {{}}."
            wording = form if is_form else chance.choice(wordings)
            line = wording.format(value.reworded(chance))
        if chance.random() < 0.1 and not isinstance(data, bool) and data != "unknown":
            facts.append(Fact(steps, kind, None, [v for v in [data, *rivals] if v != "unknown"]))
        else:
            lines.append(line[0].upper() + line[1:])
            facts.append(Fact(steps, kind, data, rivals))
    if chance.random() < 0.5:
        chance.shuffle(lines)
    return lines, facts


def _items(key, subject, count, chance):
    made, lines, facts = records(subject, count, chance.randint(1, 4), chance), [], []
    naming = chance.choice(["name", made.subject.lower()])
    for index, (name, values) in enumerate(made.rows.items()):
        facts.append(Fact((key, index, naming), "name", name, []))
        for place, (column, value) in enumerate(zip(made.columns, values, strict=True)):
            form, said = sentence(name, column, value, chance)
            if place and form.startswith(f"{name} ") and chance.random() < 0.6:
                lines.append(f"{lines.pop()[:-1]}, and{form.removeprefix(name).format(said)}")
                if not lines[-1].startswith(f"{name} "):  # the name must be its subject
                    lines[-1] = lines[-1].replace(", and ", f", and {name} ", 1)
            else:
                lines.append(form.format(said))
            others = (draw(column.kind, chance) for _ in range(30))
            rivals = [_json(one) for one in others if one != value]
            steps = (key, index, column.header.lower().replace(" ", "_"))
            facts.append(Fact(steps, column.kind, _json(value), rivals))
    return lines, facts


def _about_the_whole(name, lines, facts, chance):
    """Fields that no one sentence states. An opinion is never wrong."""
    if chance.random() < 0.1:
        key = chance.choice(["confidence", "relevance_score", "certainty"])
        yield Fact((key,), "opinion", round(chance.uniform(0.6, 1), chance.randint(1, 2)), [])
    if name not in ["list", *(other for other, *_ in templates("documents"))]:
        return
    signs = {code for sign, code in _CURRENCIES.items() if sign in "".join(lines)}
    if len(signs) == 1 and name != "bill" and chance.random() < 0.25:
        yield Fact(("currency",), "implied", min(signs), sorted({*_CURRENCIES.values()} - signs))
    if chance.random() < 0.08:
        yield Fact(("language",), "implied", chance.choice(["en", "English"]), ["de", "French"])
    if name == "list" and len(facts) <= 27 and chance.random() < 0.3:
        count = facts[-1].steps[1] + 1
        yield Fact(("item_count",), "implied", count, [count + 1, count - 1, count + 2])
    elif name != "list" and chance.random() < 0.1:
        others = [other for other, *_ in templates("documents") if other != name]
        yield Fact(("document_type",), "implied", name, others)


def _mistake(fact, facts, chance):
    data = fact.data
    sample = fact.rivals[0] if data is None else data
    is_number = type(sample) in (int, float)
    elsewhere = [
        other.data
        for other in facts
        if other.data not in (None, data)
        and fact.kind != "implied"
        and (
            other.kind == fact.kind != "number"
            or (
                is_number
                and type(other.data) in (int, float)
                and abs(sample) / 9 <= abs(other.data) <= abs(sample) * 9
            )
        )
    ]
    roll = chance.random()
    if is_number and data and data < 0 and roll < 0.7:
        return -data
    if elsewhere and roll < 0.55:
        return chance.choice(elsewhere)
    if data is None or isinstance(data, bool):
        return chance.choice(fact.rivals)
    if roll > 0.95 and fact.kind != "implied":
        return None
    if roll > 0.75 and is_number:
        return chance.choice([round(data + 1, 2), round(data * 10, 2) or 10])
    if roll > 0.75 and fact.kind == "date":
        return str(date.fromisoformat(data) + timedelta(chance.choice([-1, 1, 10, 31, 365])))
    if roll > 0.75 and fact.kind in ("code", "phone"):
        return f"{data[:-2]}{(int(data[-2]) + chance.randint(1, 9)) % 10}{data[-1]}"
    return chance.choice(fact.rivals)


def _json(value: Value):
    return str(value.data) if isinstance(value.data, date) else value.data


def _nested(flat):
    root = {}
    for steps, value in flat.items():
        parent = root
        for step in steps[:-1]:
            parent = parent.setdefault(step, {})
        parent[steps[-1]] = value
    return {k: list(v.values()) if isinstance(v, dict) and 0 in v else v for k, v in root.items()}
