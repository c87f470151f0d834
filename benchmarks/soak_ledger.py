"""The soak's stand-in model, and what it knows about each request, to hold the guard to.

Every text of a request carries the request's mark, so a text that strays is recognised anywhere.
"""

import json
import random
import re
import zlib
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from threading import Lock

import numpy as np

from semantic_entropy_guard.decision.actions import DEFAULT_REPLY

FAILING = 0.1
ENOUGH_SAMPLES = 2  # a majority of the first round
# A guess differs in every sample. A wrong answer is steady, and only the evidence can tell.
_KINDS = {"known": 70, "guess": 20, "wrong": 10}
_COLOURS = "amber azure beige black brown coral green ivory khaki lilac mauve olive".split()  # noqa: SIM905
_MARK = re.compile(r"zq(\d+)t\d+z", re.IGNORECASE)
_SHOWN_BREACHES = 20


class Planted(Exception):
    """Any error of the stand-in's."""


class HttpError(Planted):
    def __init__(self, status_code):
        self.status_code = status_code


class Dropped(Planted, ConnectionError): ...


class TimedOut(Planted, TimeoutError): ...


_ERRORS = {"dropped": Dropped, "timed out": TimedOut} | {
    f"HTTP {status}": lambda status=status: HttpError(status) for status in (400, 429, 503)
}
_FAULTS = [*_ERRORS, "blank", "cut off"]


@dataclass
class Request:
    number: int
    mark: str
    kind: str
    dice: random.Random
    answer: str | None = None  # what the user's own call got, if it got anything
    samples: list[str] = field(default_factory=list)  # the whole ones that were given
    verdicts: list = field(default_factory=list)
    guesses: count = field(default_factory=count)

    @property
    def question(self):
        return f"What colour is parcel {self.mark}?"

    @property
    def passage(self):
        return f"The colour of parcel {self.mark} is amber {self.mark}."

    def say(self, is_sample):
        """A guess is right at first, so that only its samples can show it to be one."""
        if self.kind == "guess" and is_sample:
            return f"{_COLOURS[1 + next(self.guesses) % (len(_COLOURS) - 1)]} {self.mark}"
        return f"{'olive' if self.kind == 'wrong' else 'amber'} {self.mark}"


class Ledger:
    """Keeps open requests and a fixed few bytes for each closed one, so that it doesn't grow."""

    def __init__(self, requests, seed):
        self.counts, self.breaches = Counter(), []
        self._seed, self._open, self._lock = seed, {}, Lock()
        # The sum of the digests of each request's verdicts. Filled, so that its pages are in use.
        self._digests = np.full(requests, 0, np.int64)

    def open(self, number, attempt):
        mark = f"zq{number}t{attempt}z"
        dice = random.Random(f"{self._seed} {mark}")
        (kind,) = dice.choices(list(_KINDS), list(_KINDS.values()))
        request = self._open[mark] = Request(number, mark, kind, dice)
        return request

    def passages(self, question):
        return [self._open[_MARK.search(question)[0]].passage]

    def reply(self, prompt, is_sample):
        """The stand-in model."""
        request = self._open.get(_MARK.search(prompt)[0])
        if request is None:  # an early sample for an answer that never came
            raise HttpError(400)
        with self._lock:
            fault = request.dice.choice(_FAULTS) if request.dice.random() < FAILING else None
            self.counts["model calls"] += 1
            self.counts["model calls that failed"] += fault is not None
        if fault in _ERRORS:
            raise _ERRORS[fault]()
        text = "" if fault == "blank" else request.say(is_sample)
        if not is_sample:
            request.answer = text
        elif not fault:
            request.samples.append(text)
        return text, "length" if fault == "cut off" else "stop"

    def hear(self, verdict):
        """For `on_verdict`."""
        if request := self._open.get(verdict.metadata.get("request")):
            request.verdicts.append(verdict.to_dict())
        else:
            self.breach(f"a verdict came for no open request: {verdict.question}")

    def close(self, request, output, *, is_agent=False, is_shadow=False):
        """Holds a finished request to what the model said. `output` is `None` after an error."""
        del self._open[request.mark]
        verdicts = request.verdicts
        self._digests[request.number] += sum(map(_digest, verdicts))
        faults = [fault for verdict in verdicts for fault in _strays(verdict, request.mark)]
        expected = is_agent + (request.answer is not None)  # an agent's search has one too
        if len(verdicts) != expected:
            faults.append(f"it got {len(verdicts)} verdicts, not {expected}")
        elif request.answer is not None:
            faults += _misjudged(request, verdicts[-1], output, is_shadow)
        for fault in faults:
            self.breach(f"{request.mark} ({request.kind}): {fault}")
        status = verdicts[-1]["status"] if verdicts and request.answer is not None else None
        with self._lock:
            self.counts["verdicts heard"] += len(verdicts)
            self.counts[
                f"{request.kind} answers {status}" if status else "requests that raised"
            ] += 1

    def compare(self, log):
        """The log must have exactly the verdicts that were heard."""
        left = self._digests.copy()
        with log.open(encoding="utf-8") as lines:
            for line in map(json.loads, lines):
                self.counts["verdicts logged"] += 1
                left[int(_MARK.match(line["metadata"]["request"])[1])] -= _digest(line)
                for fault in _strays(line, line["metadata"]["request"]):
                    self.breach(f"in the log, {fault}")
        for number in np.flatnonzero(left):
            self.breach(f"the log's verdicts for request {number} are not those that were heard")

    def breach(self, what):
        with self._lock:
            self.counts["breaches"] += 1
            if len(self.breaches) < _SHOWN_BREACHES:
                self.breaches.append(what)


def _strays(verdict, mark):
    if (marks := {found[0].lower() for found in _MARK.finditer(json.dumps(verdict))}) != {mark}:
        yield f"a verdict holds text of {sorted(marks - {mark})}"


def _misjudged(request, verdict, output, is_shadow):
    status, samples = verdict["status"], verdict["samples"]
    if (verdict["question"], verdict["answer"]) != (request.question, request.answer):
        yield f"its verdict is on {verdict['question']!r} and {verdict['answer']!r}"
    if Counter(samples) - Counter(request.samples):
        yield f"its verdict counts samples that the model never gave whole: {samples}"
    is_delivered = status not in ("flagged", "unverified")
    if is_delivered and request.answer:
        if request.kind != "known":
            yield f"it was delivered, as {status}"
        if status != "passed" or min(len(samples), len(request.samples)) < ENOUGH_SAMPLES:
            yield f"it was {status} on {len(samples)} samples, of {len(request.samples)} given"
    elif request.kind == "known" and request.answer and len(request.samples) > ENOUGH_SAMPLES:
        yield f"it was withheld, though the model was steady: {verdict['reason']}"
    if is_delivered or is_shadow:
        if output != request.answer:
            yield f"the user got {output!r}, not the answer"
    elif not output.startswith(DEFAULT_REPLY) or _MARK.search(output):
        yield f"the user got {output!r}, though the answer was withheld"


def _digest(verdict):
    fields = ("id", "status", "risk", "question", "answer", "samples", "evidence")
    return 1 + zlib.crc32(repr([verdict[name] for name in fields]).encode())
