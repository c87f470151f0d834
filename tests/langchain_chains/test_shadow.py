"""The callback and the background work behind it."""

import json
import signal
import subprocess
import sys
import threading

from langchain_core.runnables import RunnableLambda

from semantic_entropy_guard.sampling import background
from tests.langchain_chains.parts import QUESTION, SURE, Chat, guessing, rag, watched


def slow_to_resample():
    """A model whose samples wait for the event."""
    go, request_thread = threading.Event(), threading.current_thread()

    def script(_):
        assert threading.current_thread() is request_thread or go.wait(10)
        return SURE

    return Chat(script=script), go


def test_the_request_does_not_wait_for_the_check_but_flush_does():
    (llm, go), (guard, verdicts) = slow_to_resample(), watched()
    assert rag(llm).invoke(QUESTION, {"callbacks": [guard.callback()]}) == SURE
    assert not guard.flush(timeout=0.01)
    assert not verdicts
    go.set()
    assert guard.flush()
    assert [verdict.status for verdict in verdicts] == ["passed"]


def test_a_full_queue_turns_checks_away_and_says_so(monkeypatch):
    monkeypatch.setattr(background, "MAX_WAITING", 2)
    (llm, go), (guard, verdicts) = slow_to_resample(), watched()
    for _ in range(3):
        llm.invoke(QUESTION, {"callbacks": [guard.callback()]})
    go.set()
    guard.flush()
    assert [verdict.status for verdict in verdicts] == ["unverified", "passed", "passed"]
    assert "too many" in verdicts[0].reason


def test_a_callback_on_the_model_itself_checks_each_call_once():
    guard, verdicts = watched()
    rag(guessing(callbacks=[guard.callback()])).invoke(QUESTION)
    guard.flush()
    assert [(verdict.status, verdict.question) for verdict in verdicts] == [("flagged", QUESTION)]


def test_a_set_up_that_cannot_work_is_reported_without_failing_the_request():
    guard, verdicts = watched()
    assert RunnableLambda(str.upper).invoke("a", {"callbacks": [guard.callback()]}) == "A"
    guard.flush()
    assert verdicts[0].status == "unverified"
    assert "no LangChain model call" in verdicts[0].reason


def test_checks_finish_at_exit_even_if_the_models_have_yet_to_load(tmp_path, pytestconfig):
    program = f"""
from semantic_entropy_guard import SemanticEntropyGuard
from tests.langchain_chains.parts import QUESTION, rag, sure
guard = SemanticEntropyGuard(log={str(tmp_path / "log")!r})
rag(sure()).batch([QUESTION] * 6, {{"callbacks": [guard.callback()]}})
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=pytestconfig.rootpath)
    lines = (tmp_path / "log").read_text().splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["passed"] * 6


def test_sigterm_waits_for_the_checks_and_still_ends_the_process(tmp_path, pytestconfig):
    program = f"""
import signal, threading, time
from tests.langchain_chains.parts import QUESTION, SURE, Chat, watched
guard, _ = watched(log={str(tmp_path / "log")!r})
is_sample = lambda: threading.current_thread() is not threading.main_thread()
llm = Chat(script=lambda _: time.sleep(0.2 * is_sample()) or SURE)
llm.invoke(QUESTION, {{"callbacks": [guard.callback()]}})
signal.raise_signal(signal.SIGTERM)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=pytestconfig.rootpath)
    assert done.returncode == -signal.SIGTERM
    assert json.loads((tmp_path / "log").read_text())["status"] == "passed"
