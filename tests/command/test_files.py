import csv
import io
import json
import tracemalloc

import pytest

from semantic_entropy_guard.files import csv_rows, json_rows
from semantic_entropy_guard.files import row as row_module
from semantic_entropy_guard.files.answers import answer_rows, recorded_answer
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows

ROWS = [
    {
        "id": "007",
        "question": 'Which café is "open", and when?',
        "answer": "=Zoë's;\nat 9",
        "samples": ["Zoë's", 'the "Blue", at 9'],
        "evidence": ["[1] Zoë's opens at 9."],
    },
    {"id": "b", "question": "多少天？", "answer": "030", "samples": ["三十", ""], "evidence": []},
]
CLEAN = "".join(json.dumps(row) + "\n" for row in ROWS)


def table(rows=ROWS, heading=str, lists=json.dumps, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerow(map(heading, rows[0]))
    writer.writerows([lists(v) if isinstance(v, list) else v for v in r.values()] for r in rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(parse_rows(answer_rows(path), recorded_answer))

    return read


def outline(found):
    return [row.line if isinstance(row, BadRow) else row.id for row in found]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("joined.jsonl", "".join("\ufeff" + line for line in CLEAN.splitlines(keepends=True))),
        ("EXCEL.CSV", "\ufeffsep=;\r\n" + table(heading=str.upper, delimiter=";") + ";;;;\r\n"),
        ("titled.csv", "Answers, May\n\n" + table(heading=lambda name: f" {name.title()} ")),
        ("ragas.jsonl", CLEAN.replace('"evidence"', '"retrieved_contexts"')),
        ("misspelt.csv", table().replace("evidence", "evidense")),
        ("both.jsonl", CLEAN.replace('{"id"', '{"context": "billing", "id"')),
        ("tabs.tsv", table(delimiter="\t")),
        ("joined.csv", table(ROWS[:1]) + table(ROWS[1:])),
    ],
)
def test_every_way_of_saving_reads_like_the_clean_file(read, name, content):
    clean = read("clean.jsonl", CLEAN)
    assert [row.case.answer.text for row in clean] == ["=Zoë's;\nat 9", "030"]
    assert read(name, content) == clean


@pytest.mark.parametrize(
    ("columns", "evidence"),
    [
        ({"documents": 3, "context": "billing"}, ()),
        ({"documents": ["faq.pdf", "doc-2"], "context": {"user": "u1"}}, ()),
        ({"context": None, "documents": ["It takes 30 days."]}, ("It takes 30 days.",)),
        ({"context": "billing", "passages": "退款期是三十天"}, ("退款期是三十天",)),
    ],
)
def test_a_count_or_a_tag_is_not_taken_for_evidence(read, columns, evidence):
    row = {"question": "How long?", "answer": "30 days", "samples": ["30 days"]} | columns
    assert read("rows.jsonl", json.dumps(row))[0].case.evidence == evidence


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"question": "q", "ans', "invalid JSON"),
        (b"[1, 2]", "must be an object"),
        (b"[" * 100_000, "Invalid JSON"),
        (b'{"question": "q", "samples": ["a"]}', "no answer. The row has question, samples"),
        (b'{"question": "q", "answer": "a", "sample": ["a"]}', "has question, answer, sample."),
        (json.dumps(ROWS[0] | {"samples": [1] * 1001}).encode(), "may have 1,000 samples"),
        (b'{"question": "q", "answer": "a", "samples": []}', "no samples"),
        (b'{"question": "q", "answer": "a", "samples": "a; b"}', "must be a list"),
        (b'{"question": "q", "answer": "a", "samples": "[\'a\' \'b\']"}', "must be a list"),
        (b'{"question": "q", "answer": "a", "Answer": "b", "samples": ["a"]}', "same name"),
        (b'{"question": "caf\xe9", "answer": "a", "samples": ["a"]}', "UTF-8"),
    ],
    ids=range(11),
)
def test_a_bad_line_is_named_and_costs_only_itself(read, bad, cause):
    first, second = CLEAN.encode().splitlines()
    found = read("rows.jsonl", b"\n".join([first, b"", bad, second]))
    assert outline(found) == ["007", 3, "b"]
    assert cause in found[1].cause


@pytest.mark.parametrize("bad", ['x,"never closed,a,[1]', "x,one, two,a,[1]", "x,q"])
def test_a_bad_table_row_costs_only_itself(read, bad):
    lines = ["id,question,answer,samples", 'a,"two\nlines",a,[1]', bad, "b,q,a,[1]", 'c,q,a,"[1]"']
    assert outline(read("rows.csv", "\n".join(lines))) == ["a", 4, "b", "c"]


