"""uqlm 0.6.7, which needs an environment of its own."""

import json
import subprocess
from pathlib import Path

from run import environment
from semantic_entropy_guard.nli.models import DEFAULT_NLI
from training.remembering import WORK, remembering_models
from training.sets import read_rows

# The transformers release that uqlm needs still uses TorchScript.
REQUIREMENTS = ["uqlm==0.6.7", "torch<2.14"]
SCORES = WORK / "uqlm-scores.jsonl"


class Peer:
    """A running uqlm with the default NLI model's weights, started on first use.

    With a `judge`, uqlm's scorers get their NLI probabilities from that.
    """

    def __init__(self, judge=None):
        self._process, self._judge = None, judge

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process:
            self._process.communicate()

    def ask(self, row, scorers):
        if self._process is None:
            python = environment(WORK.absolute() / "uqlm", REQUIREMENTS) / "python"
            # -P, or the modules beside the worker could hide packages that uqlm imports.
            command = [python, "-P", Path(__file__).with_name("uqlm_worker.py"), DEFAULT_NLI]
            command += ["--ask-parent"] if self._judge else []
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        request = {name: row[name] for name in ("question", "answer")}
        request |= {"samples": row["samples"][:10], "scorers": scorers}
        reply = self._exchange(request)
        while "pairs" in reply:
            reply = self._exchange(self._judge.judge(list(map(tuple, reply["pairs"]))).tolist())
        return reply

    def _exchange(self, message):
        print(json.dumps(message), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def peer_scores(rows_by_key, scorers):
    """uqlm's scores for each row. They take long, so they are kept for later runs."""
    known = {}
    for record in read_rows(SCORES) if SCORES.exists() else []:
        known.setdefault(record.pop("key"), {}).update(record)
    with Peer(remembering_models()["nli"]) as peer, SCORES.open("a", encoding="utf-8") as saved:
        for key, row in rows_by_key.items():
            if missing := [name for name in scorers if name not in known.setdefault(key, {})]:
                known[key] |= peer.ask(row, missing)
                print(json.dumps({"key": key} | known[key]), file=saved, flush=True)
    return known
