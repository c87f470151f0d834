"""An LLM as the guard's assistant: the judge of meaning, or the writer of factoids."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import cycle, islice
from typing import Any

from langchain_core.runnables import ensure_config

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.integrations.bare_model import BareModel
from semantic_entropy_guard.nli.prompted import PromptedJudge
from semantic_entropy_guard.nli.writer import Written
from semantic_entropy_guard.sampling.draw import Drawer, Reply
from semantic_entropy_guard.sampling.policy import HOT_TEMPERATURES, Sampling
from semantic_entropy_guard.text.reasoning import without_reasoning

_CONCURRENT_CALLS = 8  # unless the running chain's config sets `max_concurrency`


class LLMJudge(PromptedJudge):
    """Judges meaning with an LLM: `SemanticEntropyGuard(nli=LLMJudge(llm))`."""

    def __init__(self, llm: Any) -> None:
        super().__init__(ModelWriter(llm, "LLMJudge"))


class ModelWriter:
    """Calls the model as samples are drawn: on an uncached copy, tagged, with the same retries."""

    def __init__(self, llm: Any, role: str) -> None:
        self._model = BareModel(llm, role)
        self.name = self._model.name

    def write(
        self, prompts: Sequence[str], *, samples: int = 0, seconds: float | None = None
    ) -> list[Written]:
        deadline = None if seconds is None else time.monotonic() + seconds
        temperatures = list(islice(cycle(HOT_TEMPERATURES), samples)) or [0.0]
        drawers = [self._drawer(prompt, seconds) for prompt in prompts]
        try:
            rounds = [drawer.draw(temperatures) for drawer in drawers]
            texts: list[tuple[str, ...]] = []
            for drawer, replies in zip(drawers, rounds, strict=True):
                texts.append(_texts(drawer, replies, deadline, must_vary=samples > 0))
                if not texts[-1]:  # the check has failed, so the other calls would be wasted
                    break
        finally:
            for drawer in drawers:
                drawer.close()
        texts += [()] * (len(drawers) - len(texts))
        return [
            Written(
                some,
                drawer.caller.calls,
                drawer.caller.tokens,
                drawer.caller.problem or Written.problem,
            )
            for drawer, some in zip(drawers, texts, strict=True)
        ]

    def _drawer(self, prompt: str, seconds: float | None) -> Drawer:
        limit = ensure_config().get("max_concurrency") or _CONCURRENT_CALLS
        resampler = self._model.asking(prompt, limit)
        return Drawer(resampler, Sampling() if seconds is None else Sampling(max_seconds=seconds))


def _texts(
    drawer: Drawer, replies: Future[list[Reply]], deadline: float | None, *, must_vary: bool
) -> tuple[str, ...]:
    try:
        generations = drawer.keep(_by(deadline, replies), Generation(""))
        if must_vary and generations and (doubt := _by(deadline, drawer.doubt(generations))):
            drawer.caller.stop(doubt)
            return ()
    except TimeoutError:
        drawer.caller.stop("it took longer than max_seconds")
        return ()
    echo = drawer.resampler.traits.echo
    texts = (without_reasoning(g.text.removeprefix(echo)) for g in generations if not g.cut_off)
    return tuple(filter(None, texts))


def _by[Result](deadline: float | None, future: Future[Result]) -> Result:
    return future.result(None if deadline is None else max(0, deadline - time.monotonic()))
