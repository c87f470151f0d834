"""Ray Data and Ray Serve, on a real cluster that these tests start on loopback."""

import inspect
import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pyarrow
import pytest
import ray
from pyarrow import parquet

from semantic_entropy_guard import SemanticEntropyGuard, SetupError
from semantic_entropy_guard.serving.cluster import Resources, local_cluster
from tests.command.harness import write_rows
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
    numbered_rows,
    serving,
    until,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /proc")


@pytest.fixture(scope="module")
def cluster():
    """Its GPU is only a number, which is all that Ray's scheduler looks at."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)  # for the scripted models
        patch.delenv("SEGUARD_TOKEN", raising=False)
        with local_cluster(num_cpus=2, num_gpus=1) as context:
            patch.setenv("RAY_ADDRESS", context.address_info["gcs_address"])
            yield context


def logs_of(cluster):
    files = Path(cluster.address_info["session_dir"], "logs").rglob("*")
    return b"".join(file.read_bytes() for file in files if file.is_file())


@pytest.mark.parametrize("name", ["start_api_server", "ENABLE_RAY_CLUSTER"])
def test_a_ray_that_has_changed_starts_no_cluster(monkeypatch, name):
    source = inspect.getsource
    monkeypatch.setattr(inspect, "getsource", lambda of: source(of).replace(name, "renamed"))
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("A cluster was started."))
    with pytest.raises(SetupError, match="can't be kept on this machine"), local_cluster():
        pass


def test_a_local_cluster_stays_on_loopback_and_starts_no_dashboard(cluster):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    logs = Path(cluster.address_info["session_dir"], "logs")
    assert (logs / "raylet.out").exists() and not (logs / "dashboard.log").exists()


def test_replicas_fill_the_gpus_unless_told_otherwise(cluster, monkeypatch):
    assert Resources().settled() == (1, 1)
    assert Resources(2).settled(needs_model=False) == (2, 0)
    monkeypatch.delenv("RAY_ADDRESS")
    with pytest.raises(SetupError, match="2 replicas with 1 GPUs each, but has room for 1"):
        Resources(2).settled()


def test_every_row_comes_out_once_when_a_worker_is_killed(cluster, seguard, tmp_path):
    gate, rows, log = Gate(tmp_path), numbered_rows(200), tmp_path / "log"
    rows[40]["question"] = gate.text + rows[40]["question"]
    answers = write_rows(tmp_path / "answers.jsonl", [*rows[:99], "unreadable", *rows[99:]])
    with command("score", answers, "--ray", "--replicas", 2, "--gpus", 0.5, log=log) as run:
        until(lambda: _seen(tmp_path) or run.poll() is not None)
        assert run.poll() is None, log.read_text()
        worker = gate.reached()
        until(lambda: "GPU" not in ray.available_resources())
        os.kill(worker, signal.SIGKILL)
        gate.open()
        assert run.wait(3 * LONG) == 1, log.read_text()
    verdicts = [json.loads(line) for line in log.with_suffix(".out").read_text().splitlines()]
    assert [verdict["id"] for verdict in verdicts] == list(range(200))
    local = seguard("score", answers).verdicts
    assert [verdict["status"] for verdict in verdicts] == [verdict["status"] for verdict in local]
    assert len(_seen(tmp_path)) == 2  # a second worker took the row over
    assert "line 100: A row must be an object" in log.read_text()


def test_ray_continues_a_local_run_from_parquet(cluster, seguard, tmp_path, monkeypatch):
    monkeypatch.setenv("SEGUARD_TOKEN", TOKEN)  # which the cluster was started without
    monkeypatch.chdir(tmp_path)
    rows, out = numbered_rows(50), tmp_path / "verdicts.jsonl"
    with serving(token=TOKEN) as url:
        for count, options in ((10, []), (50, ["--ray", "--replicas", 1])):
            parquet.write_table(pyarrow.Table.from_pylist(rows[:count]), "a.parquet")
            arguments = ("score", "a.parquet", "--out", out, "--nli", url)
            run = seguard(*arguments, *options, real_models=True)
        assert "10 of them from an earlier run: 17 passed, 33 flagged." in run.err
        assert "50 of them from an earlier run" in seguard(*arguments, real_models=True).err
    assert [json.loads(line)["id"] for line in out.read_text().splitlines()] == list(range(50))
    assert TOKEN.encode() not in logs_of(cluster) + out.read_bytes()


def test_ray_serve_hosts_the_application_on_a_share_of_a_gpu(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("SEGUARD_TOKEN", TOKEN)
    gate, log, authorised = Gate(tmp_path), tmp_path / "log", {"authorization": f"Bearer {TOKEN}"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ("--port", port, "--gpus", 0.5, "--max-queue", 1)
    with ThreadPoolExecutor() as clients, command("serve", "--ray", *options, log=log) as server:
        url = announced_url(server, log)

        def predict(inputs):
            return http.post(f"{url}/predict", json={"inputs": inputs}, headers=authorised)

        until(lambda: ray.available_resources().get("GPU") == 0.5)
        guard = SemanticEntropyGuard(nli=url)
        assert (guard.score(**SURE).status, guard.score(**GUESS).status) == ("passed", "flagged")
        assert http.post(f"{url}/predict", json={"inputs": PAIR}).status_code == 401
        assert predict("no pair").status_code == 422
        assert predict(["word " * 500_000, "a"]).status_code == 413

        held = clients.submit(predict, [gate.text, "a"])
        replica = gate.reached()
        assert predict(PAIR).status_code == 429
        assert _listening_addresses(replica) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        server.send_signal(signal.SIGTERM)
        until(lambda: http.get(f"{url}/health").status_code != httpx.codes.OK)
        gate.open()
        assert held.result().status_code == 200
        assert server.wait(LONG) == 0
    until(lambda: ray.available_resources().get("GPU") == 1)
    assert TOKEN.encode() not in logs_of(cluster) + log.read_bytes()


def _listening_addresses(process_id):
    import psutil  # Ray brings its own

    connections = psutil.Process(process_id).net_connections()
    return {one.laddr.ip for one in connections if one.status == "LISTEN"}


def _seen(folder):
    return list(folder.glob("gate.*.seen"))


def test_a_serve_config_needs_the_token_too(monkeypatch):
    from ray.serve._private.api import call_user_app_builder_with_args_if_necessary as build

    from semantic_entropy_guard.serving.on_ray import application

    with pytest.raises(SetupError, match="SEGUARD_TOKEN"):
        build(application, {})
    monkeypatch.setenv("SEGUARD_TOKEN", TOKEN)
    deployment = build(application, {"replicas": 3, "gpus": 0.25})._bound_deployment
    assert (deployment.num_replicas, deployment.ray_actor_options["num_gpus"]) == (3, 0.25)
