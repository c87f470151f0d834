"""Made-up values for the templates, and the ways that people write them."""

import tomllib
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path

TEMPLATES = Path(__file__).with_name("templates")
_SYLLABLES = "ba cor del fen gar hol is jor ka lin mar nor os pel quin ros sal tor ul ven wick zan"
_FIRST = "Ana Ben Chloe Dev Elif Femi Greta Hugo Ines Jon Kenji Lena Mei Noor Omar Priya Rosa Tom"
_LAST = "Abara Berg Costa Dunn Evans Fischer Gupta Haddad Ito Kim Lopez Moreau Novak Okafor Reid"
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_ENDINGS = {
    "company": ["Ltd", "Group", "Partners", "Inc", "House", "Trading", "GmbH"],
    "product": ["Pro", "Mini", "X", "S2", "300", "15", "Plus", "Air", "7", "II"],
    "title": ["Ridge", "Nights", "Road", "Spring", "Harbour", "Echo"],
}
DATE_FORMS = ["%Y-%m-%d", "%-d %B %Y", "%B %-d, %Y", "%-d %b %Y", "%b %-d, %Y"]


@cache
def templates(name):
    (found,) = tomllib.loads((TEMPLATES / f"{name}.toml").read_text("utf-8")).values()
    return found


@dataclass(frozen=True)
class Value:
    data: object  # as JSON would hold it
    bare: str  # as a cell has it, where the header has the unit
    text: str
    unit: str = ""

    @property
    def is_number(self):
        return type(self.data) in (int, float)

    def reworded(self, chance):
        if isinstance(self.data, date):
            return f"{self.data:{chance.choice(DATE_FORMS)}}"
        if type(self.data) is int and 0 <= self.data <= 12 and self.text == self.bare:
            return chance.choice([self.text, _NUMBER_WORDS.split()[self.data]])
        return self.text.replace(",", "") if self.is_number and chance.random() < 0.2 else self.text


def draw(kind, chance):
    """A kind is a name, "=one,of,these", or a range such as "$ 1.00 9.00 million"."""
    if kind == "date":
        day = date(2019, 1, 1) + timedelta(chance.randrange(3300))
        return Value(day, str(day), str(day))
    if kind == "yes":
        flag = chance.random() < 0.5
        return Value(flag, *["Yes" if flag else "No"] * 2)
    if " " in kind and not kind.startswith("="):
        parts = kind.split()
        low, high = parts[kind[0] in "$€£" :][:2]
        places = len(low.partition(".")[2])
        return number(kind, round(chance.uniform(float(low), float(high)), places or None))
    text = _text(kind, chance)
    return Value(text, text, text)


def number(kind, amount):
    parts = kind.split()
    currency = parts.pop(0) if kind[0] in "$€£" else ""
    low, high, *unit = parts
    grouping = "," if currency or float(high) > 9999 else ""
    digits = f"{abs(amount):{grouping}.{len(low.partition('.')[2])}f}"
    sign, suffix = "-" * (amount < 0), f" {unit[0]}".replace(" %", "%") if unit else ""
    text = f"{sign}{currency}{digits}{suffix}"
    return Value(amount, sign + digits, text, f"{currency}{suffix}".strip())


def _text(kind, chance):
    word = "".join(chance.sample(_SYLLABLES.split(), 2)).title()
    first, last = chance.choice(_FIRST.split()), chance.choice(_LAST.split())
    letters = "".join(chance.sample("ABCDEFGHKLMNPRSTVW", 2))
    if kind.startswith("="):
        return chance.choice(kind[1:].split(","))
    if kind in _ENDINGS:
        return f"{word} {chance.choice(_ENDINGS[kind])}"
    return {
        "word": word,
        "place": word + chance.choice(["", "ton", "by", "ford", "ia"]),
        "person": f"{first} {last}",
        "code": f"{letters}{chance.choice(['', '-'])}{chance.randint(100, 99999)}",
        "time": f"{chance.randint(6, 22):02}:{chance.randrange(0, 60, 5):02}",
        "email": f"{first}.{last}@example.org".lower(),
        "phone": f"555-{chance.randint(100, 999)}-{chance.randint(1000, 9999)}",
    }[kind]


@dataclass(frozen=True)
class Column:
    header: str
    kind: str
    predicate: str = ""


@dataclass(frozen=True)
class Records:
    """A table's content: `rows` maps each name to one value for each column."""

    subject: str
    columns: list
    rows: dict


def records(subject, count, width, chance):
    (noun, naming), *specs = (line.split("|") for line in subject)
    columns = [Column(*spec) for spec in specs]
    kept = sorted(chance.sample(range(len(columns)), min(width, len(columns))))
    columns = [columns[index] for index in kept]
    names = [draw(naming, chance).text for _ in range(count * 4)]
    if naming == "product" and chance.random() < 0.6:  # families, whose names differ in one word
        names = [f"{n.split()[0]} {e}" for n in names for e in chance.sample(_ENDINGS[naming], 2)]
    names = list(dict.fromkeys(names))[:count]
    return Records(noun, columns, {n: [draw(c.kind, chance) for c in columns] for n in names})


def sentence(name, column, value, chance):
    """With "{}" where the value goes, and the value as it is said there."""
    label = column.header.lower()
    if column.kind == "yes":
        forms = [("has", "has no"), ("comes with", "comes without"), ("offers", "does not offer")]
        return f"{name} {{}} {label}.", chance.choice(forms)[not value.data]
    forms = [
        *(f"The {label} of {name} is {{}}.", f"For {name}, the {label} is {{}}."),
        *(f"{name}'s {label} is {{}}.", f"{name} is listed with {label} {{}}."),
    ]
    if column.predicate and chance.random() < 0.65:
        forms = [f"{name} {column.predicate}."]
    return chance.choice(forms), value.reworded(chance)
