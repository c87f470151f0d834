"""Files in the shapes that evaluation tools save."""

import json

import pytest

from semantic_entropy_guard.files.answers import answer_rows, recorded_answer
from semantic_entropy_guard.rag.inputs.plan import Plan
from semantic_entropy_guard.rag.inputs.questions import read_questions
from semantic_entropy_guard.rag.inputs.trec import read_run
from tests.command.harness import write_rows
from tests.command.test_files import table

Q, A, GOLD = "How long do refunds take?", "Refunds take 90 days.", "A month, at the most."
PASSAGES = ["Refunds take 30 days.", "Shipping is free."]
ROW = {"question": Q, "answer": A}
DOCUMENTS = [{"page_content": text, "metadata": {}, "type": "Document"} for text in PASSAGES]
RAGAS = {"user_input": Q, "retrieved_contexts": PASSAGES, "response": A, "reference": GOLD}
DEEPEVAL = {"input": Q, "actual_output": A, "expected_output": GOLD, "context": [GOLD]}
JOINED = DEEPEVAL | {"retrieval_context": "|".join(PASSAGES), "context": GOLD}
TEST_CASE = {"name": "a", "input": Q, "actualOutput": A, "retrievalContext": PASSAGES}
EXAMPLE = {"query": Q, "reference_contexts": PASSAGES, "reference_answer": A, "query_by": None}
RUN = {"inputs": {"input": Q}, "outputs": {"input": Q, "context": DOCUMENTS, "answer": A}}
MESSAGES = [
    {"type": "human", "content": Q},
    {"type": "ai", "content": "", "tool_calls": [{"name": "search"}]},
    *({"type": "tool", "content": text} for text in PASSAGES),
    {"lc": 1, "kwargs": {"type": "ai", "content": [{"type": "text", "text": A}]}},
]
EXPORTS = {
    "ragas.jsonl": json.dumps(RAGAS | {"reference_contexts": [GOLD]}),
    "ragas.csv": table([RAGAS], lists=repr),
    "deepeval.json": json.dumps([DEEPEVAL | {"retrieval_context": PASSAGES}], indent=4),
    "deepeval.jsonl": json.dumps(JOINED),
    "deepeval.csv": table([JOINED]),
    "test_run.json": json.dumps({"testRunData": {"testFile": "t.py", "testCases": [TEST_CASE]}}),
    "llamaindex.json": json.dumps({"examples": [EXAMPLE]}, indent=4),
    "evaluation.jsonl": json.dumps({"query": Q, "contexts": PASSAGES, "response": A}),
    "runs.jsonl": json.dumps(RUN),
    "runs.csv": table([{name: json.dumps(value) for name, value in RUN.items()}]),
    "frame.csv": table([{"inputs.query": Q, "outputs.output": A, "outputs.docs": PASSAGES}]),
    "dataset.csv": table([{"input_question": Q, "input_context": PASSAGES, "output_answer": A}]),
    "agent.jsonl": json.dumps(
        {"inputs": {"messages": MESSAGES[:1]}, "outputs": {"messages": MESSAGES}}
    ),
    "nodes.jsonl": json.dumps(ROW | {"source_nodes": [{"node": {"text": t}} for t in PASSAGES]}),
    "null.jsonl": json.dumps(ROW | {"evidence": None, "context": PASSAGES}),
    **{
        f"{name}.jsonl": json.dumps(ROW | {name: PASSAGES})
        for name in ("retrieved_context", "passage", "document", "source_documents", "sources")
    },
}


def cases(path, **columns):
    return [recorded_answer(row).case for row in answer_rows(path, columns)]


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_as_it_is(tmp_path, name):
    (tmp_path / name).write_text(EXPORTS[name])
    (case,) = cases(tmp_path / name)
    assert (case.question, case.answer.text, list(case.evidence)) == (Q, A, PASSAGES)


def test_what_is_missing_never_gives_way_to_the_gold(tmp_path):
    rows = [RAGAS | {"retrieved_contexts": [], "reference_contexts": [GOLD]}]
    assert cases(write_rows(tmp_path / "a.jsonl", rows))[0].evidence == ()
    with pytest.raises(ValueError, match="no answer"):
        cases(write_rows(tmp_path / "a.jsonl", [EXAMPLE | {"response": None}]))


