"""`nli="http://..."`, against our own server and a stand-in for Text Embeddings Inference."""

import pickle
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from semantic_entropy_guard import Sampling, SemanticEntropyGuard, SetupError, calibrate
from semantic_entropy_guard.nli import connection
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models
from semantic_entropy_guard.nli.protocol import ServerUnavailable
from tests.docs_setup import docs_namespace
from tests.serving.parts import (
    CITIES,
    GUESS,
    LONG,
    PAIR,
    SURE,
    TOKEN,
    Embedder,
    Gate,
    Judge,
    hosting,
    http,
    metric,
    serving,
    until,
)
from tests.serving.stand_in_tei import Tei

LABELLED = [SURE | {"correct": True}] * 40 + [GUESS | {"correct": False}] * 20
FOUR = {"temperatures": [1] * 4}


@pytest.fixture
def tei():
    stand_in = Tei()
    with hosting(stand_in.app) as stand_in.url:
        yield stand_in


@pytest.fixture
def silent_url():
    """Takes connections and never answers, like a server that has hung."""
    with socket.create_server(("127.0.0.1", 0), backlog=200) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def figures(verdict):
    return verdict.status, pytest.approx(verdict.risk, abs=1e-3), verdict.clusters


def test_the_real_models_give_the_same_verdicts_from_a_server():
    rows = [SURE, GUESS, SURE | {"evidence": "The capital of Australia is Ottawa 渥太华."}]
    local = SemanticEntropyGuard()
    models = Models(DEFAULT_NLI, DEFAULT_EMBEDDER)
    with serving(*models.load()) as url:
        assert pickle.loads(pickle.dumps(models)).names == models.names  # as Ray Serve does
        remote = SemanticEntropyGuard(nli=url)
        assert [figures(remote.score(**row)) for row in rows] == [
            figures(local.score(**row)) for row in rows
        ]
        assert remote.checker.scoring.models.names == local.checker.scoring.models.names
        too_long = http.post(f"{url}/predict", json={"inputs": ["a", "word " * 9000]})
    assert too_long.status_code == 422 and "too long" in too_long.json()["error"]


@pytest.mark.parametrize(
    ("settings", "name"),
    [({}, "scripted-embedder"), ({"embedder": None}, None), ({"embedder": Embedder()}, None)],
)
def test_the_embedder_is_the_servers_own_unless_one_is_given(settings, name):
    with serving() as url:
        assert SemanticEntropyGuard(nli=url + "/", **settings).score(**GUESS).status == "flagged"
        assert bool(metric(url, 'seguard_requests_total{route="/embed"')) == bool(name)


def test_two_tei_servers_give_the_local_verdict_within_their_limits(tei):
    second = Tei("embedding", "tei-embedder")
    with hosting(second.app) as url:
        guard = SemanticEntropyGuard(nli=tei.url, embedder=url)
        local = SemanticEntropyGuard(nli=Judge(), embedder=Embedder())
        assert figures(guard.score(**GUESS)) == figures(local.score(**GUESS))
        assert guard.checker.scoring.models.names == {"nli": "tei-nli", "embedder": "tei-embedder"}
        embedder = guard.checker.scoring.models.load()[1]
        assert embedder.embed(["", "\ud800", "é" * 600_000, "é" * 600_000]).shape == (4, 2)
        with pytest.raises(SetupError, match="'tei-embedder', which is not an NLI model"):
            SemanticEntropyGuard(nli=url).score(**GUESS)
        with pytest.raises(SetupError, match="'tei-nli', which is not an embedding model"):
            SemanticEntropyGuard(nli=tei.url, embedder=tei.url).score(**GUESS)
    assert max(len(request["inputs"]) for request in tei.requests + second.requests) == 4
    assert len(tei.ports) < len(tei.requests)  # connections are kept


