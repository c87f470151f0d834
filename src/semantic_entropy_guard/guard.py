"""The guard: the entry points that applications use."""

import time
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import Runnable

from semantic_entropy_guard.agents.rules import ToolRule, checked_rules
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.calibration.stored import Calibration, loaded
from semantic_entropy_guard.capture.recorded import recorded_case
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.checking.warm_up import warm_up
from semantic_entropy_guard.decision.actions import DEFAULT_REPLY, Action, Actions
from semantic_entropy_guard.errors import require_extra
from semantic_entropy_guard.integrations import dispatch
from semantic_entropy_guard.integrations.audited import asker
from semantic_entropy_guard.integrations.langchain import hook
from semantic_entropy_guard.integrations.langchain.hand_over import as_action
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.runnable import GuardStep
from semantic_entropy_guard.integrations.langchain.shadow import ShadowCallback
from semantic_entropy_guard.integrations.writer import ModelWriter
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI
from semantic_entropy_guard.nli.protocol import Embedder, Judge
from semantic_entropy_guard.nli.writer import Writer
from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.sampling.background import Background
from semantic_entropy_guard.sampling.policy import Sampling
from semantic_entropy_guard.verdict import Verdict
from semantic_entropy_guard.verifier.protocol import Verifier

if TYPE_CHECKING:
    from semantic_entropy_guard.integrations.langchain.middleware import GuardMiddleware
    from semantic_entropy_guard.rag.stored import Audit