def test_a_table_in_deepevals_cell_stays_whole(tmp_path):
    prices = "| plan | price |\n|---|---|\n| Basic | $5 |"
    path = write_rows(tmp_path / "a.jsonl", [JOINED | {"retrieval_context": prices}])
    assert cases(path)[0].evidence == (prices,)


@pytest.mark.parametrize(
    ("extra", "name"),
    [
        ({"KB Text": PASSAGES}, "kb_text"),
        ({"evidence": None, "hits": [{"body": PASSAGES[0]}]}, "hits"),
        ({"metadata": {"user": "Ann Lee", "found": PASSAGES}}, "metadata.found"),
    ],
)
def test_an_unknown_column_that_could_be_evidence_stops_the_run(seguard, tmp_path, extra, name):
    path = write_rows(tmp_path / "a.jsonl", [ROW | {"samples": [A] * 3} | extra])
    run = seguard("score", path)
    assert (run.status, run.out) == (2, "") and f"--column evidence={name} " in run.err
    for column, status in ((name, "flagged"), ("none", "passed")):
        run = seguard("score", path, "--column", f"evidence={column}")
        assert [verdict["status"] for verdict in run.verdicts] == [status]


def test_references_and_remarks_are_not_taken_for_evidence(seguard, tmp_path):
    extra = {"ground_truth": PASSAGES[0], "note": "Seen by the night shift", "sentences": [A]}
    run = seguard("score", write_rows(tmp_path / "a.jsonl", [ROW | {"samples": [A] * 3} | extra]))
    assert run.status == 0 and "1 had no `evidence`" in run.err


def test_a_second_column_of_passages_is_named_and_can_be_added(tmp_path, caplog):
    path = write_rows(tmp_path / "a.jsonl", [ROW | {"docs": PASSAGES[1], "faq": PASSAGES[0]}] * 2)
    assert cases(path)[0].evidence == (PASSAGES[1],)
    assert caplog.text.count("faq is not read") == 1
    assert list(cases(path, evidence="faq,docs")[0].evidence) == PASSAGES


def test_any_column_can_be_named_and_ids_and_labels_are_kept(seguard, tmp_path):
    row = {"Ticket": "T-1", "Asked": Q, "Said": A, "docs": PASSAGES, "ok": "no", "request_id": "r"}
    (path := tmp_path / "a.csv").write_text(table([row]))
    assert "--column question=NAME" in seguard("score", path).err
    roles = ("id=Ticket", "question=Asked", "answer=Said", "correct=ok")
    (verdict,) = seguard("score", path, *(f"--column={role}" for role in roles)).verdicts
    assert (verdict["id"], verdict["answer"], verdict["correct"]) == ("T-1", A, "no")
    assert verdict["metadata"] == {"request_id": "r"}


@pytest.mark.parametrize(
    ("column", "cause"),
    [("evidence=dosc", "No row has the column 'dosc'"), ("proof=a", "not 'proof'"), ("a", "role")],
)
def test_a_wrong_column_option_is_an_error(seguard, tmp_path, column, cause):
    path = write_rows(tmp_path / "a.jsonl", [ROW | {"docs": PASSAGES}])
    run = seguard("score", path, "--column", column)
    assert run.status == 2 and cause in run.err


@pytest.mark.parametrize(
    "row",
    [
        RAGAS,
        DEEPEVAL,
        {"examples": [EXAMPLE | {"reference_answer": GOLD}]},
        {"inputs": {"question": Q}, "outputs": {"answer": GOLD}},
        {"inputs.question": Q, "outputs.answer": A, "reference.answer": GOLD},
    ],
)
def test_an_audit_takes_its_questions_from_an_export(tmp_path, row):
    (question,) = read_questions(write_rows(tmp_path / "a.json", [row]))
    assert (question.text, question.gold.references, question.given) == (Q, (GOLD,), None)


def test_a_beir_document_keeps_its_title():
    corpus = [{"_id": "d", "title": "Refunds", "text": "They take 30 days."}]
    (question,) = Plan.read([{"question": Q, "gold_ids": ["d"]}], corpus).questions
    assert question.gold_texts == ("Refunds\nThey take 30 days.",)


def test_a_trec_run_may_have_more_columns(tmp_path):
    (tmp_path / "run").write_text("q Q0 d 1 2.5 bm25 # a remark\n")
    assert read_run(tmp_path / "run") == {"q": {"d": 2.5}}
