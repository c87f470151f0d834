"""`seguard serve` as a process: started, overloaded, stopped and killed."""

import signal
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest

from semantic_entropy_guard import Sampling, SemanticEntropyGuard, errors
from semantic_entropy_guard.nli import connection
from tests.serving.parts import (
    GUESS,
    LONG,
    PAIR,
    ROOT,
    SURE,
    TOKEN,
    Gate,
    announced_url,
    command,
    http,
    metric,
    queued,
    serving,
    until,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /proc")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token: set SEGUARD_TOKEN"),
        (["--host", ""], "needs a token"),
        (["--host", "::"], "needs a token"),
        (["--ray"], "SEGUARD_TOKEN"),
        (["--nli", "http://127.0.0.1:1"], "not a URL"),
        (["--replicas", "2"], "need --ray"),
        (["--max-queue", "0"], "--max-queue"),
    ],
)
def test_an_unsafe_or_impossible_server_does_not_start(seguard, arguments, cause):
    run = seguard("serve", *arguments)
    assert run.status == 2 and cause in run.err


def test_a_port_in_use_is_named_before_any_model_loads(seguard):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = seguard("serve", "--port", taken.getsockname()[1], "--nli", "./no-model")
    assert run.status == 2 and "already in use" in run.err


def test_a_missing_extra_is_named(seguard, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert "the serve extra" in seguard("serve").err
    assert "the ray extra" in seguard("score", "answers.jsonl", "--ray").err


def test_a_library_with_no_build_for_this_python_is_named(monkeypatch):
    monkeypatch.setattr(errors, "sys", SimpleNamespace(version_info=(3, 15, 0)))
    assert "needs ray[data,serve]" in errors.missing_extra("ray")
    assert "Python 3.14" not in errors.missing_extra("serve")


def test_overload_gives_429s_in_flat_memory_and_sigterm_finishes_what_is_in_flight(tmp_path):
    gate, log = Gate(tmp_path), tmp_path / "log"
    with (
        ThreadPoolExecutor(24) as clients,
        command("serve", "--port", 0, "--max-queue", 8, log=log) as server,
    ):
        url = announced_url(server, log)

        def predict(inputs):
            return http.post(f"{url}/predict", json={"inputs": inputs})

        def flood(requests):
            body = b'{"inputs": ["%b", "a"]}' % (b"word " * 100_000)
            post = lambda _: http.post(f"{url}/predict", content=body)  # noqa: E731
            assert {r.status_code for r in clients.map(post, range(requests))} == {429}
            return metric(url, "process_resident_memory_bytes")

        accepted = [clients.submit(predict, [gate.text, "a"])]
        gate.reached()
        accepted += [clients.submit(predict, PAIR) for _ in range(7)]
        until(lambda: queued(url) == 8)
        refused = predict(PAIR)
        assert (refused.json()["error_type"], refused.headers["retry-after"]) == ("Overloaded", "1")
        settled = flood(50)
        assert flood(300) - settled < 30e6  # of the 150 MB that were sent
        assert http.get(f"{url}/health").status_code == 200

        server.send_signal(signal.SIGTERM)
        until(lambda: not _is_listening(url))
        gate.open()
        assert [future.result().status_code for future in accepted] == [200] * 8
        assert server.wait(LONG) == 0


def _is_listening(url):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", httpx.URL(url).port)) == 0


def test_checks_outlive_a_killed_server_and_resume_when_it_is_back(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SEGUARD_TOKEN", TOKEN)
    caplog.set_level("DEBUG")
    gate, logs = Gate(tmp_path), [tmp_path / "first", tmp_path / "second"]
    with ThreadPoolExecutor(8) as workers, command("serve", "--port", 0, log=logs[0]) as server:
        url = announced_url(server, logs[0])
        # With a deadline of a day, only giving up on the dead server can end these checks.
        guard = SemanticEntropyGuard(
            nli=url, log=tmp_path / "verdicts", sampling=Sampling(max_seconds=86_400)
        )
        assert guard.score(**GUESS).status == "flagged"
        held = GUESS | {"question": gate.text + GUESS["question"]}
        load = [workers.submit(guard.score, **held) for _ in range(40)]
        gate.reached()
        with monkeypatch.context() as patch:
            patch.setattr(connection, "_PATIENCE", 0.3)
            server.kill()
            verdicts = [future.result(LONG) for future in load]
    assert Counter(verdict.status for verdict in verdicts) == {"unverified": 40}
    assert all(f"{url} could not be reached" in verdict.reason for verdict in verdicts)

    with command("serve", "--port", httpx.URL(url).port, log=logs[1]) as server:
        announced_url(server, logs[1])
        until(lambda: guard.score(**GUESS).status == "flagged")
        assert guard.score(**SURE).status == "passed"
    written = [path.read_text() for path in (*logs, tmp_path / "verdicts")]
    assert TOKEN not in "".join([*written, caplog.text])


def test_a_remote_worker_imports_no_model_library():
    script = (
        "import sys; from semantic_entropy_guard import SemanticEntropyGuard; "
        "from tests.docs_setup import docs_namespace; app = docs_namespace(); "
        "guard = SemanticEntropyGuard(nli=sys.argv[1]); "
        "print((app['rag_chain'] | guard).invoke(app['question']), "
        f"guard.score(**{GUESS}).status); "
        "heavy = {'torch', 'transformers', 'onnxruntime', 'fastapi', 'ray'}; "
        "sys.exit(sorted(heavy & set(sys.modules)) or 0)"
    )
    with serving() as url:
        run = subprocess.run(
            [sys.executable, "-c", script, url], capture_output=True, text=True, cwd=ROOT
        )
    assert (run.returncode, run.stderr, run.stdout.split()[-1]) == (0, "", "flagged")
