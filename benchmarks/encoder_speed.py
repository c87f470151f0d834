"""A whole verdict on a RAGTruth question's answer, beside one pass of LettuceDetect's encoder."""

import sys

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from benchmarks.harness import print_table, timed
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.nli.local import LocalJudge
from semantic_entropy_guard.nli.models import DEFAULT_NLI
from training.sets import case_of, public_set

PEER, ROWS = "answerdotai/ModernBERT-base", 30


def main(data):
    checker = build_checker(nli=LocalJudge(DEFAULT_NLI, device="cpu"))
    tokenizer = AutoTokenizer.from_pretrained(PEER)
    peer = AutoModelForTokenClassification.from_pretrained(PEER, dtype=torch.float32)

    @torch.inference_mode()
    def peer_pass(row):
        context = "\n".join([row["question"], *row["evidence"]])
        peer(**tokenizer(context, row["answer"], return_tensors="pt"))

    _warm_up, *times = (
        (timed(checker.score, *case_of(row))[0], timed(peer_pass, row)[0])
        for row in public_set(data, "RAGTruth questions")[: ROWS + 1]
    )
    ours, theirs = np.mean(times, axis=0)
    header = ["guard", "ModernBERT-base", "times as fast"]
    print_table(f"Seconds an answer, {ROWS} answers", header, [[ours, theirs, theirs / ours]])


if __name__ == "__main__":
    main(sys.argv[1])
