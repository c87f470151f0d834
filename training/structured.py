"""Program-made examples on tables, query results, relative dates and extractions.

They come in pairs, one right and one wrong, which differ in as little as they can.
"""

import csv
import io
import json
import random
import re
from datetime import date, timedelta

from semantic_entropy_guard.text.tables import markdown_tables
from training.extractions import extraction_rows
from training.values import DATE_FORMS, draw, number, records, sentence, templates

_TICKS = [("Yes", "No"), ("Yes", "No"), ("✅", "❌"), ("✓", "✗"), ("yes", "no")]
_BEFORE = ["", "", "Table 2: {} overview.", "The figures below were updated in 2025.", "## {} data"]
_AFTER = ["", "", "All values are subject to change.", "Ask the office if you need more detail."]
_LEADS = ["", "", "", "According to the table: ", "Sure. ", "I checked. ", "From the data: "]
_MARKED = re.compile("<u>(.*?)</u>")


def examples(data=None):
    """`data` is unused: nothing here comes from a data set."""
    chance = random.Random(0)
    pairs = {
        **{_cell: 750, _several_cells: 300, _comparison: 180, _total: 120, _table_answer: 300},
        **{_query_result: 230, _relative_date: 170, extraction_rows: 1100},
    }
    return [row for make, count in pairs.items() for _ in range(count) for row in make(chance)]


def _row(group, question, evidence, marked):
    """`<u>` marks what is unsupported."""
    spans = [
        (found.start() - 7 * count, found.end() - 7 * (count + 1))
        for count, found in enumerate(_MARKED.finditer(marked))
    ]
    answer = _MARKED.sub(r"\1", marked)
    row = {"group": group, "question": question, "evidence": evidence, "answer": answer}
    return row | {"spans": spans, "correct": not spans}


def _table(chance, sizes=(2, 3, 3, 4, 4, 5, 6, 8, 12, 20, 40)):
    subject = chance.choice(templates("tables"))
    return records(subject, chance.choice(sizes), chance.randint(2, 6), chance)


def _grid(table, chance):
    """The cells as text, with units either in the header or in each cell."""
    ticks, in_header = chance.choice(_TICKS), chance.random() < 0.5
    units = [value.unit if in_header else "" for value in next(iter(table.rows.values()))]
    case = chance.choice([str, str, str.title])
    header = [
        case(column.header) + f" ({unit})" * bool(unit)
        for column, unit in zip(table.columns, units, strict=True)
    ]

    def cell(value):
        if isinstance(value.data, bool):
            return ticks[not value.data]
        return value.bare if in_header else value.text

    return [[table.subject, *header], *([n, *map(cell, row)] for n, row in table.rows.items())]


def _transposed(grid, chance):
    (_, *names), *rows = map(list, zip(*grid, strict=True))
    return [[chance.choice(["", "Feature", "Item", "Attribute"]), *names], *rows]


def _markdown(grid):
    lines = [f"| {' | '.join(row)} |" for row in grid]
    return "\n".join([lines[0], "|" + "---|" * len(grid[0]), *lines[1:]])


