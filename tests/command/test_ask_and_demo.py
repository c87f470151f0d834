import re

from langchain_core.language_models import FakeListChatModel

from semantic_entropy_guard.cli import demo_corpus
from semantic_entropy_guard.integrations.langchain import local_model
from tests.stand_in import StandIn


class Replies(FakeListChatModel):
    temperature: float = 0


def test_ask_shows_a_real_models_samples_meanings_and_verdict(seguard):
    question = "Who founded the town of Quillmere?"
    run = seguard("ask", question, "--model", "google/flan-t5-base", real_models=True)
    assert run.status == 0
    assert re.search(r"Verdict +flagged +risk 0\.\d\d +entropy [01]\.\d\d", run.out)
    assert re.search(r"^ *2 +\d+% +\d", run.out, re.MULTILINE)  # a second meaning


def test_ask_shows_markup_as_text(seguard, monkeypatch):
    reply = "[bold]Paris[/red] :smile: \x1b[2J<b>"
    monkeypatch.setattr(local_model, "load_model", lambda _: Replies(responses=[reply]))
    run = seguard("ask", "[/b] Which city?", "--model", "[/any]")
    assert run.status == 0
    assert run.out.count(r"[bold]Paris[/red] :smile: \x1b[2J<b>") >= 2
    assert "[/b] Which city?" in run.out and "\x1b" not in run.out


def test_the_demo_delivers_what_its_corpus_says_and_replaces_what_it_withholds(
    seguard, monkeypatch
):
    questions = {
        "When was the lighthouse built?": "1874",
        "What is the ferry's captain called?": None,
    }
    monkeypatch.setattr(demo_corpus, "QUESTIONS", questions)
    run = seguard("demo", real_models=True)
    without = re.findall(r"Without the guard +(.*?) *$", run.out, re.MULTILINE)
    guarded = re.findall(r"With the guard +(.*?) *$", run.out, re.MULTILINE)
    statuses = re.findall(r"Status +(\w+)", run.out)
    assert (without[0], guarded[0], statuses[0]) == ("1874", "1874", "passed")
    assert re.search(r"runs in (ONNX Runtime on cpu|PyTorch on (cuda|mps))", run.out)
    # The second answer is sampled for real, so only its handling is certain.
    assert (guarded[1] != without[1]) == (statuses[1] in ("flagged", "unverified"))


def test_ask_takes_a_providers_model(seguard, monkeypatch):
    with StandIn(["red", "green", "blue", "black"]) as server:
        monkeypatch.setenv("OPENAI_API_BASE", server.url)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        run = seguard("ask", "Which colour?", "--model", "openai:gpt-4o")
    assert run.status == 0
    assert re.search(r"Verdict +flagged", run.out)
    assert {request["model"] for request in server.requests} == {"gpt-4o"}
