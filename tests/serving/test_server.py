"""The server, as a client of Text Embeddings Inference sees it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from semantic_entropy_guard.serving import app
from tests.serving.parts import PAIR, TOKEN, Gate, Judge, http, metric, queued, serving, until


@pytest.fixture(scope="module")
def url():
    with serving() as url:
        yield url


def predict(url, inputs, **options):
    return http.post(f"{url}/predict", json={"inputs": inputs, "truncate": True}, **options)


def test_a_batch_gets_a_ranking_for_each_pair_and_a_flat_pair_a_flat_one(url):
    agrees, differs = predict(url, [PAIR, ["It is red", "blue"]]).json()
    assert agrees[0] == {"label": "entailment", "score": pytest.approx(0.98)}
    assert differs[0]["label"] == "contradiction"
    assert {one["label"] for one in agrees} == {"entailment", "neutral", "contradiction"}
    assert predict(url, PAIR).json() == agrees
    assert predict(url, [PAIR]).json() == [agrees]


def test_embeddings_are_always_a_list_and_normalised_by_default(url):
    (unit,) = http.post(f"{url}/embed", json={"inputs": "red"}).json()
    raw = http.post(f"{url}/embed", json={"inputs": ["red", "blue"], "normalize": False}).json()
    assert sum(value**2 for value in unit) == pytest.approx(1)
    assert [vector[0] for vector in raw] == [3, 3]


def test_info_has_the_fields_that_the_protocol_requires(url):
    info = http.get(f"{url}/info").json()
    required = """model_id model_dtype model_type max_concurrent_requests max_input_length
        max_batch_tokens max_client_batch_size auto_truncate tokenization_workers version"""
    assert set(required.split()) <= set(info)
    assert (info["model_id"], info["embedder_id"]) == ("scripted-nli", "scripted-embedder")
    assert info["model_type"]["classifier"]["id2label"]["0"] == "entailment"


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("predict", b"", 400, "not valid JSON"),
        ("predict", b'{"inputs": [["private", ', 400, "line 1 column"),
        ("predict", b'{"inputs": ["private\xff", "b"]}', 400, "UTF-8"),
        ("predict", b'{"inputs": ["private\\ud800", "b"]}', 400, "not valid JSON"),
        ("predict", b"[" * 100_000, 400, "not valid JSON"),
        ("predict", ["private"], 422, "must be an object"),
        ("predict", {"text": "private"}, 422, '"inputs" must be [premise, hypothesis]'),
        ("predict", {"inputs": "private"}, 422, "pairs"),
        ("predict", {"inputs": [PAIR, ["private", "b", "c"]]}, 422, "pairs"),
        ("predict", {"inputs": [["private", 1]]}, 422, "of strings"),
        ("predict", {"inputs": []}, 400, "empty"),
        ("predict", {"inputs": PAIR, "raw_scores": True}, 422, "raw_scores"),
        ("predict", {"inputs": [PAIR] * 257}, 413, "256 inputs, not 257"),
        ("predict", {"inputs": ["private " * 250_000, "b"]}, 413, "2,000,000 bytes"),
        ("embed", {"inputs": [[1, 2]]}, 422, "a list of strings"),
        ("embed", {"inputs": "private", "dimensions": 8}, 422, "dimensions"),
        ("rerank", {}, 404, "POST /predict"),
        ("health", {}, 405, "GET /health"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_refused_with_its_cause(url, route, body, status, cause):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = http.post(f"{url}/{route}", content=content)
    assert response.status_code == status
    assert cause in response.json()["error"] and "private" not in response.text
    assert response.json()["error_type"] == "Validation"


def test_a_body_of_unknown_length_meets_the_same_limit(url):
    assert http.post(f"{url}/predict", content=iter([b" " * 100_000] * 21)).status_code == 413


@pytest.mark.parametrize(("length", "status"), [(10**10, b"413"), (10, b"408")])
def test_a_body_that_never_comes_is_not_waited_for(url, monkeypatch, length, status):
    monkeypatch.setattr(app, "_UPLOAD_SECONDS", 0.05)
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60) as client:
        client.sendall(b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % length)
        assert client.recv(100).split()[1] == status


def test_a_token_guards_every_route_but_health():
    with serving(token=TOKEN) as url:
        assert http.get(f"{url}/health").status_code == 200
        for sent in ({}, {"authorization": "Bearer wrong"}, {"authorization": b"Bearer \xe9"}):
            refusals = [
                *(http.get(f"{url}/{route}", headers=sent) for route in ("info", "metrics")),
                *(http.post(f"{url}/{route}", headers=sent) for route in ("predict", "embed")),
            ]
            assert {response.status_code for response in refusals} == {401}
            assert not any(TOKEN in r.text or "wrong" in r.text for r in refusals)
        assert predict(url, PAIR, headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200


def test_clients_share_a_batch_and_one_that_fails_fails_alone(tmp_path):
    judge, gate = Judge(), Gate(tmp_path)
    with serving(judge) as url, ThreadPoolExecutor(10) as clients:
        clients.submit(predict, url, [gate.text, "a"])
        gate.reached()
        claims = ["red", "blue"] * 3
        good = [clients.submit(predict, url, ["It is red", claim]) for claim in claims]
        bad = clients.submit(predict, url, ["explode", "a"])
        until(lambda: queued(url) == 8)
        gate.open()
        labels = [future.result().json()[0]["label"] for future in good]
        assert labels == ["entailment", "contradiction"] * 3
        assert (bad.result().status_code, bad.result().json()["error_type"]) == (424, "Backend")
        assert judge.batches[:2] == [1, 7]
        assert metric(url, 'seguard_requests_total{route="/predict",status="200"}') == 7


def test_the_model_does_not_work_for_a_client_that_has_left(tmp_path):
    judge, gate = Judge(), Gate(tmp_path)
    with serving(judge) as url, ThreadPoolExecutor() as clients:
        clients.submit(predict, url, [gate.text, "a"])
        gate.reached()
        body = json.dumps({"inputs": ["abandoned", "a"]}).encode()
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as client:
            head = b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(body)
            client.sendall(head + body)
            until(lambda: queued(url) == 2)
        until(lambda: queued(url) == 1)
        gate.open()
        assert predict(url, PAIR).status_code == 200
    assert [premise for premise, _ in judge.pairs] == [gate.text, PAIR[0]]
