"""`seguard audit --run`, with figures worked out by hand."""

import gzip
import json
import os
from math import log2

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semantic_entropy_guard.rag.inputs import trec
from semantic_entropy_guard.rag.inputs.trec import read_qrels, read_run
from semantic_entropy_guard.rag.retrieval_audit import audit_retrieval
from semantic_entropy_guard.rag.stored import Audit

QRELS = "q1 0 a 2\nq1 0 b 1\nq1 0 x 0\nq2 0 c 1\nq2 0 y -2\n"
# The rank column is ignored, and ties go to the later id: q1 is x, a, b and q2 is z, y, c.
RUN = "".join(
    f"{query} Q0 {document} 1 {score} mine\n"
    for query, scores in {"q1": {"b": 1, "a": 2, "x": 3}, "q2": dict.fromkeys("cyz", 5)}.items()
    for document, score in scores.items()
)


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def test_the_metrics_as_json(seguard, saved, tmp_path):
    files = "--run", saved("run", RUN), "--qrels", saved("qrels", QRELS)
    result = seguard("audit", *files, "--k", 2, "--json", "--out", tmp_path / "audit.json")
    expected = {
        "recall": 1 / 4,
        "precision": 1 / 4,
        "ndcg": (2 / log2(3)) / (2 + 1 / log2(3)) / 2,
        "mrr": (1 / 2 + 1 / 3) / 2,
        "mrr_at_k": 1 / 4,
        "evidence_coverage": 1 / 2,
    }
    retrieval = json.loads(result.out)["retrieval"]
    assert {name: retrieval[name] for name in expected} == pytest.approx(expected)
    by_depth = Audit.load(tmp_path / "audit.json").findings.by_depth
    assert [depth.evidence_coverage for depth in by_depth] == [0, 0.5, 1]


def test_runs_are_compared_and_the_assumption_is_stated(seguard, saved):
    def finding(count):
        return "".join(f"{n} Q0 {'d' if n < count else 'x'}{n} 1 1 r\n" for n in range(100))

    qrels = saved("qrels", "".join(f"{n} 0 d{n} 1\n" for n in range(100)))
    weak, strong = saved("[red]weak", finding(40)), saved("strong", finding(70))
    out = seguard("audit", "--run", weak, "--run", strong, "--qrels", qrels, "--k", 1).out
    assert "'strong' is better than '[red]weak' in recall@1, by 30.0 points" in out
    assert "assumes that the model knows none of the answers" in " ".join(out.split())
    ignorant, informed = (audit_retrieval(weak, qrels, 1, known=k).findings for k in (0, 0.5))
    assert informed.floor.at_least == pytest.approx(ignorant.floor.at_least / 2)
    assert "knows 50%" in informed.sentences[1]


def test_queries_that_only_one_file_has_are_counted_and_named(saved):
    run, qrels = RUN + "extra Q0 a 1 1 r\n", QRELS + "lost 0 a 1\nbarren 0 a 0\n"
    findings = audit_retrieval(saved("run", run), saved("qrels", qrels), 3).findings
    assert (findings.retrieval.recall, findings.information.value) == (2 / 4, 2 / 3)
    assert [sentence[-2] for sentence in findings.sentences[2:]] == ["2", "1", "1"]


def test_a_document_listed_twice_counts_once(saved):
    assert read_run(saved("run", "q Q0 a 1 2 r\nq Q0 a 2 1 r\n")) == {"q": {"a": 2}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qrels.txt", "\ufeff# judged in May\r\n\r\nq1\t0\té  2\r\n"),
        ("qrels.tsv", "query-id\tcorpus-id\tscore\nq1\te\u0301\t2\n"),
        ("qrels.csv", "\ufeffScore;Query ID;Corpus ID\r\n2.0;q1;é\r\n;;\r\n"),
        ("qrels.jsonl", '{"query-id": "q1", "corpus-id": "é", "score": 2}\n'),
        ("qrels.json", '{\n "q1": {"é": 2}\n}'),
    ],
)
def test_every_layout_reads_the_same(saved, name, text):
    assert read_qrels(saved(name, text)) == {"q1": {"é": 2}}


