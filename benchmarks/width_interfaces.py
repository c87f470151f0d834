"""Times answers through one interface, in a process of its own. `width` runs it.

Each interface is a function that sets it up, and returns one that takes a row to its verdict.
They import what they need themselves, so that a cold start pays for no other's framework.
"""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import cache

_COMMANDS = {"real": "semantic_entropy_guard.cli", "scripted": "benchmarks.stand_in_judge"}


def python(judge, stack):
    return _scorer(_guard(judge))


def langchain(judge, stack):
    def build(guard, reply, passages):
        from benchmarks.stand_in_langchain import StandIn, rag_chain

        return (rag_chain(StandIn(reply=reply), passages) | guard).invoke

    return _live(judge, build)


def llamaindex(judge, stack):
    def build(guard, reply, passages):
        from benchmarks.stand_in_llamaindex import StandIn, query_engine

        return guard.wrap(query_engine(StandIn(reply=reply), passages)).query

    return _live(judge, build)


def agent(judge, stack):
    def build(guard, reply, passages):
        from benchmarks.stand_in_langchain import StandIn, guarded_agent

        graph = guarded_agent(guard, StandIn(reply=reply), passages)
        return lambda question: graph.invoke({"messages": [("user", question)]})

    return _live(judge, build)


def command(judge, stack):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = stack.enter_context(_running(judge, "score", "/dev/stdin", **pipes))

    def ask(row):
        print(json.dumps(row), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return ask


def server(judge, stack):
    from semantic_entropy_guard import Sampling, SemanticEntropyGuard

    process = stack.enter_context(_running(judge, "serve", "--port", "0", stderr=subprocess.PIPE))
    for line in process.stderr:
        if announced := re.match(r"Serving \S+ at (\S+)", line):
            patient = Sampling(max_seconds=600)
            return _scorer(SemanticEntropyGuard(nli=announced[1], sampling=patient))
        print(line, end="", file=sys.stderr)
    raise SystemExit("The server did not start.")


INTERFACES = {one.__name__: one for one in (python, langchain, llamaindex, agent, command, server)}


def _guard(judge, **settings):
    from semantic_entropy_guard import SemanticEntropyGuard

    if judge == "scripted":
        from benchmarks.stand_in_judge import WordEmbedder, WordJudge

        settings |= {"nli": WordJudge(), "embedder": WordEmbedder()}
    return SemanticEntropyGuard(**settings)


def _scorer(guard):
    return lambda row: guard.score(**row).to_dict()


def _live(judge, build):
    """For an interface that draws its samples: the model gives the row's, one for each call."""
    now, verdicts = {}, []

    def reply(prompt, is_sample):
        return now["samples"].pop() if is_sample else now["answer"], "stop"

    @cache
    def application(samples):
        guard = _guard(judge, temperatures=[1] * samples, on_verdict=verdicts.append)
        return build(guard, reply, lambda question: now["evidence"])

    def ask(row):
        now.update(row, samples=row["samples"][::-1])
        application(len(row["samples"]))(row["question"])
        return verdicts[-1].to_dict()

    return ask


@contextmanager
def _running(judge, *arguments, **pipes):
    line = [sys.executable, "-m", _COMMANDS[judge], *arguments]
    with subprocess.Popen(line, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def main(interface, judge, started):
    """Reads rows from stdin. The first one's time counts from when the process was started."""
    rows, since = json.load(sys.stdin), float(started)
    with ExitStack() as stack:
        ask = INTERFACES[interface](judge, stack)
        for row in rows:
            verdict = ask(row)
            seconds = time.time() - since
            is_whole = verdict["risk"] is not None and len(verdict["samples"]) == len(
                row["samples"]
            )
            result = {"seconds": seconds, "pairs": verdict["usage"]["nli_pairs"]}
            print(json.dumps(result | {"fault": None if is_whole else verdict["reason"]}))
            since = time.time()


if __name__ == "__main__":
    main(*sys.argv[1:])
