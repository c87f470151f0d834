from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser

from semantic_entropy_guard.cli import demo_chain, demo_corpus
from tests.report.parts import Page


class Replies(FakeListChatModel):
    temperature: float = 0


def test_the_demos_report_labels_answers_by_the_corpus(seguard, monkeypatch, tmp_path):
    questions = {"Which dish?": "smoked mackerel pie", "When?": "1874", "Which cake?": None}
    monkeypatch.setattr(demo_corpus, "QUESTIONS", questions)
    chain = Replies(responses=["mackerel pie"]) | StrOutputParser()
    monkeypatch.setattr(demo_chain, "build_chain", lambda _: chain)
    run = seguard("demo", "--report", tmp_path / "demo.html")
    assert run.status == 0, run.err
    cards = Page(tmp_path / "demo.html", run.err).cards
    assert [card["correct"] for card in cards] == [True, False, False]
