"""Questions and corpora, as people save them."""

import csv
import json
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.runnables import RunnableLambda

from semantic_entropy_guard.capture.passages import passage_of
from semantic_entropy_guard.rag.inputs import questions
from semantic_entropy_guard.rag.inputs.plan import Plan
from semantic_entropy_guard.rag.inputs.questions import read_questions

TEXT = st.text("ab1 ,;\"'[]\n=é北😀", min_size=1).map(str.strip).filter(bool)
TEXTS = st.lists(TEXT, max_size=3, unique=True)
ROW = st.fixed_dictionaries({"question": TEXT, "references": TEXTS, "gold_ids": TEXTS})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")


@settings(max_examples=30)
@given(
    rows=st.lists(ROW, min_size=1, max_size=3, unique_by=str),
    suffix=st.sampled_from(["jsonl", "json", "csv"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    delimiter=st.sampled_from(",;\t"),
)
def test_questions_survive_any_format(folder, rows, suffix, encoding, newline, delimiter):
    with (path := folder / f"q.{suffix}").open("w", encoding=encoding, newline=newline) as file:
        if suffix == "csv":
            table = csv.writer(file, delimiter=delimiter, lineterminator="\n")
            table.writerows([["Question", "References", "Gold IDs"], []])
            table.writerows([row["question"], row["references"], row["gold_ids"]] for row in rows)
        elif suffix == "json":
            json.dump(rows, file, indent=1, ensure_ascii=False)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    read = [
        (one.text, list(one.gold.references), list(one.gold.ids)) for one in read_questions(path)
    ]
    assert read == [
        tuple(row[key] for key in ("question", "references", "gold_ids")) for row in rows
    ]


JUNK = [
    b"question",
    b'"question"',
    b"needs_all",
    b"\xff",
    b"\0",
    *(bytes([c]) for c in b'{}[]:,\n"1'),
]


@given(
    content=st.lists(st.sampled_from(JUNK)), suffix=st.sampled_from(["jsonl", "json", "csv", "txt"])
)
def test_any_bytes_give_questions_or_a_message_that_names_the_file(folder, content, suffix):
    (path := folder / f"junk.{suffix}").write_bytes(b"".join(content))
    try:
        assert all(one.text.encode() for one in read_questions(path))
    except ValueError as error:
        assert path.name in str(error)


def test_a_text_file_has_a_question_on_each_line(tmp_path):
    (path := tmp_path / "q.txt").write_text("Why, Zoë?\n\nHow?\n", "utf-8-sig", newline="\r\n")
    assert [(one.id, one.text) for one in read_questions(path)] == [
        ("1", "Why, Zoë?"),
        ("3", "How?"),
    ]


def test_a_data_frame_s_gaps_floats_and_arrays_are_read_as_meant():
    pandas = pytest.importorskip("pandas")
    columns = {"references": [np.array(["So", "Thus"]), np.nan], "gold_ids": [12, np.nan]}
    first, second = read_questions(pandas.DataFrame({"question": ["Why?", "How?"], **columns}))
    assert (first.gold.references, first.gold.ids) == (("So", "Thus"), ("12",))
    assert second.gold.references == second.gold.ids == ()


def test_an_answer_is_the_reference_only_where_no_model_wrote_it():
    row = {"question": "Why?", "answer": "So"}
    assert read_questions([row])[0].gold.references == ("So",)
    assert not read_questions([row, {"question": "How?", "ground_truth": "Thus"}])[
        0
    ].gold.references
    assert "No question has `references`" in Plan.read([row | {"samples": []}], None).cost(1)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no questions"),
        ([{"prompt": "Why?"}], "line 1: There is no question. The row has prompt"),
        (["Why?", {"question": "How?", "references": {"text": ["So"]}}], "line 2: references must"),
        ([{"id": 1, "question": "Why?"}, {"id": 1, "question": "How?"}], "line 2: The id '1'"),
        ([{"question": "Why?", "refrences": "So"}], "'refrences': name it references"),
        ([{"question": "Why?", "gold_ids": ids} for ids in ("a", "a; b")], "looks like several"),
        ({"question": ["Why?"], "references": ["So"]}, "a file or a list, not as dict"),
        (RunnableLambda(str), "after the pipeline"),
    ],
)
def test_a_bad_question_is_named(rows, cause):
    with pytest.raises(ValueError, match=cause):
        Plan.read(rows, None)


def test_a_column_that_only_looks_like_a_label_is_ignored():
    others = ("reference_id", "relevant_docs", "reference_context_ids", "preference")
    rows = [{"question": "Why?"} | dict.fromkeys(others, "x")]
    assert read_questions(rows) == read_questions(["Why?"])


def test_endless_questions_are_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(questions, "MAX_QUESTIONS", 2)
    assert len(read_questions(["Why?", "How?"])) == 2
    with pytest.raises(ValueError, match="over 2 questions"):
        read_questions(iter(lambda: "Why?", None))


def test_ids_match_in_either_spelling_of_an_accent_and_parts_are_joined():
    from_macos = normalize("NFD", "café.md")
    corpus = [{"id": from_macos, "text": text} for text in ("One.", "Two.", "One.")]
    plan = Plan.read(
        [{"question": "Why?", "gold_ids": "café.md"}], [*corpus, {"id": 7, "text": None}]
    )
    assert plan.questions[0].documents == {"café.md": "One.\nTwo."}
    assert "7" in plan.known_ids and "8" not in plan.known_ids
    assert passage_of("One.", {"source": from_macos}, id=None).names == ("café.md",)


@pytest.mark.parametrize(
    ("corpus", "cause"),
    [({}, "no documents"), ({"a": " "}, "'a' has no text"), ([{"id": "a"}], "line 1: There is no")],
)
def test_a_bad_corpus_is_named(corpus, cause):
    with pytest.raises(ValueError, match=cause):
        Plan.read([{"question": "Why?", "gold_ids": "a"}], corpus)
