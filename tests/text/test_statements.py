"""Tables and JSON, read so that each value keeps its row and column or its path."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semantic_entropy_guard.scoring.claims import split_claims
from semantic_entropy_guard.text.statements import statements

ROWS = ["Tent: Ridge; Price: 90.", "Tent: Dome; Price: 140."]


@pytest.mark.parametrize(
    "table",
    [
        "| Tent | Price |\n|---|--:|\n| Ridge | 90 |\n| Dome | 140 |",
        "Tent | Price\r\n--- | ---\r\nRidge | 90\r\nDome | 140",
        "Tent,Price\nRidge,90\nDome,140",
        "Tent\tPrice\nRidge\t90\nDome\t140",
        "<table><tr><th>Tent<th>Price<tr><td><b>Ridge</b></td><td>90<tr><td>Dome<td>140</table>",
    ],
    ids=["markdown", "no outer bars", "csv", "tabs", "html"],
)
def test_each_row_of_a_table_names_its_columns(table):
    assert statements(f"In stock now.\n\n{table}\n\nAsk us.") == ["In stock now.", *ROWS, "Ask us."]


def test_lines_of_prose_with_commas_are_no_table():
    lines = ["First, pitch it.", "Then, peg it.", "Last, sleep."]
    assert statements("\n".join(lines)) == lines


def test_json_keeps_paths_and_tells_false_from_unknown():
    data = {"id": 7, "shipping": {"isInsured": False, "tracking_code": None, "at": "17:30"}}
    assert statements(json.dumps(data)) == [
        "id: 7.",
        "shipping - is Insured: no; tracking code: unknown; at: 5:30 PM.",
    ]


def test_a_wide_record_repeats_its_name():
    record = {"name": "Dome"} | {f"measure {n}": n for n in range(60)}
    found = statements(json.dumps([record]))
    assert len(found) > 1
    assert all(one.startswith("name: Dome; ") for one in found)
    assert "measure 59: 59" in found[-1]


def test_each_cell_of_an_answer_is_a_claim():
    answer = (
        "Prices:\n\n| Tent | Price | Poles |\n|-|-|-|\n| **Ridge** | 90 | |\n| Dome | 140 | 3 |"
    )
    claims = split_claims(answer)
    assert [claim.text for claim in claims] == [
        "Prices:",
        "Tent: Ridge; Price: 90",
        "Tent: Dome; Price: 140",
        "Tent: Dome; Poles: 3",
    ]
    assert [answer[slice(*claim.span)] for claim in claims] == ["Prices:", "90", "140", "3"]


@given(st.lists(st.sampled_from([*'|-:\n ,\t"{[.*`a', "<tr>", "<td>", "<table>", "</table>"])))
def test_any_markup_gives_claims_in_order_and_no_error(parts):
    text = "".join(parts)
    statements(text)
    edges = [edge for claim in split_claims(text) for edge in claim.span]
    assert edges == sorted(edges)
    assert edges[-1] <= len(text)


@given(st.lists(st.sampled_from(["|", "|---|", "\n", " "]), min_size=1), st.data())
def test_no_word_of_an_answer_goes_unread(parts, data):
    parts = ["| a | b |\n|---|---|\n", *parts, "\n| c | d |"]
    parts.insert(data.draw(st.integers(0, len(parts))), " marker ")
    assert any("marker" in claim.text for claim in split_claims("".join(parts)))
