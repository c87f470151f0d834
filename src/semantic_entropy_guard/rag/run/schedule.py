"""Asks the questions side by side, and stops early where the rest would be wasted."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from semantic_entropy_guard.ablation.sampler import RunFailed
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.rag.inputs.plan import Plan
from semantic_entropy_guard.rag.run.observe import Observed
from semantic_entropy_guard.rag.run.progress import Display
from semantic_entropy_guard.rag.run.worker import Worker
from semantic_entropy_guard.rag.stored import Audit, Cost
from semantic_entropy_guard.sampling.failures import without_keys

logger = logging.getLogger(__name__)

# After this many questions without a sign that the set-up works, the rest would be wasted.
_EVIDENCE_TRIAL, _GOLD_TRIAL = 10, 50
_MAX_FAILED_SHARE = 0.05  # more would bias the result
_ASKED_AGAIN = 3  # on resuming, to notice a rebuilt index


class Schedule:
    def __init__(self, worker: Worker, display: Display) -> None:
        self._worker, self._plan, self._display = worker, worker.plan, display
        self._places = range(len(worker.plan.questions))
        self._done = {place: found for place in self._places if (found := worker.recall(place))}
        self._failed: dict[int, str] = {}

    def run(self) -> Audit:
        worker, questions = self._worker, self._plan.questions
        worker.checker.scoring.models.load()  # before any call, since it can fail
        if self._done:
            self._resume()
        waiting = [place for place in self._places if place not in self._done]
        if waiting:
            self._display.say(self._plan.cost(len(worker.pipelines), waiting))
        with self._display.bar(len(questions), len(self._done)) as advance:
            # One at a time until one works: a wrong set-up costs least, and the model gets known.
            while waiting and not worker.has_called:
                self._ask([waiting.pop(0)], advance)
            self._ask(waiting, advance)
            self._ask(list(self._failed), advance)
        self._require_sound(finished=True)
        for place, cause in self._failed.items():
            logger.warning("Question %r is left out: %s.", questions[place].id, cause)
        left_out = {questions[place].id: cause for place, cause in sorted(self._failed.items())}
        llm_calls, tokens = worker.journal.spent()
        billed = f" and {tokens:,} tokens" if tokens else ""
        self._display.say(f"The audit took {llm_calls:,} model calls{billed}.")
        return Audit.of(
            {p.name: [one.observation for one in self._of(p.name)] for p in worker.pipelines},
            cardinality=self._plan.cardinality,
            cost=Cost(llm_calls=llm_calls, tokens=tokens),
            left_out={pipeline.name: left_out for pipeline in worker.pipelines},
        )

    def _resume(self) -> None:
        worker, done = self._worker, list(self._done.items())
        spread = done[:: math.ceil(len(done) / _ASKED_AGAIN)]
        if any(worker.retrieves_otherwise(place, earlier) for place, earlier in spread):
            self._display.say(
                "Retrieval has changed since the audit was interrupted, so every question is asked "
                "again. Samples of prompts that are the same are kept."
            )
            worker.forget(self._done)
            self._done.clear()
        else:
            self._display.say(f"Resuming: {len(done):,} questions were done earlier.")

    def _ask(self, places: Iterable[int], advance: Callable[[], None]) -> None:
        pool = ThreadPoolExecutor(self._worker.concurrency, "seguard-audit")
        try:
            jobs = {pool.submit(self._worker.observe, place): place for place in places}
            for job in as_completed(jobs):
                try:
                    self._done[jobs[job]] = job.result()
                    self._failed.pop(jobs[job], None)
                    advance()
                except SetupError:
                    raise
                except Exception as error:
                    logger.debug("A question failed", exc_info=error)
                    self._failed[jobs[job]] = _cause(error)
                self._require_sound(finished=False)
        except KeyboardInterrupt:
            self._display.say("Finishing the questions under way. Run the audit again to resume.")
            raise
        finally:
            try:
                pool.shutdown(cancel_futures=True)
            except KeyboardInterrupt:
                self._worker.stopped = True
                raise

    def _of(self, name: str) -> list[Observed]:
        return [found[name] for _, found in sorted(self._done.items())]

    def _require_sound(self, *, finished: bool) -> None:
        failed, allowed = self._failed, _MAX_FAILED_SHARE * len(self._places)
        if len(failed) > (allowed if finished else max(2, allowed if self._done else 0)):
            place, cause = next(iter(failed.items()))
            raise RuntimeError(
                f"The audit stopped, since {len(failed)} questions failed. Question "
                f"{self._plan.questions[place].id!r}: {cause}. Run it again to resume."
            )
        if finished or len(self._done) in (_EVIDENCE_TRIAL, _GOLD_TRIAL):
            for pipeline in self._worker.pipelines:
                if fault := _fault(self._of(pipeline.name), self._plan, finished=finished):
                    self._worker.forget(self._done)  # its samples are still good
                    raise SetupError(f"In {pipeline.name!r}, {fault}")


def _fault(seen: Sequence[Observed], plan: Plan, *, finished: bool) -> str | None:
    evidence = [one.evidence_in_prompt for one in seen]
    if not any(evidence) and (finished or evidence.count(False) >= _EVIDENCE_TRIAL):
        if any(one.observation.passages for one in seen):
            return (
                f"no retrieved passage was found in the prompt for any of {len(seen)} questions, "
                "so ablation would remove nothing. If the pipeline rewrites its passages, name "
                "the text that the model gets: audit guard.wrap(pipeline, evidence=...)."
            )
        return (
            f"nothing was retrieved for any of {len(seen)} questions, so ablation would remove "
            "nothing. If the evidence comes from no retriever, name it: audit "
            "guard.wrap(pipeline, evidence=...)."
        )
    gold = [one.gold_comparable for one in seen]
    if any(gold) or gold.count(False) < (1 if finished else _GOLD_TRIAL // 2):
        return None
    if not (ids := [gold_id for question in plan.questions for gold_id in question.gold.ids]):
        return (
            f"no passage retrieved for {len(seen)} questions holds a reference or a gold passage. "
            "If the references aren't quotations, give each question its gold_ids."
        )
    name = next((repr(one.example_name) for one in seen if one.example_name), None)
    or_corpus = "" if plan.has_corpus else ", or give the corpus"
    return (
        f"the gold ids match no document retrieved for {len(seen)} questions. They look like "
        f"{ids[0]!r}, and the passages have {f'ids like {name}' if name else 'no ids'}. Map "
        f"passages to documents with document_id{or_corpus}."
    )


def _cause(error: Exception) -> str:
    """On one line, and with nothing that a terminal would act on."""
    text = "".join(c if c.isprintable() else " " for c in without_keys(str(error))).rstrip(". ")
    return text if isinstance(error, RunFailed) else f"{type(error).__name__}: {text:.300}"
