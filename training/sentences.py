"""Trains the sentence classifiers: what in an answer asserts something, and what in a prompt."""

import json
import random
import sys
import tomllib
from collections import Counter
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, pad
from torch.nn.utils.rnn import pad_sequence

from semantic_entropy_guard.text import classifier
from semantic_entropy_guard.text.assertions import WEIGHTS
from semantic_entropy_guard.text.classifier import FIRST_WORD, FLAGS, PADDING, UNKNOWN, WIDTH
from semantic_entropy_guard.text.sentences import sentence_spans, sentences
from training.sets import read_rows, written_examples

MEMBERS, EMBEDDING, HIDDEN = 4, 24, 48
EPOCHS, BATCH, MAX_TOKENS = 10, 48, 50


class Sentence(NamedTuple):
    text: str
    question: str
    is_positive: bool


def answer_sentences(data):
    found = [
        Sentence(
            row["answer"][start:end],
            row["question"],
            sum(max(min(end, b) - max(start, a), 0) for a, b in row["no_claim"])
            < 0.8 * (end - start),
        )
        for row in written_examples(data)
        for start, end in sentence_spans(row["answer"])
    ]
    return (
        found
        + _guesses(data, [one.text for one in found if not one.is_positive])
        + _joined(found)
        + _foreign_words(found)
    )


def _foreign_words(found):
    """Or an unknown word in another script would look like one of the refusals in it."""
    texts = (one for one in found if one.is_positive and not one.text.isascii())
    words = [(w, one.question) for one in texts for w in one.text.split() if not w.isascii()]
    return [
        Sentence(f"{word}.", asked, True) for word, asked in random.Random(0).sample(words, 300)
    ]


def _joined(found):
    """A claim and a courtesy in one sentence, in either order."""
    chance, short = random.Random(0), [one for one in found if 15 < len(one.text) < 55]
    claims, others = ([one for one in short if one.is_positive == kind] for kind in (True, False))
    joined = []
    for claim, other in zip(chance.sample(claims, 900), chance.choices(others, k=900), strict=True):
        first, second = chance.sample([claim.text, other.text], 2)
        text = first.rstrip(".!?") + chance.choice([", ", " and ", ", so ", " - "]) + second
        joined.append(Sentence(text, other.question, True))
    return joined


def _guesses(data, refusals):
    """Short answers: bare, as a question, or tacked on to a refusal. And any rare word alone."""
    chance, found = random.Random(0), []
    rows = read_rows(Path(data, "squad", "questions.jsonl"))
    short = [text.rstrip(".!?") for text in refusals if len(text) < 50]
    for row in rows[::2]:
        guess = chance.choice([str, str.lower])(row["references"][0])
        hedge = chance.choice(short) + chance.choice([", ", " - ", "; ", " but ", ", maybe ", " "])
        text = chance.choice(["", "", hedge]) + guess + chance.choice(["", "", ".", "?"])
        found.append(Sentence(text, row["question"], True))
    counts = Counter(word for text in refusals for word in classifier.tokenise(text.casefold()))
    alone = {text.casefold() for text in short}
    rare = [w for w, count in counts.items() if 2 <= count <= 12 and w.isalpha() and w not in alone]
    phrases = (" ".join(chance.sample(rare, chance.choice([1, 1, 2, 3]))) for _ in range(700))
    return found + [Sentence(text, chance.choice(rows)["question"], True) for text in phrases]


def prompt_sentences(data):
    lines = tomllib.loads(Path(__file__).with_name("prompt_lines.toml").read_text("utf-8"))
    rows = written_examples(data)
    passages = dict.fromkeys(passage for row in rows for passage in row["evidence"])
    facts = [sentence for passage in passages for sentence in sentences(passage)][::2]
    questions = list(dict.fromkeys(row["question"] for row in rows))[::5]
    labels = [text for text in lines["instructions"] if text.endswith(":") and len(text) < 40]
    labelled = [f"{label} {fact}" for label, fact in zip(cycle(labels), lines["facts"])]
    return [Sentence(text, "", True) for text in lines["facts"] + facts + labelled] + [
        Sentence(text, "", False) for text in lines["instructions"] * 2 + questions
    ]


