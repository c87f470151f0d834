"""Runs uqlm inside its own environment: one JSON request a line in, one JSON result a line out."""

import json
import math
import sys
import time

import torch
from uqlm.black_box import ConsistencyScorer, CosineScorer, MatchScorer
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


def entropy(nli, row):
    texts = [row["answer"], *row["samples"]]
    started = time.perf_counter()
    _, _, shares, _ = SemanticClusterer(nli).evaluate(
        responses=texts, prompt=row["question"], response_probabilities=[1 / len(texts)] * len(texts)
    )
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "entropy": -sum(p * math.log(p) for p in shares if p)}


def other_scorers(nli, cosine, row):
    """Each as a risk: higher means more likely wrong."""
    answers, samples = [row["answer"]], [row["samples"]]
    consistency = ConsistencyScorer(nli=nli).evaluate(answers, samples)
    confidence = {
        "noncontradiction": consistency["noncontradiction"],
        "entailment": consistency["entailment"],
        "exact match": MatchScorer().evaluate(answers, samples),
        "cosine": cosine.evaluate(answers, samples),
    }
    return {name: 1 - float(scores[0]) for name, scores in confidence.items()}


def main():
    nli, cosine = load(sys.argv[1]), CosineScorer()
    for line in sys.stdin:
        row = json.loads(line)
        nli.probabilities.clear()  # no cache is carried between questions
        result = entropy(nli, row)
        if row["all_scorers"]:
            result |= other_scorers(nli, cosine, row)
        print(json.dumps({"key": row["key"], **result}), flush=True)


if __name__ == "__main__":
    main()