@pytest.mark.parametrize(
    ("run", "qrels", "cause"),
    [
        (QRELS, RUN, "line 1: There are 6 columns"),
        (RUN + "q2 Q0 d 4", QRELS, "line 7: There are 4 columns"),
        ("q1\ta\t1\n", QRELS, "needs the header"),
        ("q1 Q0 a 1 nan r\n", QRELS, "line 1: A score must be a number"),
        ("q1 Q0 a 1 1,500 r\n", QRELS, "not '1,500'"),
        ('{"q1": ["a", "b"]}', QRELS, "JSON must be"),
        ("", QRELS, "lists no documents"),
        ("".join(f"q1 Q0 a{n} {n} {n / 9} r\n" for n in range(101)), QRELS, "never fall"),
        ("".join(f"q1 Q0 a{n} {n} 0 r\n" for n in range(101)), QRELS, "never fall"),
        (RUN.encode("utf-16"), QRELS, "UTF-8"),
        (RUN, QRELS + "q1 0 a 1\n", "line 6: 'a' already has another grade"),
        (RUN, "q1 0 a 0.5\n", "whole number"),
        (RUN, "q1 0 a 0\n", "no document as relevant"),
        (RUN, "1 0 a 1\n", "No query id matches"),
        (RUN, "q1 0 doc-a 1\n", "No document id matches"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_refused_with_the_cause(seguard, saved, run, qrels, cause):
    result = seguard(
        "audit", "--run", saved("run", run), "--qrels", saved("qrels", qrels), "--k", 2
    )
    assert (result.status, result.out) == (2, "") and cause in result.err


def test_an_input_is_never_overwritten(seguard, saved):
    run = saved("run", RUN)
    result = seguard("audit", "--run", run, "--qrels", saved("q", QRELS), "--k", 2, "--out", run)
    assert result.status == 2 and run.read_text() == RUN


ID = st.text("aZ09_./é北", min_size=1, max_size=4)
SCORES = st.dictionaries(
    ID, st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4
)
LAYOUTS = {
    "run.txt": ("", "{0} Q0\t{1}  1 {2!r} mine\n"),
    "run.txt.gz": ("# mine\n", "{0} 0 {1} 1 {2:.17e} mine\r\n"),
    "run.tsv": ("query-id\tcorpus-id\tscore\n", "{0}\t{1}\t{2!r}\n"),
    "run.csv.gz": ("\ufeffScore;Corpus ID;Query ID\r\n", "{2!r};{1};{0}\r\n"),
    "run.jsonl": ("", '{{"query-id": "{0}", "corpus-id": "{1}", "score": {2!r}}}\n'),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@settings(max_examples=25)
@given(run=st.dictionaries(ID, SCORES, min_size=1, max_size=3), order=st.randoms())
def test_a_run_survives_every_layout_and_order(folder, run, order):
    entries = [(query, *entry) for query, scores in run.items() for entry in scores.items()]
    order.shuffle(entries)
    texts = {
        name: header + "".join(line.format(*entry) for entry in entries)
        for name, (header, line) in LAYOUTS.items()
    }
    for name, text in (texts | {"run.json": json.dumps(run)}).items():
        pack = gzip.compress if name.endswith(".gz") else bytes
        (folder / name).write_bytes(pack(text.encode()))
        assert read_run(folder / name) == run


JUNK = [b"q 0 d ", b"query-id,corpus-id,score\n", b"\xff", *(bytes([c]) for c in b'{}[:,\n "1e-')]


@given(content=st.lists(st.sampled_from(JUNK)), suffix=st.sampled_from(["txt", "json", "gz"]))
def test_any_bytes_give_grades_or_a_message_that_names_the_file(folder, content, suffix):
    (path := folder / f"junk.{suffix}").write_bytes(b"".join(content))
    try:
        assert all(grade >= 0 for row in read_qrels(path).values() for grade in row.values())
    except ValueError as error:
        assert path.name in str(error)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="A pipe has no path here.")  # noqa: PTH112
def test_a_run_is_read_from_a_pipe_and_a_torn_archive_is_refused(saved):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write(RUN)
    with os.fdopen(reading):
        assert audit_retrieval(f"/dev/fd/{reading}", saved("q", QRELS), 3).findings.retrieval.recall
    with pytest.raises(ValueError, match=r"run\.gz: Compressed file ended"):
        read_run(saved("run.gz", gzip.compress(RUN.encode())[:-9]))


@pytest.mark.parametrize(("limit", "size"), [("MAX_BYTES", len(RUN)), ("MAX_ENTRIES", 6)])
def test_a_run_past_a_limit_is_refused(saved, monkeypatch, limit, size):
    monkeypatch.setattr(trec, limit, size)
    assert len(read_run(saved("run", RUN))) == 2
    with pytest.raises(ValueError, match=f"has over {size} "):
        read_run(saved("run", RUN + "q3 Q0 a 1 1 r\n"))
