"""Answers of each size for `width`, from public data that nothing was fitted on."""

import random
from itertools import product
from pathlib import Path

from training.sets import biographies as biography_halves
from training.sets import read_rows

_REACH = 7  # words on either side of an answer: 63 different stretches
_BIOGRAPHIES = 8  # enough for 1,000 words


def short_answers(data, count, *, samples, passages, seed):
    """SQuAD questions with a one-word answer, their passage, and others from the same article.

    No two texts are the same. Three samples in five are stretches of the passage around the
    answer, shortest first, and the others are the answers to other questions on the article.
    """
    corpus = {row["id"]: row for row in read_rows(Path(data, "squad", "corpus.jsonl"))}
    questions = read_rows(Path(data, "squad", "questions.jsonl"))
    random.Random(seed).shuffle(questions)
    rows = []
    for row in questions:
        gold, answer = corpus[row["relevant_ids"][0]], row["references"][0]
        stretches = _stretches(gold["text"].split(), answer)
        if not stretches:
            continue
        others = (r for r in questions if corpus[r["relevant_ids"][0]]["title"] == gold["title"])
        taken = {answer, *stretches}
        rivals = [t for t in dict.fromkeys(r["references"][0] for r in others) if t not in taken]
        if len(rivals) < samples * 2 // 5:
            continue
        nearest = sorted(corpus.values(), key=lambda p: (p != gold, p["title"] != gold["title"]))
        rows.append(
            {
                "question": row["question"],
                "answer": answer,
                "samples": [(rivals if n % 5 > 2 else stretches).pop(0) for n in range(samples)],
                "evidence": [passage["text"] for passage in nearest[:passages]],
            }
        )
        if len(rows) == count:
            break
    return rows


def long_answers(data, count, *, samples, words):
    """GPT-3's biographies, several joined into one answer, each with its own recorded samples."""
    biographies, rows = biography_halves(data)[1], []
    for start in range(0, count * _BIOGRAPHIES, _BIOGRAPHIES):
        some = biographies[start : start + _BIOGRAPHIES]
        # An agent's rules flag a figure that has no source at once, which would time nothing.
        figures = [s for row in some for s in row["sentences"] if any(map(str.isdigit, s))]
        rows.append(
            {
                "question": "Who were these people?",
                "answer": _cut((row["answer"] for row in some), words),
                "samples": [_cut((r["samples"][n] for r in some), words) for n in range(samples)],
                "evidence": [
                    _cut((r["reference_text"] for r in some), 300) + " " + " ".join(figures)
                ],
            }
        )
    return rows


def _stretches(words, answer):
    if answer not in words[_REACH:-_REACH]:
        return []
    at = words.index(answer, _REACH)
    reaches = sorted(product(range(_REACH + 1), repeat=2), key=sum)[1:]
    return [" ".join(words[at - left : at + right + 1]) for left, right in reaches]


def _cut(texts, words):
    return " ".join(" ".join(texts).split()[:words])