class SemanticEntropyGuard(GuardStep):
    """Withholds the answers that a model is only guessing.

    It loads no model until first use, and any number of threads and chains can share one.

        guard = SemanticEntropyGuard()
        safe = rag_chain | guard

    Args:
        nli: The entailment model: a name, a folder, a server's URL or a `Judge`.
        embedder: The same for the prefilter. `None` turns it off.
        verifier: What reads an answer against its evidence: an NLI model's name or folder, a
            server's URL or a `Verifier`. By default it is built on `nli`.
        temperatures: Draws exactly one sample at each, with no early stop.
        max_risk: Flags an answer whose risk is above this.
        max_entropy: Flags an answer whose semantic entropy is at or above this many nats.
        sampling: Limits on what checking may cost.
        on_flag: "replace" a flagged answer with `reply`, "raise" `HallucinationError`, "pass" it
            on, "redact" or "mark" its flagged sentences, or have the model "repair" it. A function
            of the verdict, sync or async, or a Runnable gives what is put in the answer's place.
        on_unverified: The same for an answer that could not be checked, but for the three edits.
            By default it follows `on_flag`, and replaces where that passes or edits.
        reply: What replaces a withheld answer.
        on_verdict: Called with every verdict.
        log: A file that gets one JSON line for each verdict, or a `Log` to say more.
        calibration: A calibration file or object.
        factoids: An LLM that splits long answers into facts to check one by one.
    """

    def __init__(
        self,
        *,
        nli: str | PathLike[str] | Judge = DEFAULT_NLI,
        embedder: str | PathLike[str] | Embedder | None = DEFAULT_EMBEDDER,
        verifier: str | PathLike[str] | Verifier | None = None,
        temperatures: Iterable[float] | None = None,
        max_risk: float | None = None,
        max_entropy: float | None = None,
        sampling: Sampling | None = None,
        on_flag: Action | Runnable[Any, Any] = "replace",
        on_unverified: Action | Runnable[Any, Any] | None = None,
        reply: str = DEFAULT_REPLY,
        on_verdict: Callable[[Verdict], object] | None = None,
        log: str | PathLike[str] | Log | None = None,
        calibration: str | PathLike[str] | Calibration | None = None,
        factoids: Any = None,
    ) -> None:
        if not isinstance(factoids, Writer | None):
            factoids = ModelWriter(factoids, "factoids")
        self.checker = build_checker(
            nli=nli,
            embedder=embedder,
            verifier=verifier,
            temperatures=temperatures,
            max_risk=max_risk,
            max_entropy=max_entropy,
            sampling=sampling,
            on_verdict=on_verdict,
            log=log,
            calibration=loaded(calibration),
            factoids=factoids,
        )
        self.actions = Actions(as_action(on_flag), as_action(on_unverified), reply)
        self.background = Background()
        self._options = Options(checker=self.checker, actions=self.actions)
        hook.install()

    def warm_up(self) -> None:
        """Download, prepare and run the models now, and not in the first request.

        It logs no verdict. It raises `SetupError` for a model that can't be loaded, and a model
        server's own error if that is down.
        """
        warm_up(self.checker.scoring)

    def wrap(
        self,
        target: Any,
        *,
        llm: Any = None,
        question: Callable[[Any], str] | None = None,
        evidence: Callable[..., Any] | None = None,
        extract: Callable[[Any], Any] | None = None,
        include_verdict: bool = False,
        stream: Literal["checked", "sentences", "live"] = "checked",
        tools: Mapping[str, ToolRule] | None = None,
    ) -> Any:
        """A guarded chain, model, graph, tool, engine or agent. The original is left as it is.

        Args:
            llm: The model whose call to check. Its samples then start alongside that call.
            question: Takes the input and returns the question.
            evidence: Takes the input, and the output too if it has a second parameter, and
                returns the passages.
            extract: Takes the output and returns the answer in it.
            include_verdict: Returns a `Guarded`, with `output` and `verdict`. A flag never raises.
            stream: "sentences" sends each sentence as soon as the evidence has backed it. "live"
                streams unchecked text at once, and the `Verdict` as the last item; a LlamaIndex
                stream ends by adding the summary to its `metadata` instead.
            tools: For an agent, a `ToolRule` for each tool, by name, that needs one.
        """
        return dispatch.wrap(
            target,
            self._options,
            stream,
            tools,
            llm=llm,
            question=question,
            evidence=evidence,
            extract=extract,
            include_verdict=include_verdict,
        )

    def __ror__(self, other: Any) -> Any:
        dispatch.require_pipeable(other)
        return super().__ror__(other)

    def middleware(
        self, *, tools: Mapping[str, ToolRule] | None = None, ask_person: bool = False
    ) -> "GuardMiddleware":
        """Checks an agent's tool calls before they run, and its final answer.

            create_agent(llm, tools, middleware=[guard.middleware()])

        Args:
            tools: A `ToolRule` for each tool, by name, that needs one.
            ask_person: Interrupts at a flagged call, for a person to approve or reject it.
        """
        require_extra("agents", "langchain")
        from semantic_entropy_guard.integrations.langchain import middleware

        kind = middleware.ApprovalMiddleware if ask_person else middleware.GuardMiddleware
        return kind(Gate(self.checker, self.actions, checked_rules(tools)))

    def callback(self) -> BaseCallbackHandler:
        """Shadow mode: a handler that checks and records answers in the background."""
        return ShadowCallback(self._options, self.background)

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for shadow checks and ablations. False means that `timeout` seconds ran out."""
        started, ablation = time.monotonic(), self.checker.ablation
        if not self.background.flush(timeout):
            return False
        left = None if timeout is None else max(0, started + timeout - time.monotonic())
        return ablation is None or ablation.background.flush(left)

    def audit(
        self,
        pipeline: Any,
        questions: str | PathLike[str] | Iterable[Any],
        *,
        corpus: str | PathLike[str] | Iterable[Any] | None = None,
        document_id: str | Callable[[Passage], object] | None = None,
        samples: int | None = None,
        leave_one_out: int | None = None,
        cardinality: int | None = None,
        concurrency: int | None = None,
        resume: str | PathLike[str] | None = None,
        progress: bool = True,
    ) -> "Audit":
        """Find the floor on a RAG pipeline's error, and the part to fix first.

            print(guard.audit(rag_chain, "questions.jsonl", corpus="corpus.jsonl"))

        Args:
            pipeline: A chain or an engine, guarded or not, or a list or dictionary of them.
            questions: A file or a list, with `question`, `references` and `gold_ids`.
            corpus: The documents that gold ids name: a file, or a dictionary of texts by id.
            document_id: Gives a chunk's document: a metadata key, or a function of a passage.
            samples: How many are drawn in each run. 8 by default, and at least.
            leave_one_out: On how many questions each passage is left out in turn. Default 50.
            cardinality: How many answers a question could have. Default 16.
            concurrency: The most model calls at once. Default 8.
            resume: A file that keeps the progress until the audit is done.
            progress: Whether to show the cost and a progress bar on stderr.
        """
        from semantic_entropy_guard.rag.audit import named, run_audit
        from semantic_entropy_guard.rag.inputs.plan import Plan
        from semantic_entropy_guard.rag.run.worker import Pipeline

        plan = Plan.read(
            questions,
            corpus,
            document_id=document_id,
            samples=samples,
            leave_one_out=leave_one_out,
            cardinality=cardinality,
            concurrency=concurrency,
        )
        pipelines = [
            Pipeline(name, target, asker(target, self._options))
            for name, target in named(pipeline).items()
        ]
        return run_audit(pipelines, plan, self.checker, resume=resume, progress=progress)

    def score(
        self,
        *,
        question: str,
        answer: Any,
        samples: Iterable[Any] | None = None,
        evidence: Iterable[Any] | str | None = None,
        answer_logprob: float | None = None,
        sample_logprobs: Iterable[float | None] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Verdict:
        """Judge an answer by its evidence, by samples that you have, or both. It draws none."""
        case, generations = recorded_case(
            question=question,
            answer=answer,
            samples=samples,
            evidence=evidence,
            answer_logprob=answer_logprob,
            sample_logprobs=sample_logprobs,
            metadata=metadata,
        )
        return self.checker.score(case, generations)