def test_an_array_that_is_cut_short_keeps_the_rows_before_the_cut(read):
    text = "[\n" + ",\n".join(map(json.dumps, [ROWS[0], {"id": "x"}, ROWS[1]]))
    assert outline(read("rows.json", text[:-9])) == ["007", 3, 4]
    assert "never closed" in read("rows.json", text)[-1].cause


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "question,samples\nq,a\n", "No column is named answer"),
        ("a.csv", "question,answer,samples,Answer\n", "two columns named answer"),
        ("a.csv", "question,anwser,samples\n", "nearest line has question, anwser, samples"),
        ("a.csv", table().encode("utf-16"), "UTF-16"),
        ("a.jsonl", CLEAN.encode("utf-16"), "UTF-16"),
        ("a.csv", "question,answer,samples\n" + 'a","b\n' * 3000, "Too many quotes"),
        ("a.xlsx", b"PK", "CSV or JSON Lines"),
        ("a.json", "```json\n" + json.dumps(ROWS, indent=2), "line 1 does not"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(name, content)


def test_a_line_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(row_module, "MAX_ROW_CHARACTERS", 50)
    with pytest.raises(ValueError, match="Line 1 is over 50"):
        read("a.jsonl", CLEAN)


def test_a_row_over_many_lines_has_the_same_limit(read, monkeypatch):
    for module in (csv_rows, json_rows):
        monkeypatch.setattr(module, "MAX_ROW_CHARACTERS", 300)
    rows = [ROWS[0] | {"question": "\n" * 300}, ROWS[1]]
    for name, text in {
        "a.csv": table(rows),
        "a.json": json.dumps(rows, indent=1).replace("\\n", "n"),
    }.items():
        found = read(name, text)
        assert "300 characters" in found[0].cause and found[-1].id == "b"


def test_a_document_past_the_limit_is_refused_but_lines_of_that_size_are_read(read, monkeypatch):
    monkeypatch.setattr(json_rows, "MAX_DOCUMENT_CHARACTERS", 100)
    assert outline(read("a.json", CLEAN)) == ["007", "b"]
    with pytest.raises(ValueError, match="under 100 characters: use JSON Lines"):
        read("a.json", json.dumps(ROWS, indent=2))


def test_a_long_cell_is_read_and_plain_evidence_is_one_passage(read):
    passage = "[1] " + "word " * 50_000 + "end"
    (found,) = read("a.csv", table([ROWS[0] | {"evidence": passage}]))
    assert found.case.evidence == (passage,)


@pytest.mark.parametrize(
    ("fields", "means", "expected", "unused"),
    [
        ({"answer_token_count": 4, "sample_token_counts": [2, 3]}, False, [-0.5, -1.5, -2], False),
        ({"answer_token_count": "4"}, False, [-0.5, None, None], True),
        ({}, False, [None, None, None], True),
        (
            {"answer_logprob": "-1,25", "sample_logprobs": ["\u22123", "-0,125"]},
            True,
            [-1.25, -3, -0.125],
            False,
        ),
        ({}, True, [-2, -3, -6], False),
        ({"format_version": 1}, False, [-2, -3, -6], False),
    ],
)
def test_log_probabilities_become_means_or_go_unused(fields, means, expected, unused):
    row = Row(1, ROWS[0] | {"answer_logprob": -2, "sample_logprobs": [-3, -6]} | fields)
    found = recorded_answer(row, mean_logprobs=means)
    assert [one.logprob for one in (found.case.answer, *found.samples)] == expected
    assert found.unused_logprobs == unused


@pytest.mark.parametrize(
    "fields",
    [{"sample_logprobs": [-1]}, {"answer_token_count": -2}, {"answer_logprob": "-1,500"}],
)
def test_bad_log_probabilities_are_refused(fields):
    with pytest.raises(ValueError, match="must be"):
        recorded_answer(Row(1, ROWS[0] | {"answer_logprob": -2, "answer_token_count": 2} | fields))


def test_labels_are_read_as_people_write_them():
    spellings = [True, "TRUE", " yes", 1, 1.0, False, "No", "0", "", None]
    found = [Row(1, {"correct": value}).truth("correct") for value in spellings]
    assert found == [True] * 5 + [False] * 3 + [None] * 2
    with pytest.raises(ValueError, match="maybe"):
        Row(1, {"correct": "maybe"}).truth("correct")


@pytest.mark.parametrize("name", ["big.jsonl", "big.csv"])
def test_reading_holds_far_less_than_the_file(tmp_path, name):
    rows = [ROWS[0] | {"evidence": ["word " * 2000]}] * 400
    path = tmp_path / name
    text = table(rows) if name.endswith("csv") else "\n".join(map(json.dumps, rows))
    path.write_bytes(text.encode())
    tracemalloc.start()
    try:
        count = sum(isinstance(row, Row) for row in answer_rows(path))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 400
    assert peak < path.stat().st_size / 5
