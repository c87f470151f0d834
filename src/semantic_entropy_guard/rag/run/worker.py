"""Puts one question to every pipeline, and pays only for what the journal doesn't have."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any

from semantic_entropy_guard.ablation.sampler import RunFailed, Sampler
from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.checking.listener import Heard, listening
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.rag.inputs.plan import Plan
from semantic_entropy_guard.rag.inputs.questions import Question
from semantic_entropy_guard.rag.run.journal import Journal
from semantic_entropy_guard.rag.run.observe import Observed, Observer
from semantic_entropy_guard.sampling.resampler import Replayable
from semantic_entropy_guard.scoring.comparer import Comparer


@dataclass(frozen=True)
class Pipeline:
    name: str
    target: object  # as the user gave it
    ask: Callable[[str, Any], object]  # runs it, guarded, on a question or else on a whole input


class Worker:
    """Any number of threads can share one."""

    def __init__(
        self, pipelines: Sequence[Pipeline], plan: Plan, checker: Checker, journal: Journal
    ) -> None:
        self.pipelines, self.plan, self.checker, self.journal = pipelines, plan, checker, journal
        self.stopped = False
        self._calls: dict[str, Replayable] = {}  # one of each pipeline
        self._first_users: dict[Hashable, str] = {}  # of each model
        self._searching = Lock()

    @property
    def has_called(self) -> bool:
        return len(self._calls) == len(self.pipelines)

    @property
    def concurrency(self) -> int:
        """A local model may not be safe across threads."""
        limits = [call.traits.max_concurrency for call in self._calls.values()]
        return min([self.plan.concurrency, *filter(None, limits)])

    def recall(self, place: int) -> dict[str, Observed] | None:
        """What an earlier run observed of this question, if it got through all pipelines."""
        stored = {p.name: self.journal.get(self._key(p, place)) for p in self.pipelines}
        if not all(stored.values()):
            return None
        return {name: Observed.model_validate(one) for name, one in stored.items()}

    def retrieves_otherwise(self, place: int, earlier: Mapping[str, Observed]) -> bool:
        """Whether a pipeline now finds other passages, twice alike: some search at random."""
        for pipeline in self.pipelines:
            then = {passage.text for passage in earlier[pipeline.name].observation.passages}
            now = self._retrieved(pipeline, place)
            if now != then and now == self._retrieved(pipeline, place):
                return True
        return False

    def forget(self, places: Iterable[int]) -> None:
        for place in places:
            for pipeline in self.pipelines:
                self.journal.put(self._key(pipeline, place), None, 0, 0)

    def observe(self, place: int) -> dict[str, Observed]:
        plan = self.plan
        observer = Observer(
            plan.questions[place],
            self.checker,
            Comparer(*self.checker.scoring.models.load()),
            plan.document_id,
            plan.known_ids,
            leaves_one_out=place < plan.leave_one_out,
        )
        return {p.name: self._observe(p, observer, self._key(p, place)) for p in self.pipelines}

    def _observe(self, pipeline: Pipeline, observer: Observer, key: object) -> Observed:
        if stored := self.journal.get(key):
            return Observed.model_validate(stored)
        heard = self._ask(pipeline, observer.question)
        if heard.problem and any(passage.shown for passage in heard.case.retrieved or ()):
            raise RunFailed(heard.problem)
        # A pipeline that finds nothing may answer without its model, which might still have known.
        call = heard.call or self._any_call(pipeline).asking(observer.question.text)
        draw = partial(self._draw, pipeline)
        observed = observer.observe(heard.case, call, draw, own_call=heard.call is not None)
        self.journal.put(key, observed.model_dump(), 0, 0)
        return observed

    def _ask(self, pipeline: Pipeline, question: Question) -> Heard:
        self._require_running()
        heard = listening(partial(pipeline.ask, question.text, question.given))
        if heard.call is not None:
            self._calls.setdefault(pipeline.name, heard.call)
            self.journal.put(
                "answers", None, heard.call.traits.calls_each, heard.case.answer.tokens
            )
        return heard

    def _retrieved(self, pipeline: Pipeline, place: int) -> set[str]:
        case = self._ask(pipeline, self.plan.questions[place]).case
        return {passage.text for passage in case.retrieved or ()} or set(case.evidence)

    def _any_call(self, pipeline: Pipeline) -> Replayable:
        with self._searching:
            questions = iter(self.plan.questions)
            while pipeline.name not in self._calls:
                if (question := next(questions, None)) is None:
                    raise SetupError(
                        f"{pipeline.name!r} gave no answer that a model wrote. If it transforms "
                        "the model's text, audit guard.wrap(pipeline, extract=...)."
                    )
                self._ask(pipeline, question)
            return self._calls[pipeline.name]

    def _draw(self, pipeline: Pipeline, call: Replayable) -> list[Generation]:
        # Two models of an unknown class may differ in ways that their settings don't show.
        model = self._first_users.setdefault(call.traits.model_key, pipeline.name)
        key = "samples", model, call.identity, self.plan.samples
        samples: list[tuple[str, bool]] | None = self.journal.get(key)
        if samples is None:
            self._require_running()
            sampler = Sampler(self.checker.sampling.max_seconds, 1, self.plan.samples)
            try:
                samples = [(sample.text, sample.cut_off) for sample in sampler(call)]
            finally:
                self.journal.put(key, samples, sampler.llm_calls, sampler.tokens)
        return [Generation(text, cut_off=cut_off) for text, cut_off in samples]

    def _key(self, pipeline: Pipeline, place: int) -> object:
        plan, mapping = self.plan, self.plan.document_id
        settings = plan.samples, place < plan.leave_one_out, getattr(mapping, "__name__", mapping)
        return pipeline.name, plan.questions[place], settings, self.checker.scoring.models.names

    def _require_running(self) -> None:
        if self.stopped:
            raise RunFailed("the audit was interrupted")