@pytest.mark.parametrize("has_info", [True, False])
def test_a_lone_tei_server_works_without_the_prefilter_and_says_so(tei, caplog, has_info):
    tei.has_info = has_info
    guard = SemanticEntropyGuard(nli=tei.url)
    assert (guard.score(**SURE).status, guard.score(**GUESS).status) == ("passed", "flagged")
    assert caplog.text.count("has no embedder") == 1


def test_the_end_of_a_pair_too_long_for_tei_is_still_read(tei):
    story = " ".join(first + second for first in "abcdefghij" for second in "abcdefghij")
    pairs = [tuple(PAIR), (f"{story} red", f"{story} blue"), (f"{story} red", f"{story} red")]
    rows = Models(tei.url, None).load()[0].judge(pairs)
    assert np.argmax(rows, axis=1).tolist() == [0, 2, 0]


def test_passing_failures_are_retried_and_others_are_not(tei, caplog):
    guard = SemanticEntropyGuard(nli=tei.url.replace("//", f"//user:{TOKEN}@"), embedder=None)
    tei.failures = [429, 503, 502]
    assert guard.score(**GUESS).status == "flagged"
    tei.failures = [404]  # a proxy's, now that the route is known to exist
    assert guard.score(**GUESS).status == "flagged"
    tei.failures = [424, 424]
    verdict = guard.score(**GUESS)
    assert (verdict.status, tei.failures) == ("unverified", [424])
    assert "HTTP 424" in verdict.reason and TOKEN not in verdict.reason + caplog.text


def test_a_release_of_tei_that_cannot_pad_is_named(tei):
    tei.name, tei.version, tei.failures = "a/DeBERTa-v3", "1.9.2", [424]
    assert "1.9.0 to 1.9.3" in SemanticEntropyGuard(nli=tei.url).score(**GUESS).reason


def test_a_reply_that_trickles_in_is_given_up_at_the_deadline(tei):
    tei.trickles = True
    with pytest.raises(ServerUnavailable, match="in time"):
        Models(tei.url, None, 1).load()[0].judge([PAIR])


def test_an_overloaded_server_is_waited_for(tmp_path):
    gate = Gate(tmp_path)
    with serving(max_queue=1) as url, ThreadPoolExecutor() as clients:
        clients.submit(http.post, f"{url}/predict", json={"inputs": [gate.text, "a"]})
        gate.reached()
        check = clients.submit(SemanticEntropyGuard(nli=url).score, **GUESS)
        until(lambda: metric(url, 'seguard_requests_total{route="/predict",status="429"}') > 1)
        gate.open()
        assert check.result().status == "flagged"


def test_a_model_that_never_answers_ends_the_check_at_its_deadline(tmp_path):
    gate = Gate(tmp_path)
    with serving() as url:
        guard = SemanticEntropyGuard(nli=url, sampling=Sampling(max_seconds=0.5))
        verdict = guard.score(**GUESS | {"question": gate.text})
        gate.open()
    assert verdict.status == "unverified" and url in verdict.reason


def test_the_deadline_covers_all_of_a_checks_requests(tei):
    judge = Models(tei.url, None, LONG).load()[0]
    left = [judge.allowance.seconds]
    for _ in range(2):
        judge.judge([PAIR])
        left.append(judge.allowance.seconds)
    assert LONG > left[0] > left[1] > left[2]


async def test_a_backlog_does_not_wait_for_a_hung_server_in_turn(silent_url, monkeypatch):
    monkeypatch.setattr(connection, "_PATIENCE", 0.2)
    monkeypatch.setattr(connection, "_REST", LONG)
    attempts, attempt = [], connection.Server._attempt
    monkeypatch.setattr(connection.Server, "_attempt", lambda *a: attempts.append(1) or attempt(*a))
    app = docs_namespace()
    safe = SemanticEntropyGuard(nli=silent_url).wrap(app["rag_chain"], include_verdict=True)
    results = [await safe.ainvoke(app["question"]) for _ in range(5)]
    assert {result.verdict.status for result in results} == {"unverified"}
    assert len(attempts) < 5


