"""A model server on loopback that records what it is sent. It speaks OpenAI's protocols.

with StandIn(["30 days"]) as server:
    llm = ChatOpenAI(model="gpt-4o", base_url=server.url, api_key="dummy")
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, cycle
from threading import Lock, Thread

from semantic_entropy_guard.sampling.draw import PROBE

TOKENS = {"input": 100, "output": 5}


class Refusal(Exception):
    """Raise it in `StandIn.before` to answer with an HTTP error."""

    def __init__(self, status, message="Refused.", headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


class StandIn:
    """Gives `answers` in turn, and something new each time to the randomness probe.

    Set its attributes to plant a behaviour. `formats` maps how a path ends to a function of
    (server, request body) that gives the response body.
    """

    def __init__(self, answers=("30 days",), formats=None):
        self.answers = cycle(answers)
        self.before = lambda body: None  # may edit the body, wait, or raise Refusal
        self.is_random = True
        self.is_cut_off = False
        self.fixed_id = None
        self.requests = []  # bodies as received, less probes
        self.probes = []
        self.paths = []
        self._formats = formats or OPENAI_FORMATS
        self._numbers, self._lock = count(1), Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def text(self, body):
        with self._lock:
            if _is_probe(body):
                return f"number {next(self._numbers) if self.is_random else 7}"
            return next(self.answers)

    def new_id(self):
        return self.fixed_id or f"resp_{next(self._numbers)}"

    def respond(self, path, body):
        (self.probes if _is_probe(body) else self.requests).append(dict(body))
        self.paths.append(path)
        self.before(body)
        for ending, respond in self._formats.items():
            if path.partition("?")[0].endswith(ending):
                return respond(self, body)
        raise Refusal(404, f"No such path: {path}")


def _is_probe(body):
    return PROBE in json.dumps(body)


def _choices(server, body, choice):
    choices = body.get("n") or 1
    finish = {"finish_reason": "length" if server.is_cut_off else "stop"}
    used = {"prompt_tokens": TOKENS["input"], "completion_tokens": TOKENS["output"] * choices}
    return {
        "id": server.new_id(),
        "created": 0,
        "model": body.get("model") or "model",
        "system_fingerprint": "stand-in",
        "choices": [{"index": i} | finish | choice(server.text(body)) for i in range(choices)],
        "usage": used | {"total_tokens": sum(used.values())},
    }


def _chat(server, body):
    tokens = [{"token": "x", "logprob": p, "bytes": None, "top_logprobs": []} for p in (-1.0, -2.0)]
    logprobs = {"logprobs": {"content": tokens} if body.get("logprobs") else None}
    return _choices(
        server, body, lambda text: {"message": {"role": "assistant", "content": text}} | logprobs
    )


def _completion(server, body):
    logprobs = {"token_logprobs": [-1.0, -2.0]} if body.get("logprobs") else None
    return _choices(server, body, lambda text: {"text": text, "logprobs": logprobs})


def _response(server, body):
    text = {"type": "output_text", "text": server.text(body), "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
    return {
        "id": server.new_id(),
        "object": "response",
        "created_at": 0,
        "model": body["model"],
        "status": "incomplete" if server.is_cut_off else "completed",
        "output": [reasoning, message | {"content": [text]}],
        "usage": {
            "input_tokens": TOKENS["input"],
            "output_tokens": TOKENS["output"],
            "total_tokens": sum(TOKENS.values()),
        },
    }


OPENAI_FORMATS = {"/chat/completions": _chat, "/completions": _completion, "/responses": _response}


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        """A client that gave up on a slow answer is expected; any other error shows as a 500."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            self._send(200, self.server.stand_in.respond(self.path, body), {})
        except Refusal as refusal:
            error = {"message": refusal.message, "code": refusal.status}
            self._send(refusal.status, {"error": error} | error, refusal.headers)
        except Exception as error:
            self._send(500, {"error": {"message": repr(error)}}, {})

    def _send(self, status, body, headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
