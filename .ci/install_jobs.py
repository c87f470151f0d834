"""The main job of each install, for .ci/installs: install_jobs.py EXTRA CLONE."""

import contextlib
import json
import os
import random
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import install_contents
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from semantic_entropy_guard import SemanticEntropyGuard

HAS_ALL_BUILDS = sys.version_info < (3, 15)  # of ONNX Runtime, Ray and PyStemmer
FACT, QUESTION = "The refund window is 30 days.", "How long is the refund window?"
ROWS = [
    {"question": QUESTION, "answer": "30 days", "samples": ["30 days"] * 3},
    {"question": QUESTION, "answer": "90 days", "samples": ["7 weeks", "2 years", "1 day"]},
]
REFUSED_WITHOUT = {  # in an order in which none brings a later one's packages
    "agents": "python -c 'import semantic_entropy_guard as s\n"
    "s.SemanticEntropyGuard().middleware()'",
    "llamaindex": "python -c 'import semantic_entropy_guard.integrations.llamaindex'",
    "parquet": "seguard score rows.parquet",
    "report": "seguard report rows.jsonl --out page.html",
    "serve": "seguard serve --port 0",
    "ray": "seguard score rows.jsonl --ray",
}


class ScriptedJudge(BaseHTTPRequestHandler):
    """A model server for which a text is entailed by any that has its numbers."""

    def do_GET(self):
        self.reply({"model_id": "scripted", "model_type": {"classifier": {}}})

    def do_POST(self):
        pairs = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"]
        backed = [set(re.findall(r"\d+", b)) <= set(re.findall(r"\d+", a)) for a, b in pairs]
        rows = [{"entailment": yes, "neutral": 0, "contradiction": not yes} for yes in backed]
        self.reply([[{"label": k, "score": float(v)} for k, v in row.items()] for row in rows])

    def reply(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


def reply_to(prompt):
    return "30 days" if FACT in prompt else f"{random.randrange(100, 10**6)} days"


class Model(BaseChatModel):
    """Reads the fact if it is given and guesses if not. As an agent, it refunds order A-1042."""

    temperature: float = 0.0
    is_agent: bool = False
    _llm_type = "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        message = AIMessage(reply_to(messages[-1].text))
        if self.is_agent and not isinstance(messages[-1], ToolMessage):
            call = {"name": "refund", "args": {"order_id": "A-1042"}, "id": "1"}
            message = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=message)])


def run(command, *, fails=False):
    done = subprocess.run(shlex.split(command), capture_output=True, text=True, timeout=900)
    assert bool(done.returncode) == fails, f"{command}: status {done.returncode}\n{done.stderr}"
    return done.stderr if fails else done.stdout


def score(arguments):
    verdicts = run(f"seguard score {arguments}")
    statuses = [json.loads(line)["status"] for line in verdicts.splitlines()]
    assert statuses == ["passed", "flagged"], verdicts
    return verdicts


def chain():
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate

    from semantic_entropy_guard.nli.local import LocalJudge
    from semantic_entropy_guard.nli.models import DEFAULT_NLI

    prompt = ChatPromptTemplate.from_template("Context: {context}\n\nQuestion: {question}")
    verdicts = []
    safe = prompt | Model() | StrOutputParser() | SemanticEntropyGuard(on_verdict=verdicts.append)
    assert safe.invoke({"context": FACT, "question": QUESTION}) == "30 days", verdicts
    assert "days" not in safe.invoke({"context": "We open at nine.", "question": QUESTION})
    assert [verdict.status for verdict in verdicts] == ["passed", "flagged"], verdicts
    # PyTorch would give the same verdicts, and so hide a fast path that these versions can't build.
    backend = LocalJudge(DEFAULT_NLI, device="cpu").backend.description
    assert backend.startswith("ONNX" if HAS_ALL_BUILDS else "PyTorch"), backend


def command():
    score("rows.jsonl")


