import shutil

import pytest
from playwright.sync_api import sync_playwright

from semantic_entropy_guard.files.labels import Labels
from semantic_entropy_guard.rag.stored import Audit
from semantic_entropy_guard.verdict import Claim, Cluster, Ranked, Retrieval
from tests.report.parts import observation, starved, verdict, write_log

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on the PATH.")
MARKUP = "</script><!--<script><img src=x onerror='document.title=1'>{{ 7*7 }}&amp;"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser, report):
    """Opens a report, which must ask for nothing but itself and log no error."""
    page, requests, errors = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def open_report(*arguments):
        page.goto(report(*arguments).path.as_uri())
        return page

    yield open_report
    assert (set(requests), errors) == ({page.url}, [])
    page.close()


def test_the_list_is_searched_filtered_and_opened(opened, tmp_path):
    answer = "The 🦭 inn has twelve rooms. It opened in 1850."
    claims = (Claim(answer[:27], 0.1, (0, 27)), Claim(answer[28:], 0.9, (28, len(answer))))
    doubtful = verdict(
        0.9,
        question="Describe the inn.",
        answer=answer,
        claims=claims,
        clusters=(Cluster((answer,), 0.25), Cluster(("It opened in 1902.",) * 3, 0.75)),
        evidence=("The Grey Seal serves mackerel.",),
    )
    others = [verdict(0.2, question=f"Question {number}?") for number in range(30)]
    page = opened(write_log(tmp_path / "log.jsonl", [*others, doubtful]))
    questions = page.locator(".list .question")
    assert (questions.count(), questions.first.inner_text()) == (25, "Describe the inn.")
    page.click(".more")
    assert questions.count() == 31 and page.is_hidden(".more")
    page.select_option(".by-status", "passed")
    assert page.inner_text(".count") == "30 of 31 listed"
    page.select_option(".by-status", "")
    page.fill(".search", "MACKEREL inn")
    assert questions.all_inner_texts() == ["Describe the inn."]
    assert page.locator(".answer mark").all_inner_texts() == ["It opened in 1850."]
    questions.click()
    assert "It opened in 1902. × 3" in page.inner_text(".meanings")
    assert page.inner_text(".evidence") == "The Grey Seal serves mackerel."

    assert "0.50, the guard withholds 1 of 31" in page.inner_text("output")
    page.fill(".slider input", "19")
    assert "0.19, the guard withholds 31 of 31" in page.inner_text("output")


def test_markup_in_a_log_stays_text(opened, tmp_path):
    one = verdict(
        0.9,
        id=MARKUP,
        metadata={"note": MARKUP},
        question=MARKUP + "\ud83d",
        answer=MARKUP,
        reason=MARKUP,
        clusters=(Cluster((MARKUP,), 1.0),),
        claims=(Claim(MARKUP, 0.9, (3, 20), alternatives=(MARKUP,), evidence=MARKUP),),
        evidence=(MARKUP, "x" * 500),
        prompt_text=(MARKUP,),
        retrieval=Retrieval((Ranked(MARKUP, None, 0.5, 1.0),)),
    )
    page = opened(write_log(tmp_path / "<img src=x>.jsonl", [one]), "--find", MARKUP)
    page.click(".list summary")
    page.wait_for_selector(".opened")
    assert page.inner_text("main").count(MARKUP) == 20
    assert page.locator("img").count() == 0 and page.title().endswith("<img src=x>.jsonl")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("() => document.documentElement.scrollWidth") == 380


def test_each_pipeline_of_an_audit_has_its_own_tab(opened, tmp_path):
    audit = Audit.of({MARKUP: starved(), "fed": [observation(n, 1) for n in range(100)]})
    audit.save(tmp_path / "audit.json")
    page = opened(tmp_path / "audit.json")
    headlines = [one.findings.sentences[0] for one in audit.pipelines]
    assert page.locator("h1:visible").all_inner_texts() == [
        audit.comparisons[0].sentence,
        headlines[0],
    ]
    assert page.locator("svg:visible").count() == 3 and page.locator("img").count() == 0
    page.select_option(".by-label:visible", "false")
    assert page.inner_text(".count:visible") == "50 of 100 listed"
    page.click(".tabs >> text=fed")
    assert page.inner_text(".pipeline h1:visible") == headlines[1]
    assert page.inner_text(".count:visible") == "100 of 100 listed"


def saved_labels(page, path):
    with page.expect_download() as download:
        page.click(".save")
    download.value.save_as(path)
    return Labels(path).by_key


def test_answers_are_labelled_beside_their_passage_and_saved(opened, tmp_path):
    answer = "The 🦭 inn has twelve rooms."
    words = {"words": ("twelve",), "word_spans": ((14, 20),)}
    claim = Claim(answer, 0.55, (0, 27), evidence="It has nine rooms.", **words)
    verdicts = [
        verdict(0.05, id="safe", question="Safe?"),
        verdict(0.95, id="=1+1\n" + MARKUP, question="Risky?"),
        verdict(0.55, id="0071", question="Unsure?", answer=answer, claims=(claim,)),
        verdict(0.5, id="done", metadata={"request_id": "r1"}),
    ]
    (earlier := tmp_path / "earlier.csv").write_text("request_id,correct\nr1,yes\nelsewhere,no\n")
    page = opened(write_log(tmp_path / "log.jsonl", verdicts), "--labels", earlier)
    page.on("dialog", lambda dialog: dialog.accept())
    assert page.inner_text(".current h3") == "Unsure?"
    left, right = page.locator(".claim mark"), page.locator(".claim .passage")
    assert (left.inner_text(), right.inner_text()) == ("twelve", "It has nine rooms.")
    assert left.bounding_box()["x"] < right.bounding_box()["x"]

    page.click(".mark-right")
    page.keyboard.press("b")
    page.keyboard.press("w")  # a change of mind
    page.keyboard.press("w")
    page.fill(".search", "r")  # typing is not labelling
    page.press(".search", "r")
    page.reload()
    assert page.inner_text(".current h3") == "Safe?"
    assert page.inner_text(".progress") == "Answer 3 of 3, in round 1 of 1 · 4 labelled"
    page.click(".list summary >> text=Safe?")
    page.click(".choice .right")
    assert saved_labels(page, tmp_path / "labels.jsonl") == {
        ("request_id", "r1"): True,
        ("request_id", "elsewhere"): False,
        ("id", "0071"): False,
        ("id", verdicts[1].id): False,
        ("id", "safe"): True,
    }
