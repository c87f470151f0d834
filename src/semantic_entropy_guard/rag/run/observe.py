"""Takes one pipeline's answer to one question through the audit's runs."""

from collections.abc import Callable, Collection, Container
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from semantic_entropy_guard.ablation.runs import Ablation, meanings_of, sensitivity, texts_of
from semantic_entropy_guard.ablation.sampler import answer_in
from semantic_entropy_guard.capture.passages import Ranking
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.rag.inputs.plan import DocumentId
from semantic_entropy_guard.rag.inputs.questions import Question
from semantic_entropy_guard.rag.observations import Observation, Run, SeenPassage
from semantic_entropy_guard.rag.run.answer_judge import matches
from semantic_entropy_guard.rag.run.attention import attended
from semantic_entropy_guard.rag.run.citations import citations_of
from semantic_entropy_guard.rag.run.gold import GoldEvidence
from semantic_entropy_guard.sampling.resampler import Replayable
from semantic_entropy_guard.scoring.comparer import Comparer


class Observed(BaseModel):
    """An observation, and what it shows of the set-up. `None` says nothing either way."""

    observation: Observation
    evidence_in_prompt: bool | None
    gold_comparable: bool | None
    example_name: str | None  # an id of a retrieved passage, for an error's message


@dataclass(frozen=True)
class Observer:
    """One question's, so that its pipelines share what the NLI model has judged."""

    question: Question
    checker: Checker
    comparer: Comparer
    document_id: DocumentId
    known_ids: Container[str]
    leaves_one_out: bool

    def observe(
        self,
        case: Case,
        call: Replayable,
        draw: Callable[[Replayable], list[Generation]],
        *,
        own_call: bool,
    ) -> Observed:
        """Without its `own_call`, the pipeline gave a fixed reply, and `call` stands in."""
        question, gold = self.question, GoldEvidence(self.question, self.document_id)
        runs = Ablation(case, call, draw)
        passages = case.retrieved or Ranking(case.evidence).seen_in(call.prompt)
        labels = gold.labels(passages, runs.shown.values())
        answer = answer_in(case.answer.text, call)
        closed_book = runs.closed_book()
        drawn = runs.real() if own_call else [Generation(answer)] * len(closed_book)
        real = texts_of(drawn)
        with_gold = runs.with_only(gold.text) if gold.text and question.gold.references else None
        left_out = runs.each_left_out(closed_book) if self.leaves_one_out else {}
        # In the order that the guard's own verdict has, so that it finds its pairs judged.
        samples = [[answer], real, closed_book, *left_out.values()]
        _, with_all, with_none, *with_rest = meanings_of(case.question, samples, self.comparer)
        moved = {
            runs.rank_of(text, passages): sensitivity(with_all, meanings)
            for text, meanings in zip(left_out, with_rest, strict=True)
        }
        observation = Observation(
            id=question.id,
            question=question.text,
            references=question.gold.references,
            gold_ids=gold.ids,
            needs_all=question.needs_all,
            passages=tuple(
                SeenPassage(
                    id=passage.id or passage.source,
                    text=passage.text,
                    score=passage.score,
                    kept=len(passage.shown) / len(passage.text),
                    relevant=labels.relevant[index],
                    gold_ids=labels.gold_ids[index],
                    sensitivity=moved.get(index + 1),
                )
                for index, passage in enumerate(passages)
            ),
            retrieved=labels.retrieved,
            in_prompt=labels.in_prompt,
            real=self._run(real, with_all.values()),
            closed_book=self._run(closed_book, with_none.values()),
            gold=None if with_gold is None else self._run(with_gold, ()),
            sensitivity=sensitivity(with_all, with_none) if runs.shown else None,
            attention=attended(case, call, answer),
            answer=answer,
            answer_correct=(self._correct([answer]) or [None])[0],
            citations=citations_of(
                case.question, answer, passages, "\n".join(call.prompt), self.comparer
            ),
            verdict=self._verdict(case, answer, drawn) if own_call else None,
        )
        found_nothing = case.retrieved == () and not case.evidence
        return Observed(
            observation=observation,
            evidence_in_prompt=None if found_nothing else bool(runs.shown),
            gold_comparable=gold.is_comparable(passages, labels, self.known_ids),
            example_name=next((name for p in passages for name in gold.names(p)), None),
        )

    def _run(self, samples: list[str], meanings: Collection[int]) -> Run:
        return Run(samples=tuple(samples), correct=self._correct(samples), meanings=tuple(meanings))

    def _correct(self, answers: list[str]) -> tuple[bool, ...] | None:
        if not (references := self.question.gold.references):
            return None
        return tuple(matches(self.question.text, answers, references, self.comparer))

    def _verdict(self, case: Case, answer: str, samples: list[Generation]) -> dict[str, Any] | None:
        """What the guard makes of these samples. The factoid method would make further calls."""
        scoring = self.checker.scoring
        if scoring.factoids:
            return None
        models = Models(self.comparer, scoring.models.load()[1])
        quiet = replace(
            self.checker, scoring=replace(scoring, models=models), log=None, on_verdict=None
        )
        case = replace(case, answer=replace(case.answer, text=answer))
        return quiet.score(case, samples).to_dict()
