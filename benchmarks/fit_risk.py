"""Refits the risk models, and rewrites scoring/risk.json: python -m benchmarks.fit_risk DATA"""

import json
import sys
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import answer_files, asserting, case_of, remembering_models
from benchmarks.regression import Example, fit
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.sampling.policy import ROUNDS
from semantic_entropy_guard.scoring import risk
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.key_fact import key_fact_signals, key_sentence
from semantic_entropy_guard.scoring.long import LongAnswer
from semantic_entropy_guard.text.parsed import ParsedText

ROWS_A_FILE = 220
REPORTED_ROWS = 100
SIGNALS = {
    "answer": "entropy samples_contradict other_words distance no_evidence ungrounded off_topic "
    "no_logprob improbable",
    "sentence": "dissent no_sample_backs samples_contradict disputed other_words invented_name "
    "answer_no_sample_backs answer_disputed answer_other_words",
    "key_fact": "other_key_terms other_words",
    "sentence_with_evidence": "no_sample_backs samples_contradict ungrounded contradicted new_name",
}


def answer_examples(scoring, row):
    """One for each round of samples, with and without the log-probability. None if it is long."""
    examples = []
    for version in (row, row | {"answer_logprob": None}):
        case, samples = case_of(version)
        scorer, texts = scoring.open(case), [s.text for s in samples if s.text.strip()]
        found = [scorer.assess(texts[:count]).signals[0] for count in ROUNDS]
        examples += [Example([one], not row["correct"]) for kind, one in found if kind == "answer"]
    return examples


def fit_answers(examples_by_file):
    """Answers with evidence count as much as four files: they alone show what it is worth."""
    sets = [examples for examples in examples_by_file if examples]
    with_evidence = [some for some in sets if "ungrounded" in some[0].signals[0]]
    return fit(sets + with_evidence * 3, SIGNALS["answer"].split())


def fit_key_fact(files):
    """On answers in sentences, past the rows that `detection` reports. It needs no model."""
    examples = []
    for name, rows in files.items():
        for row in asserting(rows[REPORTED_ROWS:]) if name.startswith("sentence") else ():
            question = ParsedText(row["question"])
            claims = Source([row["answer"]]).sentences
            if (key := key_sentence(question, claims)) is not None:
                samples = [Source([sample]) for sample in row["samples"]]
                found = (key_fact_signals(question, claims[key], samples[:n]) for n in ROUNDS)
                examples += [Example([signals], not row["correct"]) for signals in found]
    return fit([examples], SIGNALS["key_fact"].split())


def by_sentence(scoring, row):
    """A biography's assessment, on the sentences that its labels are for."""
    case, samples = case_of(row, samples=20)
    spans, end = [], 0
    for sentence in row["sentences"]:
        start = row["answer"].index(sentence, end)
        spans.append((start, end := start + len(sentence)))
    job = Job(case, Comparer(*scoring.models.load()), scoring.risk_model)
    found = LongAnswer(job, spans).assess([sample.text for sample in samples])
    return found, len(job.comparer.judged)


def paragraph_examples(scoring, rows, counts=(3, 5)):
    examples = []
    for row in rows:
        case, samples = case_of(row)
        scorer = scoring.open(case)
        for count in counts:
            found = scorer.assess([sample.text for sample in samples[:count]]).signals
            if found[0][0] != "answer":
                examples.append(Example([one for _, one in found], not row["correct"]))
    return examples


def main(data):
    scoring = build_checker(**remembering_models()).scoring
    answers = [
        [one for row in asserting(rows[:ROWS_A_FILE]) for one in answer_examples(scoring, row)]
        for rows in answer_files(data).values()
    ]
    biographies = [
        Example([signals], label != "accurate")
        for row in datasets.wikibio(data).fit
        for (_, signals), label in zip(
            by_sentence(scoring, row)[0].signals, row["sentence_labels"], strict=True
        )
    ]
    rows = datasets.paragraphs(data).fit
    grounded = paragraph_examples(scoring, rows)
    bare = paragraph_examples(scoring, [row | {"evidence": None} for row in rows])
    summaries = paragraph_examples(scoring, datasets.summedits(data).fit, counts=[3])

    # Half of the paragraphs are wrong, and far fewer of a good model's are: right ones count extra.
    weights = {
        "answer": fit_answers(answers),
        "sentence": fit([biographies] * 3 + [bare, _right(bare)], SIGNALS["sentence"].split()),
        "key_fact": fit_key_fact(answer_files(data)),
        "sentence_with_evidence": fit(
            [grounded] * 4 + [_right(grounded)] * 4 + [summaries],
            SIGNALS["sentence_with_evidence"].split(),
        ),
    }
    text = json.dumps(weights, indent=2) + "\n"
    Path(risk.__file__).with_suffix(".json").write_text(text, encoding="utf-8")
    print(text)


def _right(examples):
    return [example for example in examples if not example.wrong]


if __name__ == "__main__":
    main(sys.argv[1])
