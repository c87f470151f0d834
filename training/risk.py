"""Fits the risk model. The verifier's probability is taken as it is, and samples can add to it."""

import json
import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.sampling.policy import ROUNDS
from semantic_entropy_guard.scoring.claims import ClaimText
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.prose import ProseAnswer
from semantic_entropy_guard.text.assertions import WEIGHTS
from training import regression, sets
from training.remembering import remembering_models, remembering_verifier

ROWS_A_FILE, WITH_EVIDENCE = 100, 201
REAL_PARAGRAPHS, OUTVOTED_PAIRS = 60, 120
PENALTY = 0.0004
FIXED = {"evidence.unsupported": 1.0}


@dataclass(frozen=True)
class Labelled:
    signals: list[dict]  # one for each claim
    wrong: bool


def fit(by_set):
    """Each set counts the same, however large."""
    names = sorted({n for some in by_set for one in some for claim in one.signals for n in claim})
    examples = [
        regression.Example(
            np.array([[claim.get(name, 0) for name in names] for claim in one.signals]),
            one.wrong,
            1 / len(some),
        )
        for some in by_set
        for one in some
    ]
    bounds = [
        (FIXED[name],) * 2 if name in FIXED else (None if name.endswith("base") else 0, None)
        for name in names
    ]
    weights = regression.fit(examples, bounds, PENALTY)
    return {name: round(float(w), 2) for name, w in zip(names, weights, strict=True)}


def labelled(scoring, rows, counts=ROUNDS):
    """One for each count of samples, with and without the log-probability."""
    found = []
    without = [row | {"answer_logprob": None} for row in rows if row.get("answer_logprob")]
    for row in [*rows, *without]:
        case, samples = sets.case_of(row)
        scorer, texts = scoring.open(case), [s.text for s in samples if s.text.strip()]
        for count in counts:
            signals = scorer.assess(texts[:count]).signals
            found.append(Labelled(signals, not row["correct"]))
    return found


def recorded_answers(data):
    return {
        name: sets.asserting(rows[: WITH_EVIDENCE if "evidence" in rows[0] else ROWS_A_FILE])
        for name, rows in sets.answer_files(data).items()
    }


def by_sentence(scoring, row):
    """A biography's signals and risks, for the sentences that its labels are for."""
    case, samples = sets.case_of(row, samples=20)
    claims, end = [], 0
    for sentence in row["sentences"]:
        start = row["answer"].index(sentence, end)
        claims.append(ClaimText(sentence, (start, end := start + len(sentence))))
    job = Job(case, Comparer(*scoring.models.load()), scoring.risk_model)
    prose = ProseAnswer(job, claims, whole=False)
    found = prose.assess([sample.text for sample in samples])
    labels = [row["sentence_labels"][number] != "accurate" for number in prose.asserting]
    return list(zip(found.signals, labels, strict=True))


def other_sets(scoring, data):
    """All that the model is fitted on besides the files of recorded answers."""
    biographies = [
        Labelled([signals], is_false)
        for row in sets.biographies(data)[0]
        for signals, is_false in by_sentence(scoring, row)
    ]
    paragraphs = list(sets.paragraphs(data))
    bare = labelled(scoring, [row | {"evidence": None} for row in paragraphs], (3, 5))
    backed = labelled(scoring, paragraphs, (3, 5))
    real = labelled(scoring, _with_other_models_answers(data), (3,))
    outvoted = labelled(scoring, _outvoted(data), (3,))
    # Half of the paragraphs are wrong, and far fewer of a good model's are: right ones count extra.
    right = [one for one in bare if not one.wrong]
    return [biographies, biographies, biographies, bare, right, backed, real, outvoted]


def _with_other_models_answers(data):
    """Real answers with both evidence and samples: other models' answers stand in for those."""
    rows, answers = sets.public_set(data, "RAGTruth questions"), defaultdict(list)
    for row in rows:
        answers[row["group"]].append(row["answer"])
    return [
        row | {"samples": others}
        for row in rows[:REAL_PARAGRAPHS]
        if (others := [text for text in answers[row["group"]] if text != row["answer"]])
    ]


def _outvoted(data):
    """A wrong answer against right samples, with no evidence: rare in the recorded files."""
    by_question = defaultdict(list)
    for row in sets.written_examples(data):
        if row["evidence"] and len(row["answer"]) < 90 and not row["no_claim"]:
            by_question[row["group"], row["question"]].append(row)
    rows = [
        wrong | {"evidence": None, "samples": [right["answer"]] * 3}
        for some in by_question.values()
        for wrong, right in permutations(some, 2)
        if right["correct"] and not wrong["correct"]
    ]
    return sorted(rows, key=lambda row: sets.checksum(row["id"]))[:OUTVOTED_PAIRS]


def default_scoring():
    return build_checker(**remembering_models(), verifier=remembering_verifier()).scoring


def main(data):
    scoring = default_scoring()
    answers = [labelled(scoring, rows) for rows in recorded_answers(data).values()]
    text = json.dumps(fit([*answers, *other_sets(scoring, data)]), indent=2) + "\n"
    (WEIGHTS / "risk.json").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main(sys.argv[1])
