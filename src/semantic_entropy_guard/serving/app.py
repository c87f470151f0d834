"""The HTTP application, the same under uvicorn and under Ray Serve."""

import asyncio
import hmac
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from semantic_entropy_guard.nli.batching import Rows, batch_size
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.nli.tei import LENGTH_HEADER, MAX_REQUEST_BYTES
from semantic_entropy_guard.serving.lane import Lane, Room
from semantic_entropy_guard.serving.messages import LABELS, Embed, Predict, Refusal, Verify, parse
from semantic_entropy_guard.serving.metrics import Metrics
from semantic_entropy_guard.verifier.choice import trained_verifier
from semantic_entropy_guard.verifier.protocol import MAX_CLAIMS, Verifier

DEFAULT_MAX_QUEUE = 1024
MAX_BATCH = 256
_INPUTS_AN_ANSWER = 8
_UPLOAD_SECONDS = 30
_CLIENT_LEFT = 499  # nginx's status for it; only the metrics see this one
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}


def create_app(models: Models, token: str | None, max_queue: int = DEFAULT_MAX_QUEUE) -> FastAPI:
    """Loads the models. With a token, every route but /health needs it."""
    service = _Service(models, token, max_queue)
    # FastAPI traces requests by itself. Its logs would hold errors' messages, which may quote one.
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry={"logs": False})
    # Plain routes: FastAPI's own parsing would read a body before its size or sender is known.
    app.add_route("/predict", service.route("/predict", service.predict), ["POST"])
    app.add_route("/embed", service.route("/embed", service.embed), ["POST"])
    app.add_route("/verify", service.route("/verify", service.verify), ["POST"])
    app.add_route("/info", service.route("/info", service.info), ["GET"])
    app.add_route("/metrics", service.route("/metrics", service.metrics), ["GET"])
    app.add_route("/health", _health, ["GET"])
    app.add_exception_handler(HTTPException, _no_such_route)
    return app


Handler = Callable[[Request], Awaitable[Response]]


class _Service:
    def __init__(self, models: Models, token: str | None, max_queue: int) -> None:
        judge, embedder = models.load()
        self._token, self._metrics = token, Metrics()
        self._max_batch = min(MAX_BATCH, max_queue)
        size = batch_size(getattr(judge, "device", "cpu"))
        self._judge = Lane("/predict", judge.judge, max_queue, self._metrics, size)
        self._embedder = (
            None
            if embedder is None
            else Lane("/embed", embedder.embed, max_queue, self._metrics, MAX_BATCH)
        )
        # An answer takes as long as a batch of pairs, so answers aren't merged, and fewer may wait.
        verifier, answers = trained_verifier(judge), max(max_queue // _INPUTS_AN_ANSWER, 1)
        self._verifier = (
            None
            if verifier is None
            else Lane("/verify", partial(_verified, verifier), answers, self._metrics, batch_size=1)
        )
        self._info = _described(models, judge, self._max_batch, max_queue)
        self._info["has_verifier"] = verifier is not None

    def route(self, route: str, handle: Handler) -> Handler:
        async def endpoint(request: Request) -> Response:
            started = time.perf_counter()
            try:
                self._require_token(request)
                response = await handle(request)
                self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
            except Refusal as refusal:
                response = _json(refusal.body(), refusal.status)
            except ClientDisconnect:
                response = Response(status_code=_CLIENT_LEFT)
            self._metrics.requests.labels(route, response.status_code).inc()
            return response

        return endpoint

    async def predict(self, request: Request) -> Response:
        return await self._infer(request, Predict, self._judge)

    async def embed(self, request: Request) -> Response:
        if self._embedder is None:
            raise Refusal(424, "This server has no embedder.")
        return await self._infer(request, Embed, self._embedder)

    async def verify(self, request: Request) -> Response:
        if self._verifier is None:
            raise Refusal(424, "The verifier was not trained for this server's NLI model.")
        return await self._infer(request, Verify, self._verifier)

    async def info(self, request: Request) -> Response:
        return _json(self._info)

    async def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    def _require_token(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode())
        ):
            raise Refusal(401, 'This server needs its token, as "Authorization: Bearer TOKEN".')

    async def _infer[Parsed: (Predict, Embed, Verify)](
        self, request: Request, kind: type[Parsed], lane: Lane
    ) -> Response:
        with ExitStack() as held:
            max_inputs = MAX_CLAIMS if kind is Verify else self._max_batch
            parsed = parse(kind, await _body(request, lane.bytes, held), max_inputs)
            rows = await _while_connected(request, lane.run(parsed.items(), _length(request)))
        return _json(parsed.answer(rows))


def _length(request: Request) -> float:
    """A client that doesn't give its answer's length is served in order of arrival."""
    given = request.headers.get(LENGTH_HEADER, "")
    return float(given) if given.isdecimal() else math.inf


def _verified(verifier: Verifier, answers: Sequence[Verify]) -> list[Any]:
    return [verifier.verify(one.question, one.evidence, one.inputs) for one in answers]


async def _body(request: Request, room: Room, held: ExitStack) -> bytes:
    """Takes room for the bytes as they arrive, and leaves it to `held` to give that back."""
    too_large = Refusal(413, f"A request may have {MAX_REQUEST_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                if len(body) + len(chunk) > MAX_REQUEST_BYTES:
                    raise too_large
                held.enter_context(room.holding(len(chunk)))
                body += chunk
    except TimeoutError:
        raise Refusal(408, f"The body did not arrive in {_UPLOAD_SECONDS} seconds.") from None
    return bytes(body)


async def _while_connected(request: Request, work: Awaitable[Rows]) -> Rows:
    """An overloaded server that works for clients who have given up never catches up."""
    rows, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([rows, gone], return_when=asyncio.FIRST_COMPLETED)
        if not rows.done():
            raise ClientDisconnect
        return rows.result()
    finally:
        rows.cancel()
        gone.cancel()


def _described(models: Models, judge: object, max_batch: int, max_queue: int) -> dict[str, Any]:
    """Every field that TEI's description of /info requires, and the embedder's name."""
    backend = getattr(judge, "backend", None)
    labels = {
        "id2label": dict(enumerate(LABELS)),
        "label2id": {label: index for index, label in enumerate(LABELS)},
    }
    return {
        "model_id": models.names["nli"],
        "embedder_id": models.names["embedder"],
        "model_type": {"classifier": labels},
        "model_dtype": backend.description.rpartition(" ")[2] if backend else "unknown",
        "max_batch_tokens": backend.max_batch_tokens if backend else 0,
        "max_client_batch_size": max_batch,
        "max_concurrent_requests": max_queue,
        "max_input_length": 512,
        "auto_truncate": False,
        "tokenization_workers": 1,
        "version": version("semantic-entropy-guard"),
    }


async def _health(request: Request) -> Response:
    return Response()


async def _no_such_route(request: Request, error: Any) -> Response:
    routes = "POST /predict, POST /embed, POST /verify, GET /info, GET /health and GET /metrics"
    refusal = Refusal(error.status_code, f"{error.detail}. The routes are {routes}.")
    return _json(refusal.body(), refusal.status)


def _json(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, _HEADERS.get(status), "application/json")
