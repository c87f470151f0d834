"""Fills in `agent_scenarios.txt`, whose first lines give its format. Model-written and labelled."""

import json
import random
import re
import string
from datetime import date, timedelta
from pathlib import Path

from semantic_entropy_guard.agents import conversation, notices
from semantic_entropy_guard.agents.transcript import Result, Said, ToolCall

_FILLINGS, _SHARE_KEPT = 19, 0.5
_CHOICE = re.compile(r"«([^«»]*)»")
_ROLES = {"S": "system", "U": "user", "A": "assistant"}
# A record, its ids' prefix, three things that it can be for, a team, and a field that permits.
_DOMAINS = [
    ("order", "#W", "Desk Lamp/Water Bottle/Office Chair", "returns", "returnable"),
    ("order", "ORD-", "Running Shoes/Backpack/Electric Kettle", "warehouse", "refundable"),
    ("invoice", "INV-", "Team plan/Storage add-on/Extra seats", "finance", "refundable"),
    ("booking", "BK", "Double Room/Garden Suite/Breakfast", "front desk", "is_refundable"),
    ("bill", "B", "Unlimited Plus/Roaming Pass/Data Top-up", "network", "refund_eligible"),
    ("ticket", "TK-", "Stalls Seat/Balcony Seat/Parking", "box office", "can_refund"),
    ("rental", "R", "Compact Car/Child Seat/Roof Box", "fleet", "refund_allowed"),
    ("subscription", "sub_", "Family plan/Sports Pack/Kids Pack", "accounts", "refundable"),
    ("purchase", "P-", "Yoga Course/Swim Pass/Locker", "membership", "eligible_for_refund"),
    ("shipment", "SH", "Express Parcel/Insurance/Packing", "claims", "refundable"),
]
_FIRST = "Amara Ben Chloe Dmitri Elena Farid Grace Hiro Ines Jonas Kavya Liam Mei Noor Yusuf"
_LAST = "Alvarez Brown Chen Davis Eze Fischer Gupta Haddad Ito Jensen Kovacs Lopez Moore Rossi"
_CITIES = "Austin Boston Denver Leeds Lyon Osaka Perth Porto Seattle Toronto"
_STREETS = "Elm Street/Harbour Road/Maple Drive/Mill Lane/Park Avenue/Sunset Drive"


def examples():
    """Each scenario's name, with the entries, an answer and its unsupported spans."""
    text = Path(__file__).with_suffix(".txt").read_text("utf-8")
    for scenario in text.split("\n## ")[1:]:
        name, *lines = filter(None, scenario.splitlines())
        for filling in range(_FILLINGS):
            chance = random.Random(f"{name}/{filling}")
            slots, entries = _slots(chance), []
            for line in lines:
                while _CHOICE.search(line):
                    line = _CHOICE.sub(lambda one, c=chance: c.choice(one[1].split("|")), line)
                mark, _, rest = string.Template(line).substitute(slots).partition(" ")
                if mark not in ("+", "-", "+T", "-T"):
                    entries += [_entry(mark, rest)] if rest else []
                elif chance.random() < _SHARE_KEPT:
                    yield f"scenario/{name}", (list(entries), *_answer(mark, rest))


def _entry(mark, text):
    if mark in _ROLES:
        return Said(_ROLES[mark], text.replace("\\n", "\n"))
    call, _, output = text.partition(" => ")
    return Result(_call(call), notices.UNCHECKED if mark == "B" else output, is_error=mark == "E")


def _call(text):
    name, _, arguments = text.partition(" ")
    return ToolCall(name, json.loads(arguments))


def _answer(mark, text):
    is_call = mark.endswith("T")
    text = conversation.call_claim(_call(text)) if is_call else text.replace("\\n", "\n")
    text = text.replace(".0~", "~")  # as a right call's whole amounts are written
    answer, spans = "", []
    for number, part in enumerate(text.split("~")):
        spans += [(len(answer), len(answer + part))] * (number % 2)
        answer += part
    return answer, spans or [(0, len(answer))] * mark.startswith("-")


def _slots(chance):
    thing, prefix, items, team, flag = chance.choice(_DOMAINS)
    slots = {"thing": thing, "Thing": thing.title(), "team": team, "flag": flag}
    slots |= {"first": chance.choice(_FIRST.split()), "last": chance.choice(_LAST.split())}
    slots["email"] = (
        f"{slots['first']}.{slots['last']}{chance.randint(10, 9999)}@example.com".lower()
    )
    slots["user"] = f"{slots['first']}_{slots['last']}_{chance.randint(1000, 9999)}".lower()
    digits, start = chance.randint(4, 7), date(2024, 1, 1) + timedelta(chance.randrange(1000))

    def numbers(length):
        return map(str, chance.sample(range(10 ** (length - 1), 10**length), 3))

    cents = [chance.randint(900, 60_000) for _ in range(3)]
    cents = sorted(cents if chance.random() < 0.6 else [one // 100 * 100 for one in cents])
    days = [start + timedelta(n) for n in sorted(chance.sample(range(25), 3))]
    spoken = chance.choice(["{0:%B} {0.day}", "{0:%B} {0.day}, {0.year}", "{0.day} {0:%B}"])
    for name, values in {
        "id": [prefix + one for one in numbers(digits)],
        "sku": numbers(chance.choice([6, 10])),
        "card": numbers(4),
        "zip": numbers(5),
        "phone": [f"555-{chance.randint(100, 999)}-{one}" for one in numbers(4)],
        "item": chance.sample(items.split("/"), 3),
        "city": chance.sample(_CITIES.split(), 3),
        "street": [f"{chance.randint(2, 990)} {s}" for s in chance.sample(_STREETS.split("/"), 3)],
        "n": chance.sample(range(2, 10), 3),
        "k": sorted(chance.sample(range(10, 60), 3)),
        "iso": days,
        "day": map(spoken.format, days),
    }.items():
        slots |= {f"{name}{place}": value for place, value in enumerate(values, 1)}
    amounts = {f"{place}": one for place, one in enumerate(cents, 1)}
    amounts |= {"sum": cents[0] + cents[1], "diff": cents[1] - cents[0], "all": sum(cents)}
    amounts |= {"times": cents[0] * slots["n1"]}
    for name, one in list(amounts.items()):
        amounts[f"{name}x"] = one + 100 * chance.choice([-5, -3, 2, 7, 10, 20, 45, 100])
    money = chance.choice(["${}", "${}", "${}", "**${}**", "{} USD"])
    for name, one in amounts.items():
        shown = f"{abs(one) / 100:,.2f}".removesuffix(".00" if len(thing) % 2 else "")
        slots |= {f"c{name}": abs(one), f"a{name}": abs(one) / 100, f"m{name}": money.format(shown)}
    last = slots["id1"][-2:]
    return slots | {"idx": slots["id1"][:-2] + f"{(int(last) + chance.randint(1, 98)) % 100:02}"}
