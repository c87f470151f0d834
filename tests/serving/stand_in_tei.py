"""A stand-in for Text Embeddings Inference, with the limits and refusals that its API describes."""

import asyncio
import json

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse

from tests.serving.parts import Embedder, Judge

LABELS = ("ENTAILMENT", "NEUTRAL", "CONTRADICTION")


class Tei:
    """One model, whose tokens are words. `failures` are the statuses of its next answers."""

    def __init__(self, kind="classifier", name="tei-nli"):
        self.kind, self.name, self.has_info = kind, name, True
        self.requests, self.failures, self.ports = [], [], set()
        self.version, self.trickles = "1.8.0", False
        self.app = FastAPI()
        self.app.add_route("/info", self._info)
        for route in ("/predict", "/embed"):
            self.app.add_route(route, self._infer, ["POST"])

    async def _info(self, request):
        limits = {"max_client_batch_size": 4, "max_input_length": 128, "version": self.version}
        info = {"model_id": self.name, "model_type": {self.kind: {}}} | limits
        return JSONResponse(info) if self.has_info else JSONResponse({}, 404)

    async def _infer(self, request: Request):
        self.ports.add(request.client.port)
        if len(raw := await request.body()) > 2_000_000:
            return _error(413, "Failed to buffer the request body: length limit exceeded")
        self.requests.append(body := json.loads(raw))
        inputs = body["inputs"]
        if self.trickles:
            return StreamingResponse(_spaces())
        if self.failures:  # as a careless gateway might put it
            return _error(self.failures.pop(0), f"Failed: {request.headers.get('authorization')}")
        if (request.url.path == "/predict") != (self.kind == "classifier"):
            return _error(424, "Model is of another type")
        if len(inputs) > 4 and self.has_info:
            return _error(413, f"batch size {len(inputs)} > maximum allowed batch size 4")
        if not all(map(any, inputs)):
            return _error(413, "`inputs` cannot be empty")
        if self.kind == "embedding":
            return JSONResponse(Embedder().embed(inputs).tolist())
        if not body.get("truncate") and any(len(" ".join(p).split()) > 128 for p in inputs):
            return _error(413, "`inputs` must have less than 128 tokens")
        cut = [[" ".join(text.split()[:64]) for text in pair] for pair in inputs]
        rows = Judge().judge(cut if body.get("truncate") else inputs)
        ranked = [sorted(zip(row, LABELS, strict=True), reverse=True) for row in rows]
        return JSONResponse([[{"score": s, "label": name} for s, name in row] for row in ranked])


async def _spaces():
    for _ in range(600):
        yield await asyncio.sleep(0.05, b" ")


def _error(status, message):
    return JSONResponse({"error": message, "error_type": "Validation"}, status)
