"""Draws a run: a fixed number of samples of one call, or none."""

from dataclasses import dataclass, replace
from typing import Any

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.sampling.draw import Drawer
from semantic_entropy_guard.sampling.policy import Sampling
from semantic_entropy_guard.sampling.resampler import Resampler
from semantic_entropy_guard.text.reasoning import without_reasoning

SAMPLES = 8  # with fewer, a model that sometimes knows the answer looks as if it never does
_TEMPERATURE = 1.0


class RunFailed(Exception):
    """The message says why, as a clause that holds none of the prompt."""


@dataclass
class Sampler:
    """Draws the samples of one run after another, and keeps the account.

    Args:
        at_once: The most calls at a time, where the model has no limit of its own.
        must_vary: Whether to refuse equal samples from a model that is never random.
    """

    max_seconds: float
    at_once: int
    samples: int = SAMPLES
    must_vary: bool = True
    llm_calls: int = 0
    tokens: int = 0

    def __call__(self, call: Resampler) -> list[Generation]:
        limited: Any = call if call.traits.max_concurrency else _Limited(call, self.at_once)
        drawer = Drawer(limited, Sampling(max_seconds=self.max_seconds))
        try:
            drawn: list[Generation] = []
            # A second round makes up for calls that failed, so that the others aren't wasted.
            for _ in range(2):
                if (missing := self.samples - len(drawn)) and not drawer.caller.exhausted:
                    replies = drawer.draw([_TEMPERATURE] * missing).result()
                    drawn += drawer.keep(replies, Generation(""))
            if len(drawn) < self.samples:
                cause = drawer.caller.problem or "the others were empty"
                raise RunFailed(f"{len(drawn)} of {self.samples} samples came back ({cause})")
            if self.must_vary and (doubt := drawer.doubt(drawn).result()):
                raise RunFailed(doubt)
        finally:
            drawer.close()
            self.llm_calls += drawer.caller.calls
            self.tokens += drawer.caller.tokens
        answers = [replace(sample, text=answer_in(sample.text, call)) for sample in drawn]
        # They would pass for a model that knows nothing, and agrees with itself.
        if 2 * sum(one.cut_off and not one.text for one in answers) > len(answers):
            raise RunFailed("most samples were cut off before their answer: allow more tokens")
        return answers


class _Limited:
    """The call, with a queue of its own."""

    def __init__(self, call: Resampler, at_once: int) -> None:
        self.traits = replace(call.traits, max_concurrency=at_once, queue_key=object())
        self.sample, self.asample, self.asking = call.sample, call.asample, call.asking


def answer_in(text: str, call: Resampler) -> str:
    return without_reasoning(call.traits.without_echo(text))
