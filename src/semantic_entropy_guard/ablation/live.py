"""Ablates a share of live traffic in the background, and logs the result."""

import logging
import random
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from semantic_entropy_guard.ablation import runs
from semantic_entropy_guard.ablation.sampler import SAMPLES, RunFailed, Sampler
from semantic_entropy_guard.ablation.swap import NothingRemoved
from semantic_entropy_guard.case import Case
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.sampling.background import Background
from semantic_entropy_guard.sampling.failures import describe
from semantic_entropy_guard.sampling.resampler import Replayable
from semantic_entropy_guard.scoring.comparer import Comparer

logger = logging.getLogger(__name__)
_NO_FIGURES: dict[str, Any] = {"sensitivity": None, "closed_book": [], "passages": []}


@dataclass(frozen=True)
class LiveAblation:
    log: Log
    models: Models
    max_seconds: float
    # Its own, so that shadow checks needn't wait for it. Each job draws many samples at once.
    background: Background = field(default_factory=partial(Background, workers=4))

    def consider(self, verdict_id: str, case: Case, call: Replayable) -> None:
        """Queue an ablation of this answer, if chance picks it."""
        if not case.retrieved or random.SystemRandom().random() >= self.log.ablate:
            return
        sampler = Sampler(self.max_seconds, at_once=SAMPLES)
        if not self.background.submit(partial(self._run, verdict_id, case, call, sampler)):
            self._write(verdict_id, _NO_FIGURES, sampler, "too many ablations were waiting")

    def _run(self, verdict_id: str, case: Case, call: Replayable, sampler: Sampler) -> None:
        figures, cause = _NO_FIGURES, None
        try:
            figures = self._measure(case, runs.Ablation(case, call, sampler))
        except (NothingRemoved, RunFailed) as error:
            cause = str(error)
        except Exception as error:
            logger.debug("An ablation failed", exc_info=error)
            cause = f"it failed with {describe(error)}"
        self._write(verdict_id, figures, sampler, cause)

    def _measure(self, case: Case, answer: runs.Ablation) -> dict[str, Any]:
        answer.require_evidence()
        closed_book = answer.closed_book()
        left_out = answer.each_left_out(closed_book)
        samples = [runs.texts_of(answer.real()), closed_book, *left_out.values()]
        real, *others = runs.meanings_of(case.question, samples, Comparer(*self.models.load()))
        overall, *each = (runs.sensitivity(real, other) for other in others)
        ranked = case.retrieved or ()
        ranks = (answer.rank_of(text, ranked) for text in left_out)
        passages = [
            {"rank": rank, "id": rank and ranked[rank - 1].id, "sensitivity": moved}
            for rank, moved in zip(ranks, each, strict=True)
        ]
        return {"sensitivity": overall, "closed_book": closed_book, "passages": passages}

    def _write(
        self, verdict_id: str, figures: dict[str, Any], sampler: Sampler, error: str | None
    ) -> None:
        if error:
            logger.warning("The ablation of verdict %s has no result: %s.", verdict_id, error)
        costs = {"llm_calls": sampler.llm_calls, "tokens": sampler.tokens, "error": error}
        entry = {"verdict_id": verdict_id, "samples": sampler.samples} | figures | costs
        try:
            self.log.add_ablation(entry)
        except OSError as fault:
            logger.error("An ablation is missing from %s: %s", self.log.path, fault)
