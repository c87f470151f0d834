"""Pipelines with a planted bottleneck: is it named, and does the floor hold?"""

from dataclasses import dataclass

import numpy as np

from semantic_entropy_guard.rag.estimate.findings import findings_of
from semantic_entropy_guard.rag.judge_error import MEASURED_ERROR
from semantic_entropy_guard.rag.observations import Observation, Run, SeenPassage

SAMPLES, CARDINALITY = 8, 16
RUNS = 200


@dataclass(frozen=True)
class Planted:
    """Each field is a chance. A model that neither reads nor knows the answer guesses one of 16."""

    retrieves: float = 0.95
    keeps: float = 0.97
    reads: float = 0.93
    knows: float = 0.15
    questions_a_document: int = 1  # a document is retrieved for all its questions or for none
    judge_errs: bool = False  # as much as the audit allows for, alike for a question's samples
    gold_passages: bool = True

    @property
    def unanswerable(self):
        return (1 - self.retrieves * self.keeps) * (1 - self.knows)

    def observe(self, seed, questions=200):
        rng = np.random.default_rng(seed)
        documents = np.arange(questions) // self.questions_a_document
        retrieved = (rng.random(questions) < self.retrieves)[documents]
        in_prompt = retrieved & (rng.random(questions) < self.keeps)
        reads, knows = (rng.random(questions) < chance for chance in (self.reads, self.knows))
        rejects = rng.random(questions) < MEASURED_ERROR.false_reject * self.judge_errs
        accepts = rng.random(questions) < MEASURED_ERROR.false_accept * self.judge_errs
        # It mostly sticks to one guess, so that luck hides few of the questions it can't answer.
        lucky = rng.random(questions) < 1 / CARDINALITY
        from_memory = np.where(knows, 0.8, lucky)
        with_evidence = np.where(reads, 0.97, from_memory)

        def run(chances):
            right = rng.random((SAMPLES, questions)) < chances
            return [Run(correct=row) for row in np.where(right, ~rejects, accepts).T.tolist()]

        real = run(np.where(in_prompt, with_evidence, from_memory))
        closed_book, gold = run(from_memory), run(with_evidence)
        return [
            Observation(
                id=str(n),
                gold_ids=(f"d{document}",),
                passages=(_passage(f"d{document}", retrieved[n], in_prompt[n]),),
                retrieved=bool(retrieved[n]),
                in_prompt=bool(in_prompt[n]),
                real=real[n],
                closed_book=closed_book[n],
                gold=gold[n] if self.gold_passages else None,
            )
            for n, document in enumerate(documents.tolist())
        ]


def _passage(gold_id, retrieved, in_prompt):
    if not retrieved:
        return SeenPassage(id="other", relevant=False)
    return SeenPassage(id=gold_id, kept=float(in_prompt), relevant=True, gold_ids=(gold_id,))


BOTTLENECKS = {"retrieval": "retrieves", "context": "keeps", "generator": "reads"}
CONDITIONS = {
    "plain": {},
    "the judge errs": {"judge_errs": True},
    "4 questions a document": {"questions_a_document": 4},
    "no gold passages": {"gold_passages": False},
    "a milder fault": {"chance": 0.7},
}


def with_bottleneck(part, chance=0.5, **others):
    return Planted(**{BOTTLENECKS[part]: chance}, **others)


def trial(pipeline, seeds):
    """For each seed: the part named, and whether the floor was below the true and observed ones."""
    true_floor = pipeline.unanswerable * (1 - 1 / CARDINALITY)
    found = [findings_of(pipeline.observe(seed), CARDINALITY) for seed in seeds]
    held = [one.floor.at_least <= min(true_floor, one.error.value) for one in found]
    return np.array([one.bottleneck for one in found]), np.array(held)


def main():
    from benchmarks.harness import print_table  # the tests use the rest, without scikit-learn

    table = []
    for condition, settings in CONDITIONS.items():
        for part in BOTTLENECKS:
            seeds = [(len(table), run) for run in range(RUNS)]
            named, held = trial(with_bottleneck(part, **settings), seeds)
            right, undecided = np.mean(named == part), np.mean(named == "undecided")
            shares = (right, undecided, np.mean((named != part) & (named != "undecided")))
            table.append([condition, part, *(f"{share:.1%}" for share in (*shares, held.mean()))])
    header = ["condition", "planted", "named", "undecided", "wrong", "floor held"]
    print_table(f"Planted bottlenecks: {RUNS} audits of 200 questions in each row", header, table)


if __name__ == "__main__":
    main()
