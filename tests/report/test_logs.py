import json
import subprocess
import sys
from pathlib import Path

import pytest

from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.report import listing
from semantic_entropy_guard.report.entries import Entry
from semantic_entropy_guard.report.filters import percent
from semantic_entropy_guard.verdict import Claim, Cluster, Ranked, Retrieval, Status
from tests.command.harness import write_rows
from tests.report.parts import verdict, write_log

FIXTURES = Path(__file__).parents[1] / "calibration" / "fixtures"
LOG = FIXTURES / "log-format-1.jsonl"


def test_a_log_without_labels_says_what_it_cannot_tell(report):
    page = report(LOG)
    assert "The guard flagged 2 of 6 checked answers (33%)" in page.text()
    assert "Not shown: where accuracy is lost" in page.text("lost")
    assert "Not measured: the log records no retrieval" in page.text("lost")
    assert "No request named its right evidence" in page.text("depth")
    assert "pass the saved file as --labels FILE" in page.text("coverage")
    assert "Every answer is listed" in page.text("answers") and len(page.cards) == 7


def test_thresholds_and_coverage_count_as_the_guard_would(report, tmp_path):
    risks = {"a": 0.1, "b": 0.3, "c": 0.3, "d": 0.6, "e": 0.95}
    verdicts = [verdict(risk, id=name) for name, risk in risks.items()]
    verdicts += [verdict(status=Status.UNVERIFIED), verdict(status=Status.DECLINED, id="f")]
    labels = tmp_path / "labels.csv"
    labels.write_text("id,correct\na,yes\nb,no\nc,yes\nd,no\nf,no\n")
    page = report(write_log(tmp_path / "log.jsonl", verdicts), "--labels", labels)
    assert "2 of 4 answers (50%) were wrong. Among the 3 of them that the guard passed, 1" in (
        page.text()
    )
    # A risk equal to the limit passes, and the unverified answer never does.
    assert "0.2 5 71% 100% 50% 0.3 3 43% 50% 0%" in page.text("thresholds")
    assert "0.100 25% 0% 0.300 75% 33% 0.600 100% 50%" in page.text("coverage")


def test_retrieval_and_ablations_are_summed_up(report, tmp_path):
    def retrieval(gold_rank, kept=1.0):
        passages = tuple(Ranked(f"p{k}", None, None, kept, k == gold_rank) for k in (1, 2))
        return Retrieval(passages, float(gold_rank > 0), float(gold_rank > 0 and kept == 1))

    found = [retrieval(1), retrieval(2), retrieval(2, kept=0.0), retrieval(0)]
    path = write_log(tmp_path / "log.jsonl", [verdict(0.1, retrieval=one) for one in found])
    for sensitivity in (0.9, 0.5, 0.5, None):
        Log(path).add_ablation({"verdict_id": f"v{sensitivity}", "sensitivity": sensitivity})
    page = report(path)
    assert "found 75% of it (recall), and 50% reached the prompt" in page.text("depth")
    assert "1 25% 2 75%" in page.text("depth")
    assert "25% A passage was cut or dropped" in page.text("lost")
    assert "0.70 Dependence" in page.text("lost") and "2 ablations; 1 more failed" in page.text()
    assert len(page.cards) == 4


def test_a_log_without_text_keeps_its_figures(report, tmp_path):
    one = verdict(
        0.8, id="v1", clusters=(Cluster(("Ilse",), 1.0),), claims=(Claim("Ilse", 0.8, (0, 4)),)
    )
    page = report(write_log(tmp_path / "log.jsonl", [one], text=False))
    assert "kept no text for 1 answer" in page.text("answers")
    (card,) = page.cards
    assert (card["question"], card["risk"]) == ("Verdict v1", 0.8)
    assert card["parts"][0]["text"] == "Characters 0 to 4"


def test_bad_and_repeated_lines_are_named_and_cost_only_themselves(report, tmp_path):
    lines = LOG.read_text().splitlines()
    impossible = json.dumps(json.loads(lines[0]) | {"risk": 7})
    extra = [lines[0][:90], impossible, lines[1], '{"format_version": 1, "kind": "later"}']
    path = tmp_path / "log.jsonl"
    path.write_text("\r\n".join([*extra[:2], *lines, *extra[2:]]), encoding="utf-8-sig")
    page = report(path)
    assert "flagged 2 of 6 checked" in page.text()
    for told in (page.text(), page.warnings):
        assert "line 1: Torn or invalid JSON" in told and "line 2: risk: " in told
    assert "1 repeated line 1 line of a kind that this version doesn't know" in page.text()


