"""The same application as a Ray Serve deployment."""

import logging
import signal
import threading
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, Field, SecretStr
from ray import serve
from ray.serve.config import BackpressureConfig
from tenacity import Retrying, retry_if_exception_type, stop_after_delay

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.nli.tei import TOKEN_VARIABLE, read_token
from semantic_entropy_guard.serving.app import DEFAULT_MAX_QUEUE, create_app
from semantic_entropy_guard.serving.cluster import Resources, connected, keep_replica_local
from semantic_entropy_guard.serving.hosted import hosted_models

_NAME = "seguard"
_DRAIN_SECONDS = 300  # a full queue, on a slow processor


class Arguments(BaseModel, extra="forbid", hide_input_in_errors=True):
    """The `args` of a Serve config file: the options of `seguard serve`."""

    nli: str | None = None
    embedder: str | None = None
    max_queue: int = Field(default=DEFAULT_MAX_QUEUE, ge=1)
    replicas: int = Field(default=1, ge=1)
    gpus: float = Field(default=0, ge=0, le=1)


def application(arguments: Arguments) -> Any:
    """The `import_path` of a Serve config file."""
    models = hosted_models(arguments.nli, arguments.embedder)
    return _bound(models, _token(), arguments.max_queue, arguments.replicas, arguments.gpus)


def run_on_ray(
    models: Models,
    host: str,
    port: int,
    max_queue: int,
    resources: Resources,
    ready: Callable[[str, int], None],
) -> None:
    """Serves until SIGTERM or SIGINT, then finishes what is in flight and leaves the cluster."""
    token, stop = _token(), threading.Event()
    if port == 0:
        raise SetupError("--ray needs a port that every node can use, not 0.")
    resources = Resources(resources.replicas or 1, resources.gpus)
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    with connected(resources):
        deployment = _bound(models, token, max_queue, *resources.settled())
        serve.start(http_options={"host": host, "port": port})
        try:
            _deploy(deployment)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: stop.set())
            ready(host, port)
            stop.wait()
        finally:  # Ray waits only a minute at a time for the replicas to finish
            timed_out = retry_if_exception_type(TimeoutError)
            Retrying(retry=timed_out, stop=stop_after_delay(_DRAIN_SECONDS))(serve.delete, _NAME)


def _deploy(deployment: Any) -> None:
    try:
        serve.run(deployment, name=_NAME)
    except RuntimeError as error:  # which names no cause: a replica's traceback is in the status
        status = serve.status().applications.get(_NAME)
        report = "".join(one.message for one in status.deployments.values()) if status else ""
        cause = report.strip().rpartition("\n")[2] or error
        raise SetupError(f"Ray Serve could not start the server: {cause}") from error


def _token() -> SecretStr:
    if not (token := read_token()):
        raise SetupError(
            "On Ray the cluster decides who can reach the server, so it always needs a token: set "
            f"{TOKEN_VARIABLE} here and for the clients."
        )
    return SecretStr(token)


def _bound(models: Models, token: SecretStr, max_queue: int, replicas: int, gpus: float) -> Any:
    deployment = serve.deployment(
        serve.ingress()(_Replica),
        name=_NAME,
        num_replicas=replicas,
        ray_actor_options={"num_cpus": 1, "num_gpus": gpus},
        # Requests wait in the replica, where they can share a batch. Its own limit comes first.
        max_ongoing_requests=2 * max_queue + 16,
        max_queued_requests=max_queue,
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=1),
        graceful_shutdown_timeout_s=_DRAIN_SECONDS,
        max_constructor_retry_count=3,
        logging_config={"enable_access_log": False},
    )
    return deployment.bind(models, token, max_queue)


class _Replica:
    def __init__(self, models: Models, token: SecretStr, max_queue: int) -> None:
        keep_replica_local()
        self._served = create_app(models, token.get_secret_value(), max_queue)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._served