def _html(grid):
    rows = ("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in grid)
    return f"<table>{''.join(rows)}</table>"


def _csv(grid):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(grid)
    return text.getvalue()


def _records(grid):
    keys = [key.lower().replace(" ", "_") for key in grid[0]]
    return [dict(zip(keys, row, strict=True)) for row in grid[1:]]


def _evidence(table, chance):
    grid = _grid(table, chance)
    if len(grid) <= 6 and chance.random() < 0.3:
        grid = _transposed(grid, chance)
    forms = [
        *(_markdown(grid), _markdown(grid), _html(grid), _csv(grid)),
        *(json.dumps(_records(grid), ensure_ascii=False), repr(_records(grid))),
        *("\n".join(cell for row in grid for cell in row), "\n".join(map(" ".join, grid))),
    ]
    if len(grid) <= 9:  # in a longer one, the header would be out of the model's sight
        forms += [" ".join(cell for row in grid for cell in row)] * 2
    parts = chance.choice(_BEFORE).format(table.subject), chance.choice(forms)
    evidence = ["\n\n".join(filter(None, [*parts, chance.choice(_AFTER)]))]
    if chance.random() < 0.15 and (other := _table(chance, [3])).subject != table.subject:
        evidence.insert(chance.randint(0, 1), _markdown(_grid(other, chance)))
    return evidence


def _neighbour(table, name, place, chance):
    """Another value for a cell: mostly from the next row or column, and else invented."""
    names, right, kind = list(table.rows), table.rows[name][place], table.columns[place].kind
    at = names.index(name)
    found = [table.rows[other][place] for other in names[max(at - 1, 0) : at + 2]]
    if right.is_number:
        beside = [one for one in table.rows[name][max(place - 1, 0) : place + 2] if one.is_number]
        found += [_in_unit_of(right, one) for one in beside if one.data != right.data]
    found = [one for one in found if one.data != right.data]
    while not found or chance.random() < 0.08:
        found = [one for one in [draw(kind, chance)] if one.data != right.data]
    return chance.choice(found)


def _in_unit_of(right, other):
    text = right.text.lstrip("-").replace(right.bare.lstrip("-"), other.bare, 1)
    return type(right)(other.data, other.bare, text, right.unit)


def _said(name, column, value, seed, *, wrong=False):
    form, said = sentence(name, column, value, random.Random(seed))
    return form.format(f"<u>{said}</u>" if wrong else said)


def _cell(chance):
    table = _table(chance)
    name, place = chance.choice(list(table.rows)), chance.randrange(len(table.columns))
    column, evidence, seed = table.columns[place], _evidence(table, chance), chance.random()
    label, lead, style = column.header.lower(), chance.choice(_LEADS), chance.random()
    questions = [
        f"What is the {label} of {name}?",
        f"{name} {label}?",
        f"Give me {name}'s {label}.",
    ]
    question = f"Does {name} have {label}?" if column.kind == "yes" else chance.choice(questions)
    short = "{}." if column.kind == "yes" else chance.choice(["{}", "It is {}.", "That's {}."])
    right, other = table.rows[name][place], _neighbour(table, name, place, chance)
    if style > 0.88 and [row[place] for row in table.rows.values()].count(right) == 1:
        question = f"Which {table.subject.lower()} has {label} {right.text}?"
        rival = chance.choice([one for one in table.rows if one != name])
        answers = [short.format(name), short.format(f"<u>{rival}</u>")]
    elif style < 0.25:
        answers = [short.format(right.text), short.format(f"<u>{other.text}</u>")]
    else:
        answers = [lead + _said(name, column, v, seed, wrong=v is other) for v in (right, other)]
    return [_row(table.subject, question, evidence, answer) for answer in answers]


def _several_cells(chance):
    table = _table(chance)
    names = chance.sample(list(table.rows), chance.randint(1, 2))
    places = chance.sample(range(len(table.columns)), chance.randint(2, min(4, len(table.columns))))
    cells = [(name, place, chance.random()) for name in names for place in places]
    question = chance.choice(["Tell me about {}.", "Describe {}.", "What do we know of {}?"])
    evidence, rows, link = _evidence(table, chance), [], chance.choice([". It ", " and ", ""])
    is_list = len(names) == 1 and chance.random() < 0.35
    for spoilt in (None, chance.choice(cells)):
        text, last = f"Details of {names[0]}:" * is_list, None
        for name, place, seed in cells:
            wrong = (name, place, seed) == spoilt
            value = _neighbour(table, name, place, chance) if wrong else table.rows[name][place]
            line = _said(name, table.columns[place], value, seed, wrong=wrong)
            leads = line.startswith(f"{name} ")
            if is_list:
                said = f"<u>{value.text}</u>" if wrong else value.text
                text += f"\n- {table.columns[place].header}: {said}"
            elif link and leads and last == name:
                text = text[:-1] + link + line.removeprefix(f"{name} ")
            else:
                text = f"{text} {line}".strip()
            last = name if leads else None
        rows.append(_row(table.subject, question.format(" and ".join(names)), evidence, text))
    return rows


def _numeric_column(chance, sizes):
    """A table, and one of its columns whose numbers all differ."""
    while True:
        table = _table(chance, sizes)
        place = chance.randrange(len(table.columns))
        values = {name: row[place] for name, row in table.rows.items()}
        if len({one.data for one in values.values() if one.is_number}) == len(values) > 1:
            return table, table.columns[place], values


def _comparison(chance):
    table, column, values = _numeric_column(chance, [2, 3, 4, 5])
    label, is_high = column.header.lower(), chance.random() < 0.5
    ranked = sorted(values, key=lambda name: values[name].data, reverse=is_high)
    if chance.random() < 0.5:
        word = "highest" if is_high else "lowest"
        question, first, second = f"Which has the {word} {label}?", ranked[0], ranked[1]
        form = chance.choice([f"{{0}} has the {word} {label}", f"The {word} is {{0}}, at {{2}}"])
    else:
        first, second = sorted(chance.sample(ranked, 2), key=ranked.index)
        question = f"Compare the {label} of {' and '.join(sorted([first, second]))}."
        form = f"{{0}} has a {'higher' if is_high else 'lower'} {label} than {{1}}"
        form += chance.choice(["", " ({2} against {3})"])
    right, wrong = (
        form.format(a, b, values[a].text, values[b].text)
        for a, b in ((first, second), (second, first))
    )
    evidence = _evidence(table, chance)
    return [_row(table.subject, question, evidence, a) for a in (f"{right}.", f"<u>{wrong}</u>.")]


def _total(chance):
    table, column, values = _numeric_column(chance, [2, 3, 4, 6])
    (a, high), (b, low) = sorted(chance.sample(list(values.items()), 2), key=lambda v: -v[1].data)
    label, is_sum = column.header.lower(), chance.random() < 0.6
    result = high.data + low.data if is_sum else high.data - low.data
    question = f"What is the {'combined' if is_sum else 'difference in'} {label} of {a} and {b}?"
    ending = chance.choice(["{} in total", "together {}"] if is_sum else ["a difference of {}"])
    form = chance.choice(
        [
            f"{a} has {high.text} and {b} has {low.text}, so that is {ending}.",
            f"{high.text} {'+' if is_sum else '-'} {low.text} = {{}}",
            f"The {label} is {high.text} for {a} and {low.text} for {b}: {ending}.",
        ]
    )
    slip = chance.choice([-1, 1]) * max(1, round(abs(result) * chance.uniform(0.03, 0.4)))
    right, wrong = (number(column.kind, amount).text for amount in (result, result + slip))
    evidence = _evidence(table, chance)
    return [
        _row(table.subject, question, evidence, form.format(v)) for v in (right, f"<u>{wrong}</u>")
    ]


def _table_answer(chance):
    table = _table(chance, [2, 3, 4, 5, 8, 20])
    evidence, (header, *body) = _evidence(table, chance), _grid(table, chance)
    places = [0, *chance.sample(range(1, len(header)), chance.randint(2, min(4, len(header) - 1)))]
    shown = sorted(chance.sample(body, min(len(body), chance.randint(2, 4))), key=body.index)
    right = [[row[place] for place in places] for row in [header, *shown]]
    question = chance.choice(["Compare {} in a table.", "Show {} side by side.", "Tabulate {}."])
    question = question.format(", ".join(row[0] for row in shown))
    wrong, roll = [list(row) for row in right], chance.random()
    if roll < 0.15:
        wrong[1][0], wrong[2][0] = wrong[2][0], wrong[1][0]
        wrong[1], wrong[2] = wrong[2], wrong[1]
    elif roll < 0.3:
        for row in wrong[1:]:
            row[1], row[2] = row[2], row[1]
    while wrong == right:
        row, place = chance.randrange(1, len(right)), chance.randrange(1, len(places))
        wrong[row][place] = chance.choice(body)[chance.choice([places[place]] * 9 + places[1:])]
        if len({cell for line in body for cell in line[1:]}) == 1:
            return _table_answer(chance)
    if chance.random() < 0.4:
        seed = chance.random()
        right, wrong = (_transposed(grid, random.Random(seed)) for grid in (right, wrong))
    lead, rows = chance.choice(["", "Here you go:\n\n", "Here is how they compare:\n\n"]), []
    for grid in (right, wrong):
        row = _row(table.subject, question, evidence, lead + _markdown(grid))
        lines = zip(next(markdown_tables(row["answer"])).rows, right, strict=True)
        spans = [c.span for line, to in lines for c, t in zip(line, to, strict=True) if c.text != t]
        rows.append(row | {"spans": spans, "correct": not spans})
    return rows


def _query_result(chance):
    table, column, values = _numeric_column(chance, [2, 3, 4, 5])
    noun, label, seed = table.subject.lower(), column.header.lower(), chance.random()
    (name, value), (other, rival), *_ = chance.sample(list(values.items()), len(values))
    key, limit = label.replace(" ", "_"), min(one.data for one in values.values()) // 2
    condition = f"FROM {noun}s WHERE {key} > {limit}"
    which = f"{noun}s with {label} above {limit}"
    match chance.choice(["count", "count", "empty", "value", "rows", "names"]):
        case "count":
            count = chance.choice([0, chance.randint(2, 12), chance.randint(13, 900)])
            question, query = f"How many {which} are there?", f"SELECT COUNT(*) {condition}"
            form = chance.choice([f"There are {{}} {which}.", "{}", f"I found {{}} {noun}s."])
            said = number("0 9", count).reworded(chance) if count or form == "{}" else "no"
            wrong = chance.choice([count + 1, count + chance.randint(2, 30), 1])
            result, answers = [(count,)], [form.format(said), form.format(f"<u>{wrong}</u>")]
        case "empty":
            question, query = f"Are there any {which}?", f"SELECT name {condition}"
            none = chance.choice([f"There are no {which}", f"No {noun}s match", "None were found"])
            some = chance.choice([f"Yes, {name} is one", f"I found {name} among the {which}"])
            result = chance.choice([[], [], [(name,)]])
            true, false = (some, none) if result else (none, some)
            answers = [f"{true}.", f"<u>{false}</u>."]
        case "value":
            question = f"What is the {label} of {name}?"
            query, result = f"SELECT {key} FROM {noun}s WHERE name = '{name}'", [(value.data,)]
            forms = [f"The {label} of {name} is {{}}.", "It is {}.", f"{name}: {{}}"]
            form = chance.choice(forms)
            answers = [form.format(value.bare), form.format(f"<u>{rival.bare}</u>")]
        case "rows":
            question, query = f"List the {which}.", f"SELECT name, {key} {condition}"
            result = [(one, found.data) for one, found in values.items()]
            form = random.Random(seed).choice(["{} ({})", "{} with {}", "{} at {}"])
            told = ", ".join(form.format(one, found.bare) for one, found in values.items())
            spoilt = form.format(name, f"<u>{rival.bare}</u>")
            told = f"There are {len(values)}: {told}."
            answers = [told, told.replace(form.format(name, value.bare), spoilt, 1)]
        case _:
            question, query = f"Which are the {which}?", f"SELECT name {condition}"
            result = [(one,) for one in values if one != other]
            told = f"The query found {' and '.join(one for (one,) in result)}."
            answers = [told, told.replace(name, f"<u>{other}</u>", 1)]
    forms = [[f"{result}"], [query, f"{result}"], [f"SQLQuery: {query}\nSQLResult: {result}"]]
    evidence = chance.choice([*forms, [f"SQL: {query}\nSQL Response: {result}"]])
    return [_row(table.subject, question, evidence, answer) for answer in answers]


def _relative_date(chance):
    today = date(2023, 1, 1) + timedelta(chance.randrange(1800))
    offset, other = chance.sample(chance.choice([[-1, 0, 1], [-1, 0, 1, 2], [1, 2, 3, 4, 5, 6]]), 2)
    event = chance.choice(["delivery", "appointment", "flight", "payment", "exam", "renewal"])
    form, by_weekday = chance.choice(DATE_FORMS), chance.random() < 0.5
    now = chance.choice(["Today is {}.", "Current date: {}", "Today's date is {}.", "Today: {}"])
    now = now.format(f"{today:{chance.choice(DATE_FORMS)}}")

    def relative(days):
        later = f"on {today + timedelta(days):%A}" if by_weekday else f"in {days} days"
        return {-1: "yesterday", 0: "today", 1: "tomorrow"}.get(days, later)

    def absolute(days):
        return f"{today + timedelta(days):{form}}"

    if chance.random() < 0.7:
        record = {"id": draw("code", chance).text, f"{event}_date": absolute(offset)}
        fact = chance.choice([json.dumps(record), f"The {event} is set for {absolute(offset)}."])
        right, wrong = relative(offset), relative(other)
    else:
        fact = f"The {event} is {relative(offset)}."
        right, wrong = absolute(offset), absolute(other)
    said = chance.choice([f"Your {event} date is {{}}.", f"The {event} is scheduled: {{}}.", "{}"])
    evidence = chance.choice([[now, fact], [fact, now], [f"{now}\n{fact}"]])
    answers = said.format(right), said.format(f"<u>{wrong}</u>")
    return [_row(event, f"When is my {event}?", evidence, answer) for answer in answers]
