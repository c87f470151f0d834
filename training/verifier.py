"""Trains the verifier: the head that ships, and those with which the benchmark holds rows out."""

import sys

import numpy as np
from rich.progress import track
from safetensors.numpy import load_file, save

from semantic_entropy_guard.scoring.claims import split_claims
from semantic_entropy_guard.verifier.head import Head
from semantic_entropy_guard.verifier.index import EvidenceIndex
from semantic_entropy_guard.verifier.tokens import read_tokens
from semantic_entropy_guard.verifier.trained import WEIGHTS, signature
from training import agent_runs, head, regression, sets, structured
from training.generated import generated_examples, short_answers
from training.remembering import WORK, remembering_encoder, remembering_models

FOLDS = 4
HELD_OUT = WORK / "heads"
WRITTEN = "written"
# Made-up errors flatter, ExpertQA's labels are noisy, and SummEdits repeats a few documents.
MADE_UP_ROWS = {WRITTEN: 3200, "short": 400, "generated": 300, "agents": 1200, "structured": 1500}
SET_WEIGHTS = {
    WRITTEN: 0.4,
    "short": 0.4,
    "agents": 0.7,
    "structured": 0.7,
    "ExpertQA": 0.5,
    "SummEdits": 0.4,
}


def fold_of(row):
    return sets.checksum(row["group"]) % FOLDS


def source_of(name):
    """RAGTruth's three tasks are left out together."""
    return name.split()[0]


def held_out(name):
    """The weights that never saw "fold 0" to "fold 3", or a source such as "mtRAG"."""
    return load_file(HELD_OUT / f"{name}.safetensors")


def labelled_rows(data):
    """Each with its set's name. The made-up sets are cut to a fixed sample."""
    written = [row for row in sets.written_examples(data) if row["evidence"]]
    made_up = {
        WRITTEN: written,
        "short": list(short_answers(data)),
        "generated": generated_examples(written),
        "agents": agent_runs.examples(data),
        "structured": structured.examples(data),
    }
    rows = [(name, row) for name in sets.FITTED for row in sets.public_set(data, name)]
    for name, some in made_up.items():
        some.sort(key=lambda row: sets.checksum((row["question"], row["evidence"])))
        rows += [(name, row) for row in some[: MADE_UP_ROWS[name]]]
    return rows


def main(data):
    rows = labelled_rows(data)
    judge, encode = remembering_models()["nli"], remembering_encoder()
    examples = [_example(judge, encode, *one) for one in track(rows, "Reading the answers")]
    folds = np.array([fold_of(row) for _, row in rows])
    sources = np.array([source_of(name) for name, _ in rows])
    splits = {f"fold {fold}": folds != fold for fold in range(FOLDS)}
    splits |= {source: sources != source for source in map(source_of, sets.FITTED)}
    splits["nothing"] = np.ones(len(rows), bool)
    heads = dict(zip(splits, head.train(examples, list(splits.values())), strict=True))

    # A head is overconfident on its own rows, so each is calibrated on the folds' readings of them.
    unseen = [
        _for_calibration(example, Head(heads[f"fold {fold}"]))
        for example, fold in zip(examples, folds, strict=True)
    ]
    HELD_OUT.mkdir(exist_ok=True)
    for name, seen in splits.items():
        fitted = regression.fit([unseen[n] for n in np.flatnonzero(seen)], [(None, None)] * 2, 0)
        tensors = heads[name] | {"calibration": fitted, "signature": signature(judge)}
        content = save({key: np.ascontiguousarray(t, np.float32) for key, t in tensors.items()})
        (WEIGHTS if name == "nothing" else HELD_OUT / f"{name}.safetensors").write_bytes(content)


def _example(judge, encode, name, row):
    """A row has an `answer` with any `spans`, or `claims` with `wrong_claims`."""
    claims = [] if "claims" in row else split_claims(row["answer"])
    index, texts = EvidenceIndex(row["evidence"]), row.get("claims") or [c.text for c in claims]
    tokens = read_tokens(judge.text_format, encode, row["question"], index, texts)
    labels = np.full(len(tokens.claim), 0 if row["correct"] else -1)
    if "claims" in row:
        labels[:] = np.isin(tokens.claim, row["wrong_claims"])
    elif spans := row.get("spans"):
        places = (claims[n].in_answer(s) for n, s in zip(tokens.claim, tokens.span, strict=True))
        labels[:] = [any(a < end and start < b for a, b in spans) for start, end in places]
    return head.Example(tokens, labels, not row["correct"], SET_WEIGHTS.get(name, 1))


def _for_calibration(example, reader):
    log_odds = reader.log_odds(example.tokens)[1]
    rows = np.stack([np.ones_like(log_odds), log_odds], axis=1)
    return regression.Example(rows, example.wrong, example.weight)


if __name__ == "__main__":
    main(sys.argv[1])