def test_a_calibration_knows_the_model_by_its_name_and_not_its_address(silent_url, monkeypatch):
    local = calibrate(LABELLED, max_error=0.1, nli=Judge(), embedder=Embedder(), **FOUR)
    SemanticEntropyGuard(nli=silent_url, calibration=local, **FOUR)  # asks no server yet
    with serving() as first, serving() as second, serving(Judge("another")) as third:
        remote = calibrate(LABELLED, max_error=0.1, nli=first, **FOUR)
        assert remote.setup == local.setup
        guard = SemanticEntropyGuard(nli=second, calibration=remote, **FOUR)
        assert (guard.score(**SURE).status, guard.score(**GUESS).status) == ("passed", "flagged")
        with pytest.raises(SetupError, match=r"made for nli='scripted-nli', but \S+ has 'another'"):
            SemanticEntropyGuard(nli=third, calibration=remote, **FOUR).score(**SURE)
    with pytest.raises(SetupError, match="made for embedder"):
        SemanticEntropyGuard(nli=silent_url, embedder=None, calibration=local, **FOUR)


def test_an_outage_stops_a_calibration_and_does_not_thin_its_answers(tei, monkeypatch):
    monkeypatch.setattr(connection, "_PATIENCE", 0.01)

    def failing_at_the_end(rows):
        yield from rows[:-1]
        tei.failures = [503] * 100
        yield rows[-1]

    with pytest.raises(ConnectionError, match="is failing"):
        calibrate(
            LABELLED, max_error=0.1, nli=tei.url, embedder=None, progress=failing_at_the_end, **FOUR
        )


def test_a_calibrated_guard_notices_when_the_server_changes_its_model(tei, monkeypatch):
    calibration = calibrate(LABELLED, max_error=0.1, nli=Judge("tei-nli"), embedder=None, **FOUR)
    monkeypatch.setattr(connection, "_INFO_LIFE", -1)
    guard = SemanticEntropyGuard(nli=tei.url, calibration=calibration, **FOUR)
    assert guard.score(**GUESS).samples == tuple(CITIES[:4])
    tei.name = "newer"
    with pytest.raises(SetupError, match="has 'newer'"):
        guard.score(**GUESS)


def test_the_token_comes_from_the_url_or_the_environment(monkeypatch):
    with serving(token=TOKEN) as url:
        with pytest.raises(SetupError, match="needs a token: set SEGUARD_TOKEN"):
            SemanticEntropyGuard(nli=url).score(**GUESS)
        monkeypatch.setenv("SEGUARD_TOKEN", "stale-secret")
        with pytest.raises(SetupError, match="refused the token") as refusal:
            SemanticEntropyGuard(nli=url).score(**GUESS)
        assert "stale-secret" not in "".join(traceback.format_exception(refusal.value))
        assert SemanticEntropyGuard(nli=url.replace("//", f"//{TOKEN}@")).score(**GUESS).risk
        monkeypatch.setenv("SEGUARD_TOKEN", f"{TOKEN}\n")  # as read from a file
        assert SemanticEntropyGuard(nli=url).score(**GUESS).risk


@pytest.mark.parametrize(
    "url",
    [
        f"htp://{TOKEN}@127.0.0.1",
        f"http://127.0.0.1?token={TOKEN}",
        f"http://user:{TOKEN}/more@127.0.0.1",
        f"http://127.0.0.1:{TOKEN}",
        f"http://user:{TOKEN}%0A1@127.0.0.1",
        "http://",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(SetupError, match=r"must look like|must be ASCII") as refusal:
        SemanticEntropyGuard(nli=url)
    assert TOKEN not in "".join(traceback.format_exception(refusal.value))


def test_a_wrong_path_is_a_setup_error(tei):
    with pytest.raises(SetupError, match="/predict gives HTTP 404"):
        SemanticEntropyGuard(nli=f"{tei.url}/v1", embedder=None).score(**GUESS)
