"""Any rows, saved in any ordinary way, read back the same. Any bytes give rows or a message."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semantic_entropy_guard import Calibration, SetupError
from semantic_entropy_guard.files.answers import RecordedAnswer, answer_rows, recorded_answer
from semantic_entropy_guard.files.labels import Labels
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows

# What means something to a format, and line breaks that only Unicode knows.
TEXT = st.text("a ,;|\t\n\"'\\[]{}=#é多😀\u2028\x85\x0c", max_size=8).map("x{}.".format)
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "id": TEXT,
            "question": TEXT,
            "answer": TEXT,
            "samples": st.lists(TEXT, min_size=1, max_size=2),
            "evidence": st.lists(TEXT, max_size=2),
        }
    ),
    min_size=1,
    max_size=3,
)
BOM, LINE_END = st.sampled_from(["", "\ufeff"]), st.sampled_from(["\n", "\r\n", "\r"])
HEADING = st.sampled_from([str, str.upper, str.title, " {} ".format])
DELIMITER = st.sampled_from(",;\t|")
NAMES = "id question answer samples evidence context answer_logprob answer_token_count"
NAMES += " sample_logprobs format_version status metadata temperatures prompt_text schema"
VALUES = st.sampled_from(
    [
        *(None, True, 1, -0.5, 1e308, 10**400, "", "a", "[", "['a']", "[{[]}]", "[b'a']", "[1j]"),
        *("declined", [], ["a"], [None], [[1]], [{}], {}, {"agent_step": 1}),
    ]
)
PIECES = st.sampled_from(
    [
        *(bytes([byte]) for byte in b'{}[],;:"\\\n\r \t\x00\xff\xfe1'),
        *(b"question,answer,samples\n", b"id,correct\n", b'q,a,"[""a""]"\n', b"\xef\xbb\xbf"),
        *(b'{"question": "q", "answer": "a", "samples": ["a"]}', b'"format_version"', b"NaN"),
    ]
)
BYTES = st.binary(max_size=40) | st.lists(PIECES, max_size=12).map(b"".join)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("properties")

    def save(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return save


def read(path):
    return list(parse_rows(answer_rows(path), recorded_answer))


def plain(found):
    return [
        {
            "id": one.id,
            "question": one.case.question,
            "answer": one.case.answer.text,
            "samples": [sample.text for sample in one.samples],
            "evidence": list(one.case.evidence),
        }
        for one in found
    ]


@given(
    ROWS,
    BOM,
    LINE_END,
    HEADING,
    DELIMITER,
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([json.dumps, repr]),
    st.sampled_from([[], [[]], [[""] * 5]]),
)
def test_a_table_reads_back(saved, rows, bom, end, heading, delimiter, quoting, lists, blanks):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows([*blanks, map(heading, rows[0])])
    for row in rows:
        cells = [row[name] for name in rows[0]]
        writer.writerows([[lists(v) if isinstance(v, list) else v for v in cells], *blanks])
    assert plain(read(saved("a.csv", bom + text.getvalue().replace("\n", end)))) == rows


@given(
    ROWS,
    BOM,
    LINE_END,
    HEADING,
    st.sampled_from(["\n", "\n\n", "\n \t\n"]),
    st.sampled_from([None, 2]),
    st.booleans(),
    st.booleans(),
)
def test_json_reads_back(saved, rows, bom, end, heading, gap, indent, as_array, escaped):
    named = [{heading(name): value for name, value in row.items()} for row in rows]
    parts = [named] if as_array else named
    text = gap + gap.join(json.dumps(one, indent=indent, ensure_ascii=escaped) for one in parts)
    for name in ["a.json", "a.jsonl"] if as_array or not indent else ["a.json"]:
        assert plain(read(saved(name, bom + text.replace("\n", end)))) == rows


@given(ROWS, st.data())
def test_a_line_torn_anywhere_costs_only_itself(saved, rows, data):
    lines = list(map(json.dumps, rows))
    at = data.draw(st.integers(0, len(lines)))
    torn = lines[0][: data.draw(st.integers(1, len(lines[0]) - 1))]
    found = read(saved("a.jsonl", "\n".join([*lines[:at], torn, *lines[at:]])))
    assert (found.pop(at).line, plain(found)) == (at + 1, rows)


@given(
    st.dictionaries(st.integers(0, 10**6), st.booleans(), min_size=1, max_size=4),
    BOM,
    LINE_END,
    HEADING,
    DELIMITER,
    st.sampled_from([("FALSE", "TRUE"), ("no", "Yes"), ("0", "1"), ("0.0", "1.0")]),
    st.sampled_from(["{}", "{}.0", " {} "]),
)
def test_labels_read_back(saved, labels, bom, end, heading, delimiter, truths, spelling):
    rows = [(spelling.format(key), truths[label]) for key, label in labels.items()]
    lines = map(delimiter.join, [map(heading, ("id", "correct")), *rows])
    found = Labels(saved("labels.csv", bom + end.join(lines))).by_key
    assert found == {("id", str(key)): label for key, label in labels.items()}


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
@given(BYTES)
def test_any_bytes_give_rows_or_a_message(saved, name, content):
    path = saved(name, content)
    try:
        found = read(path)
    except ValueError as error:
        assert type(error) is ValueError and str(error).startswith(str(path))
    else:
        lines = len(content.splitlines())
        assert all(0 < one.line <= lines for one in found if isinstance(one, BadRow))
    with pytest.raises(SetupError, match="Could not read the calibration"):
        Calibration.load(path)


@given(st.dictionaries(st.sampled_from(NAMES.split()), VALUES, max_size=4), st.booleans())
def test_any_values_give_an_answer_or_a_message(fields, is_logged):
    row = {"question": "q", "answer": "a", "samples": ["a"]} | fields
    (found,) = parse_rows(
        [Row(7, row | ({"format_version": 1} if is_logged else {}))], recorded_answer
    )
    assert isinstance(found, RecordedAnswer) or (found.line, found.cause[-1]) == (7, ".")