def missing_extras():
    """Each refusal ends in a command that installs the whole extra, here, where no clone is."""
    Path("rows.parquet").touch()
    for extra, attempt in REFUSED_WITHOUT.items():
        refusal = run(attempt, fails=True)
        advice = re.search(r"pip install .*", refusal.splitlines()[-1])
        assert advice, refusal
        if extra == "ray" and not HAS_ALL_BUILDS:
            continue
        run(f"uv {advice[0]}")
        run(f"uv pip install --dry-run --no-index semantic-entropy-guard[{extra}]")


def agent():
    from langchain.agents import create_agent

    refunded = []

    def refund(order_id: str) -> str:
        """Refund an order."""
        refunded.append(order_id)
        return "Done."

    guard = SemanticEntropyGuard(nli=JUDGE, embedder=None)
    app = create_agent(Model(is_agent=True), [refund], middleware=[guard.middleware()])
    app.invoke({"messages": [("user", "Refund my order.")]})
    assert not refunded
    app.invoke({"messages": [("user", "Refund order A-1042.")]})
    assert refunded == ["A-1042"]


def engine():
    from llama_index.core import Document, SummaryIndex
    from llama_index.core.llms import CompletionResponse, MockLLM

    class Reader(MockLLM):
        temperature: float = 0.0

        def complete(self, prompt, formatted=False, **kwargs):
            return CompletionResponse(text=reply_to(prompt))

    guard = SemanticEntropyGuard(nli=JUDGE, embedder=None)
    for text, status in ((FACT, "passed"), ("We open at nine.", "flagged")):
        queries = SummaryIndex.from_documents([Document(text=text)]).as_query_engine(Reader())
        verdict = guard.wrap(queries, include_verdict=True).query(QUESTION).verdict
        assert verdict.status == status, verdict


def parquet():
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "rows.parquet")
    score(f"rows.parquet {SCRIPTED}")


def page():
    Path("verdicts.jsonl").write_text(score(f"rows.jsonl {SCRIPTED}"))
    run("seguard report verdicts.jsonl --out page.html")
    assert "2 years" in Path("page.html").read_text()


def server(*options):
    with socket.create_server(("127.0.0.1", 0)) as spare:  # --ray refuses port 0
        port = spare.getsockname()[1]
    serve = ["seguard", "serve", "--port", str(port), *options]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (url := re.search(r"Serving .* at (\S+)", said)):
                said += (line := process.stderr.readline())
                assert line, said
            score(f"rows.jsonl --nli {url[1]}")
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0


def score_on_ray():
    score(f"rows.jsonl --ray --replicas 1 {SCRIPTED}")


def server_on_ray():
    os.environ["SEGUARD_TOKEN"] = os.urandom(16).hex()
    server("--ray")


def ray_is_named():
    assert "needs ray[" in run(REFUSED_WITHOUT["ray"], fails=True)


JOBS = {
    "none": [chain, command, missing_extras],
    "agents": [agent],
    "llamaindex": [engine],
    "parquet": [parquet],
    "ray": [score_on_ray, server_on_ray] if HAS_ALL_BUILDS else [ray_is_named],
    "report": [page],
    "serve": [server],
    "all": [agent, engine, parquet, page, score_on_ray if HAS_ALL_BUILDS else ray_is_named],
}

if __name__ == "__main__":
    extra, clone = sys.argv[1:]
    install_contents.check_files(Path(clone))
    if extra == "all" and HAS_ALL_BUILDS:
        install_contents.check_dependencies(Path(clone))
    judge = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedJudge)
    Thread(target=judge.serve_forever, daemon=True).start()
    JUDGE = f"http://127.0.0.1:{judge.server_port}"
    SCRIPTED = f"--nli {JUDGE} --embedder none"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
        for job in JOBS[extra]:
            job()
            print(f"   {job.__name__}: ok", flush=True)