def test_what_score_prints_can_be_reported_with_its_input_as_labels(seguard, report, tmp_path):
    rows = [
        {"id": 1, "question": "Who?", "answer": "Ilse", "samples": ["Ilse"] * 5, "correct": True},
        {"id": 2, "question": "When?", "answer": "1850", "samples": list("2345"), "correct": False},
    ]
    answers = write_rows(tmp_path / "answers.jsonl", rows)
    scored = write_rows(tmp_path / "scored.jsonl", seguard("score", answers).verdicts)
    cards = report(scored, "--labels", answers).cards
    assert [(c["status"], c["correct"]) for c in cards] == [("passed", True), ("flagged", False)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "is empty"),
        ('{"format_version": 2}', "line 1 is in log format 2"),
        ('{"question": "Who?"}', "has no verdicts. On line 1: status"),
        ('{"kind": "audit", "format_version": 9}', "it has format 9"),
        ('{"format_version": 9, "kind": "audit"}', "it has format 9"),
        ('{"kind": "audit", "format_version": 1, "pipe', "not a whole file"),
    ],
)
def test_a_file_with_nothing_to_report_leaves_the_old_page(seguard, tmp_path, content, message):
    path, out = tmp_path / "input.jsonl", tmp_path / "page.html"
    path.write_text(content)
    out.write_text(old := "<title>seguard report: old</title>")
    run = seguard("report", path, "--out", out)
    assert (run.status, out.read_text()) == (2, old)
    assert message in run.err


def test_labels_that_match_nothing_are_an_error(seguard, tmp_path):
    labels = write_rows(tmp_path / "labels.jsonl", [{"id": "other", "correct": True}])
    run = seguard("report", LOG, "--labels", labels, "--out", tmp_path / "page.html")
    assert run.status == 2 and "has the id of a verdict" in run.err


def test_the_page_never_replaces_data(seguard, tmp_path):
    log = write_log(tmp_path / "log.html", [verdict(0.1)])
    assert "would overwrite the input" in seguard("report", log, "--out", log).err
    assert "ends in .html" in seguard("report", LOG, "--out", tmp_path / "other.jsonl").err
    assert "ends in .html" in seguard("demo", "--report", tmp_path / "other.jsonl").err


def test_a_missing_extra_is_named(tmp_path):
    code = (
        "import sys; sys.modules['matplotlib'] = None;"
        "from semantic_entropy_guard.cli import main; main(['demo', '--report', 'page.html'])"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert "the report extra. Run: pip install" in run.stderr and not run.stdout


def test_a_long_log_says_which_answers_it_lists(report, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_ANSWERS", 10)
    verdicts = [verdict(n * 7 % 50 / 50, metadata={"ticket": f"T-{n}!"}) for n in range(50)]
    path = write_log(tmp_path / "log.jsonl", verdicts)
    page = report(path)
    assert "flagged 24 of 50 checked" in page.text()
    assert "lists 10 of the 50 answers" in page.text("answers")
    assert sorted(card["risk"] for card in page.cards)[5:] == [0.9, 0.92, 0.94, 0.96, 0.98]

    page = report(path, "--find", "t-1!")
    assert "flagged 24 of 50 checked" in page.text() and "is in 1 of the 50" in page.text()
    assert [card["risk"] for card in page.cards] == [0.14]


def test_the_list_keeps_within_its_bytes_and_samples_the_whole_log(monkeypatch):
    monkeypatch.setattr(listing, "MAX_BYTES", 200_000)
    chosen = listing.Listing()
    for number in range(2000):
        chosen.add(Entry(status="passed", risk=0.1, question=str(number), answer="x" * 500), None)
    cards = chosen.cards()
    assert 190_000 < sum(len(json.dumps(card)) for card in cards) <= 200_000
    assert 0.4 < sum(int(card["question"]) < 1000 for card in cards) / len(cards) < 0.6


def test_rounding_never_hides_a_few():
    shares = [0, 0.00004, 0.004, 0.5, 0.996, 0.99996, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%"]
