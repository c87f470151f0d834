import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.fields.comparison import compare, groups
from semantic_entropy_guard.scoring.fields.parsing import read_answer
from tests.support import ScriptedJudge


class NoModel:
    def judge(self, pairs):
        raise AssertionError(f"the judge was asked about {pairs}")

    embed = judge


def differing(answer, sample, schema=None, judge=None):
    comparer = Comparer(judge, None) if judge else Comparer(NoModel(), NoModel())
    fields = compare(answer, [sample], schema, comparer)
    return [field.place.path for field in fields if field.agreements[0] < 0.5]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1250, 1250.0),
        (1250, "1,250.00"),
        ("$1,250", 1250),
        (0.1, "0.10"),
        ("2024-03-03", "3 March 2024"),
        ("March 3rd, 2024", "03/03/2024"),
        ("03/04/2024", "2024-04-03"),
        ("2024-03-03T12:00:00Z", "2024-03-03T13:00:00+01:00"),
        ("14:30", "2:30 PM"),
        ("GB417229063", "GB 417 2290 63"),
        ("+1 (555) 010-2030", "+1 555 010 2030"),
        ("on_site", "On-site"),
        ("on_site", "on site"),
        (True, "true"),
        (None, "N/A"),
        ("", []),
        ({"a": None}, None),
    ],
)
def test_one_value_in_two_spellings_agrees_without_a_model(one, other):
    assert differing({"x": one}, {"x": other}) == differing({"x": other}, {"x": one}) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("007", "7"),
        ("007", 7),
        (3.5, 35),
        (-5, 5),
        ("$5", "€5"),
        (True, 1),
        (False, None),
        (0, None),
        ("2024-03-04", "2024-04-03"),
        ("03/04/2024", "04/03/2024"),
        ("2024-03-03T12:00:00Z", "2024-03-03T12:00:00+01:00"),
        ("OL-4417", "OL-4471"),
        ("aB3x", "Ab3X"),
        ("C++", "C#"),
        ("mW", "MW"),
        ("paid", "unpaid"),
        (10**30, 10**30 + 1),
        ([1, 2], [2, 1]),
        ("x", {"a": 1}),
    ],
)
def test_different_values_disagree_without_a_model(one, other):
    assert differing({"x": one}, {"x": other})
    assert differing({"x": other}, {"x": one})


def test_a_version_is_no_amount():
    assert differing({"version": "1.10"}, {"version": "1.1"}) == ["version"]


def test_long_decimals_in_json_stay_apart():
    one, other = (read_answer(f'{{"x": 0.1000000000000000000{n}}}') for n in (1, 2))
    assert differing(one, other) == ["x"]


def test_list_items_are_matched_whatever_their_order():
    items = [{"sku": f"A-{n}", "quantity": n} for n in range(3)]
    shuffled = [items[2], items[0], {"sku": "A-1", "quantity": 9}]
    assert differing({"items": items}, {"items": shuffled}) == ["items.1.quantity"]


def test_order_counts_in_steps():
    assert differing({"steps": ["mix", "bake"]}, {"steps": ["bake", "mix"]})


def test_what_only_a_sample_has_is_a_field():
    assert differing({"a": ["x"]}, {"a": ["y", "x"], "b": 2, "c": None}) == ["a.1", "b"]
    assert differing({"a": ["x"]}, {"a": ["x", "x"]}) == ["a.1"]


class Line(BaseModel):
    status: Literal["in stock", "not in stock", "none"] | None
    quantity: int = 1


class Order(BaseModel):
    lines: list[Line]


@pytest.mark.parametrize("other", ["not in stock", None])
def test_the_schema_gives_enums_and_defaults(other):
    answer, sample = {"status": "none", "quantity": 1}, {"status": other}
    found = differing({"lines": [answer]}, {"lines": [sample]}, Order.model_json_schema())
    assert found == ["lines.0.status"]


def test_a_schema_that_refers_to_itself_ends():
    assert differing({"a": 1}, {"a": 1}, {"anyOf": [{"$ref": "#"}]}) == []


def test_only_differing_text_reaches_the_judge_and_figures_overrule_it():
    judge = ScriptedJudge()
    answer = {"same": "left at the door", "note": "ring twice", "dose": "take 5 mg"}
    sample = {"same": "Left at the door.", "note": "please ring twice", "dose": "take 5 g"}
    assert differing(answer, sample, judge=judge) == ["dose"]
    assert not any("door" in premise for premise, _ in judge.pairs)


def test_groups_join_samples_that_differ_in_the_same_way():
    samples = [{"a": 2}, {"a": "1"}, None, {"a": 2.0}]
    assert groups(compare({"a": 1}, samples, None, Comparer(NoModel(), None))) == [
        [0, 2],
        [1, 4],
        [3],
    ]


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12)
trees = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(trees, trees)
def test_any_json_agrees_with_itself_and_compares_with_any_other(one, other):
    answer, same, sample = (read_answer(json.dumps([tree])) for tree in (one, one, other))
    fields = compare(answer, [same, sample], None, Comparer(ScriptedJudge(), None))
    assert all(field.agreements[0] == 1 and 0 <= field.agreements[1] <= 1 for field in fields)