class Network(nn.Module):
    """`SentenceClassifier`, in batches."""

    def __init__(self, words):
        super().__init__()
        shapes = {
            "embedding": (words, EMBEDDING),
            "flags": (FLAGS, EMBEDDING),
            "convolution": (WIDTH * EMBEDDING, HIDDEN),
            "question": (EMBEDDING, HIDDEN),
            "vote": (HIDDEN, 1),
            "vote_bias": (1, 1),
        }
        shapes |= dict.fromkeys(("local", "context"), (HIDDEN, HIDDEN))
        shapes |= dict.fromkeys(("local_bias", "hidden_bias"), (1, HIDDEN))
        self.weights = nn.ParameterDict({n: 0.1 * torch.randn(s) for n, s in shapes.items()})

    def forward(self, ids, flags, asked):
        w, is_token, is_asked = self.weights, (ids != PADDING)[..., None], asked != PADDING
        # Hidden words teach it what to make of those that it has never seen.
        ids = ids.masked_fill(torch.rand(ids.shape) < 0.03, UNKNOWN)
        embedded = dropout(w["embedding"][ids] + flags @ w["flags"], 0.2) * is_token
        padded = pad(embedded, (0, 0, WIDTH // 2, WIDTH // 2))
        around = torch.cat([padded[:, at : at + ids.shape[1]] for at in range(WIDTH)], dim=2)
        local = dropout((around @ w["convolution"] + w["local_bias"]).relu(), 0.1) * is_token
        question = (w["embedding"][asked] * is_asked[..., None]).sum(1) / is_asked.sum(1)[:, None]
        context = local.amax(1) @ w["context"] + dropout(question, 0.3) @ w["question"]
        hidden = (local @ w["local"] + context[:, None] + w["hidden_bias"]).relu()
        votes = hidden @ w["vote"] + w["vote_bias"]
        return votes.masked_fill(~is_token, -torch.inf).logsumexp(1)[:, 0]


def train(examples, path):
    torch.manual_seed(0)
    counts = Counter(t for one in examples for t in set(classifier.tokenise(one.text.casefold())))
    negative = {
        t
        for one in examples
        if not one.is_positive
        for t in classifier.tokenise(one.text.casefold())
    }
    # A word that no negative has is as telling as an unknown one, and is left out.
    words = sorted(w for w, count in counts.items() if count >= 2 and (w in negative or count >= 8))
    vocabulary = {word: number for number, word in enumerate(words, FIRST_WORD)}
    encoded = [
        ([torch.tensor(part) for part in parts], float(one.is_positive))
        for one in examples
        if len((parts := classifier.encode(vocabulary, one.text, one.question))[0]) <= MAX_TOKENS
    ]
    members = [_trained(encoded, len(words) + FIRST_WORD).weights for _ in range(MEMBERS)]
    tensors = {name: torch.stack([one[name] for one in members]).half() for name in members[0]}
    path.write_bytes(save(tensors, {"vocabulary": json.dumps(words)}))


def _trained(encoded, words):
    network = Network(words)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    steps = EPOCHS * -(-len(encoded) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(encoded)).split(BATCH):
            inputs, labels = zip(*(encoded[number] for number in batch.tolist()), strict=True)
            ids, flags, asked = (pad_sequence(part, True) for part in zip(*inputs, strict=True))
            logits = network(ids, flags.float(), asked)
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(logits, torch.tensor(labels)).backward()
            optimiser.step()
            schedule.step()
    return network


def main(data):
    train(answer_sentences(data), WEIGHTS / "assertions.safetensors")
    train(prompt_sentences(data), WEIGHTS / "prompt_facts.safetensors")


if __name__ == "__main__":
    main(sys.argv[1])
