from pathlib import Path

from semantic_entropy_guard.rag.retrieval_audit import audit_retrieval
from semantic_entropy_guard.rag.stored import Audit
from tests.report.parts import observation, starved


def test_an_audit_opens_with_its_finding_and_shows_where_accuracy_is_lost(report, tmp_path):
    audit = Audit.of({"help desk": starved()}, left_out={"help desk": {"q100": "it timed out"}})
    audit.save(tmp_path / "audit.json")
    page = report(tmp_path / "audit.json")
    assert f"100 questions {audit.findings.sentences[0]}" in page.text()
    assert "Retrieval is the part to fix first" in page.text()
    assert "q100: it timed out" in page.text()
    lost = page.text("lost1")
    assert "After retrieval 60%" in lost and "In the prompt 50%" in lost
    assert "never found. 40" in lost and "cut or dropped. 10" in lost
    # With 16 possible answers, a sixteenth of the guesses are lucky.
    assert "1 40% 56%" in page.text("depth1") and "3 60% 38%" in page.text("depth1")
    assert "0.150 50% 0% 0.850 100% 50%" in page.text("coverage1")
    assert ["The needed evidence", "retrieved, but lost before the prompt"] in (
        page.cards[50]["facts"]
    )


def test_an_audit_without_labels_gives_the_reason_for_each_gap(report, tmp_path):
    unlabelled = [observation(number, 1, labelled=False) for number in range(5)]
    Audit.of({"help desk": unlabelled}).save(tmp_path / "audit.json")
    page = report(tmp_path / "audit.json")
    assert "because the questions have no references" in page.text("lost1")
    assert "because the questions have no gold ids" in page.text("depth1")
    assert "Not shown: risk against coverage" in page.text("coverage1")
    assert len(page.cards) == 5


def test_an_audit_of_retrieval_alone_has_a_floor_and_no_answers(report, tmp_path):
    run, qrels = tmp_path / "bm25.run", tmp_path / "qrels.txt"
    run.write_text("q1 Q0 a 1 2 x\nq1 Q0 b 2 1 x\nq2 Q0 a 1 2 x\nq2 Q0 d 2 1 x\n")
    qrels.write_text("q1 0 b 1\nq2 0 c 1\n")
    audit_retrieval(run, qrels, 2).save(tmp_path / "audit.json")
    page = report(tmp_path / "audit.json")
    assert "because no model was run" in page.text("lost1")
    assert "2 50% 47%" in page.text("depth1")
    assert "No model was asked" in page.text("answers1")


def test_an_audit_in_format_1_is_reported_however_it_was_saved(report, tmp_path):
    fixture = Path(__file__).parents[1] / "findings" / "fixtures" / "audit-format-1.json"
    resaved = tmp_path / fixture.name
    resaved.write_text(fixture.read_text("utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert Audit.load(fixture).findings.sentences[0] in report(resaved).text()


def test_an_audit_takes_no_labels(seguard, tmp_path):
    path = tmp_path / "audit.json"
    Audit.of({"help desk": starved()[:3]}).save(path)
    run = seguard("report", path, "--labels", path, "--out", tmp_path / "page.html")
    assert run.status == 2 and "leave out --labels" in run.err
