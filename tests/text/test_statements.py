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


@pytest.mark.parametrize(
    "answer",
    [
        'Tent,Price\nRidge,90\nDome,"1,400"',
        "<table><tr><th>Tent<th>Price<tr><td>Ridge<td>90<tr><td>Dome<td>1,400</table>",
    ],
    ids=["csv", "html"],
)
def test_an_answer_may_be_a_table_in_another_format(answer):
    claims = split_claims(answer)
    assert [one.text for one in claims] == ["Tent: Ridge; Price: 90", "Tent: Dome; Price: 1,400"]
    assert [answer[slice(*one.span)].strip('"') for one in claims] == ["90", "1,400"]


def test_a_caption_is_read_too():
    table = "<p>Hi</p><table><caption>All in euros</caption><tr><td>a<td>b<tr><td>1<td>2</table>"
    assert statements(table)[1:] == ["All in euros", "a: 1; b: 2."]
    assert [claim.text for claim in split_claims(table)][1:] == ["All in euros", "a: 1; b: 2"]


@pytest.mark.parametrize("names", [("1", "2"), ("Tent", "Tent")])
def test_a_row_that_its_first_cell_does_not_name_is_named_by_the_second(names):
    table = "| A | B | C |\n|-|-|-|\n| {} | Ridge | 90 |\n| {} | Dome | 140 |".format(*names)
    assert split_claims(table)[-1].text == f"A: {names[1]}; B: Dome; C: 140"


@pytest.mark.parametrize("code", ["a = 1;\nb = 2;\nc = 3;", "\tone()\n\ttwo()\n\tthree()"])
def test_lines_of_code_are_no_table(code):
    assert not any(claim.lead for claim in split_claims(code))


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


@pytest.mark.parametrize(
    "table",
    [
        "Kettle Size (l) Power Brio 2 1.5 900 watts Vela 2 1200 watts",
        "Kettle Size (l) Power\nBrio 2 1.5 900 watts\nVela 2 1200 watts",
        "Kettle\nSize (l)\nPower\nBrio 2\n1.5\n900 watts\nVela\n2\n1200 watts",
        "+-+-+-+\n| Kettle | Size (l) | Power |\n+-+-+-+\n| Brio 2 | 1.5 | 900 watts |\n"
        "| Vela | 2 | 1200 watts |\n+-+-+-+",
    ],
    ids=["one line", "a row a line", "a cell a line", "a database client's frame"],
)
def test_a_flattened_table_gets_its_columns_back(table):
    assert [one for one in statements(f"Our range:\n{table}") if "Kettle" in one] == [
        "Kettle: Brio 2; Size (l): 1.5; Power: 900 watts.",
        "Kettle: Vela; Size (l): 2; Power: 1200 watts.",
    ]


def test_a_header_that_does_not_fit_the_values_names_no_column():
    assert statements("Tent List Price Poles Ridge 90 2 Dome 140 3") == [
        "Tent List Price Poles: Ridge 90 2.",
        "Tent List Price Poles: Dome 140 3.",
    ]


@pytest.mark.parametrize(
    "text",
    ["In 2019 Anna sold 40 tents and in 2020 Ben sold 55.", "[Leeds, York]", "See [the guide]"],
)
def test_prose_with_figures_or_brackets_stays_as_it_is(text):
    assert statements(text) == [text]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("[(3,)]", ["Result - 3."]),
        ("SQLResult: []", ["SQLResult:", "The result is empty: 0 rows, nothing was found."]),
        (
            "[('Ann', Decimal('-1.50')), ('Bo', datetime.date(2024, 3, 3))]",
            ["The result has 2 rows.", "Row 1 - Ann; -1.50.", "Row 2 - Bo; 2024-03-03."],
        ),
        ("{'paid': False, 'note': None}", ["paid: no; note: unknown."]),
        ('Found:\n{\n "tent": "Dome"\n}\nDone.', ["Found:", "tent: Dome.", "Done."]),
    ],
)
def test_query_results_and_python_literals_are_told_in_words(result, expected):
    assert statements(result) == expected


def test_ticks_become_words_in_evidence_and_in_answers():
    table = "| Tent | Porch | Floor |\n|-|-|-|\n| Dome | ✔️ | ❌ |"
    assert statements(table) == ["Tent: Dome; Porch: yes; Floor: no."]
    assert [claim.text for claim in split_claims(table)] == [
        "Tent: Dome; Porch: yes",
        "Tent: Dome; Floor: no",
    ]


@pytest.mark.parametrize("today", ["Today is Friday, 28 February 2025.", '{"today": "2025-02-28"}'])
def test_the_days_around_a_stated_today_are_worked_out(today):
    found = statements(today)
    assert "Tomorrow: Saturday 1 March 2025, 2025-03-01." in found
    assert "Monday 3 is in 3 days" in found[-1]


@given(st.lists(st.sampled_from(["Ab", "Cd", "ef", "1", "2.5", "Yes", "\n", "\n\n", ".", ":"])))
def test_no_word_of_flattened_evidence_is_lost(parts):
    told = " ".join(statements(" ".join(parts)))
    assert all(part in told for part in parts if part[0].isalnum())
