"""Runs uqlm inside its own environment: one JSON request a line in, one JSON result a line out."""

import json
import math
import sys
import time
from contextlib import redirect_stdout
from functools import cache

import numpy as np
import torch
from uqlm.black_box import BertScorer, ConsistencyScorer, CosineScorer, MatchScorer
from uqlm.nli.cluster import SemanticClusterer
from uqlm.nli.nli import NLI


def load(model_name):
    """uqlm's NLI wrapper in float32, with the classifier's rows in the order that it assumes."""
    nli = NLI(device="cpu", nli_model_name=model_name)
    nli.model.float()
    order = [nli.model.config.label2id[label] for label in nli.label_mapping]
    head = nli.model.classifier
    with torch.no_grad():
        head.weight.copy_(head.weight[order])
        head.bias.copy_(head.bias[order])
    return nli


def score(name, nli, row):
    """As a risk: higher means more likely wrong."""
    answers, samples = [row["answer"]], [row["samples"]]
    if name == "entropy":
        texts = answers + row["samples"]
        _, _, shares, _ = SemanticClusterer(nli).evaluate(
            responses=texts,
            prompt=row["question"],
            response_probabilities=[1 / len(texts)] * len(texts),
        )
        return -sum(p * math.log(p) for p in shares if p)
    if name in ("noncontradiction", "entailment"):
        return 1 - float(ConsistencyScorer(nli=nli).evaluate(answers, samples)[name][0])
    return 1 - float(similarity_scorer(name).evaluate(answers, samples)[0])


@cache
def similarity_scorer(name):
    return {"exact match": MatchScorer, "cosine": CosineScorer, "BERTScore": BertScorer}[name]()


def ask_parent(pairs):
    """In place of the forward pass, where only the scores matter and the parent's is faster."""
    print(json.dumps({"pairs": pairs}), file=sys.__stdout__, flush=True)
    return np.array(json.loads(sys.stdin.readline())).reshape(-1, 3)[:, ::-1]


def main():
    nli = load(sys.argv[1])
    if "--ask-parent" in sys.argv:
        nli.predict_batch, nli.model = ask_parent, None
    for line in sys.stdin:
        row = json.loads(line)
        nli.probabilities.clear()  # no cache is carried between questions
        started = time.perf_counter()
        with redirect_stdout(sys.stderr):
            scores = {name: score(name, nli, row) for name in row["scorers"]}
        print(json.dumps(scores | {"seconds": time.perf_counter() - started}), flush=True)


if __name__ == "__main__":
    main()
