"""Real servers on loopback, with models that plant a known behaviour.

`python -m tests.serving.parts ARGUMENTS` is the command with these models.
"""

import os
import re
import subprocess
import sys
import threading
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from semantic_entropy_guard.nli.models import Models
from tests.support import ScriptedJudge

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "tests.serving.parts"]
TOKEN = "open-sesame"  # nothing about it looks like a key
LONG = 120  # seconds; only a fault takes that long
QUESTION = "What is the capital of Australia?"
CITIES = ["Perth", "Darwin", "Hobart", "Cairns", "Adelaide"]
SURE = {"question": QUESTION, "answer": "Canberra", "samples": ["Canberra", "It is Canberra"] * 2}
GUESS = {"question": QUESTION, "answer": "Sydney", "samples": CITIES}
PAIR = ["It is red", "red"]
http = httpx.Client(trust_env=False, timeout=LONG, limits=httpx.Limits(max_connections=None))


class Judge(ScriptedJudge):
    """Waits at a text that says `hold:PATH` for as long as that file exists.

    It leaves its process id in PATH.seen, to say that it has got there.
    """

    def __init__(self, name="scripted-nli"):
        super().__init__()
        self.name, self.batches = name, []

    def judge(self, pairs):
        self.batches.append(len(pairs))
        text = " ".join(premise for premise, _ in pairs)
        for gate in map(Path, set(re.findall(r"hold:(\S+)", text))):
            gate.with_suffix(f".{os.getpid()}.seen").touch()
            until(lambda gate=gate: not gate.exists())
        if "explode" in text:
            raise MemoryError("out of memory")
        return super().judge(pairs)


class Embedder:
    name = "scripted-embedder"

    def embed(self, texts):
        return np.array([[3.0, zlib.crc32(text.encode()) % 3] for text in texts])


class Gate:
    """Holds the judge, in whichever process, at any premise that has `text` in it."""

    def __init__(self, folder):
        self._path = folder / "gate"
        self._path.touch()
        self.text = f"hold:{self._path} "

    def reached(self):
        """Waits for a judge to get there, and gives its process id."""
        return int(until(lambda: next(self._path.parent.glob("gate.*.seen"), None)).suffixes[0][1:])

    def open(self):
        self._path.unlink(missing_ok=True)


def until(condition):
    deadline = time.monotonic() + LONG
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
    return result


def numbered_rows(count):
    return [
        (GUESS if number % 3 else SURE) | {"id": number, "question": f"({number}) {QUESTION}"}
        for number in range(count)
    ]


def metric(url, name, **options):
    lines = http.get(f"{url}/metrics", **options).text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(name)), 0)


def queued(url):
    return metric(url, 'seguard_queued_inputs{route="/predict"}')


@contextmanager
def hosting(app):
    """The application under uvicorn, in a thread. Yields its URL."""
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(app, port=0, log_config=None, lifespan="off"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    until(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = server.force_exit = True
        thread.join(LONG)


def serving(judge=None, embedder=Embedder(), token=None, **options):  # noqa: B008
    from semantic_entropy_guard.serving.app import create_app

    return hosting(create_app(Models(judge or Judge(), embedder), token, **options))


@contextmanager
def command(*arguments, log):
    """The command in a process of its own, which doesn't outlive the block. `log` is its stderr."""
    with log.open("wb") as errors, log.with_suffix(".out").open("wb") as output:
        process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            cwd=ROOT,
            stdout=output,
            stderr=errors,
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def announced_url(process, log):
    def found():
        assert process.poll() is None, log.read_text()
        return re.search(r"Serving \S+ at (http://\S+)\n", log.read_text())

    return until(found)[1]


if __name__ == "__main__":
    from semantic_entropy_guard import cli
    from semantic_entropy_guard.serving import hosted
    from tests.serving import parts  # by a name that Ray's workers can import

    scripted = {"nli": parts.Judge(), "embedder": parts.Embedder()}
    cli.options.guard_settings = lambda **_: scripted
    hosted.Models = lambda *_: Models(**scripted)
    sys.exit(cli.main())
