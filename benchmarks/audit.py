"""Audits a real RAG chain on SQuAD in three forms, makes the repair that each audit names, and
sets the predicted gain beside the real one: python -m benchmarks.audit DATA_FOLDER [QUESTIONS]"""

import json
import random
import sqlite3
import sys
import zlib
from functools import cache
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np
import torch
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from torch.ao.quantization import quantize_dynamic
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from benchmarks.harness import print_table
from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.integrations.providers import QUIRKS, Quirk
from semantic_entropy_guard.rag.estimate.findings import findings_of
from semantic_entropy_guard.rag.run.answer_judge import matches
from semantic_entropy_guard.rag.run.observe import Observer
from semantic_entropy_guard.scoring.comparer import Comparer
from training.remembering import WORK, remembering_models
from training.sets import read_rows

SMALL, BASE = "google/flan-t5-small", "google/flan-t5-base"
SAMPLES = {SMALL: 8, BASE: 0}  # the larger model only gives its greedy answers
NEW_TOKENS, TOP_K = 12, 2
INDEXED_SHARE, CONTEXT_CHARS = 0.3, 150
PROMPT = ChatPromptTemplate.from_template(
    "Answer the question from the context.\n\nContext: {context}\n\nQuestion: {question}"
)


class BatchedT5(BaseChatModel):
    """Writes a prompt's greedy answer and its samples in one pass, and keeps them on disk."""

    model_name: str
    temperature: float = 0.0

    @property
    def _llm_type(self):
        return "batched-t5"

    def _generate(self, messages, stop=None, run_manager=None, n=1, **kwargs):
        greedy, *samples = remembered(self.model_name, messages[-1].text)
        texts = samples[:n] if self.temperature else [greedy]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text)) for text in texts])


QUIRKS.append(Quirk(classes="BatchedT5$", many_choices=True, max_concurrency=1))


def remembered(name, prompt):
    key = json.dumps([name, SAMPLES[name], NEW_TOKENS, prompt])
    with sqlite3.connect(WORK / "generations.sqlite", timeout=60) as db:
        db.execute("CREATE TABLE IF NOT EXISTS texts (key TEXT PRIMARY KEY, texts TEXT)")
        if not (row := db.execute("SELECT texts FROM texts WHERE key = ?", [key]).fetchone()):
            row = [json.dumps(generate(name, prompt))]
            db.execute("INSERT INTO texts VALUES (?, ?)", [key, *row])
    return json.loads(row[0])


@cache
def load(name):
    network = AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    # 8-bit weights are faster. T5's `wo` layers have outliers that they would lose.
    layers = {n for n, m in network.named_modules() if isinstance(m, torch.nn.Linear)}
    quantize_dynamic(network, {n for n in layers if not n.endswith(".wo")}, inplace=True)
    rows = 1 + SAMPLES[name]
    for block in network.decoder.block:  # all rows have one prompt, so project it once
        for projection in (block.layer[1].EncDecAttention.k, block.layer[1].EncDecAttention.v):
            projection.register_forward_pre_hook(lambda _, given: given[0][:1])
            projection.register_forward_hook(lambda *call: call[2].expand(rows, -1, -1))
    return AutoTokenizer.from_pretrained(name), network


def generate(name, prompt):
    def first_is_greedy(_, scores):
        scores[0, scores[0] < scores[0].max()] = -torch.inf
        return scores

    tokenizer, network = load(name)
    torch.manual_seed(zlib.crc32(prompt.encode()))
    rows = network.generate(
        **tokenizer(prompt, return_tensors="pt"),
        do_sample=True,
        top_k=0,
        num_return_sequences=1 + SAMPLES[name],
        max_new_tokens=NEW_TOKENS,
        logits_processor=[first_is_greedy],
    )
    return tokenizer.batch_decode(rows, skip_special_tokens=True)


def retriever(passages):
    vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    index = vectorizer.fit_transform(passage["text"] for passage in passages)

    def retrieve(question):
        scores = (index @ vectorizer.transform([question]).T).toarray().ravel()
        return [
            Document(passages[i]["text"], id=passages[i]["id"], metadata={"score": scores[i]})
            for i in np.argsort(-scores, kind="stable")[:TOP_K]
        ]

    return retrieve


def chain(passages, model=SMALL, limit=None):
    def joined(documents):
        return "\n\n".join(document.page_content for document in documents)[:limit]

    context = RunnablePassthrough() | retriever(passages) | joined
    inputs = {"context": context, "question": RunnablePassthrough()}
    return inputs | PROMPT | BatchedT5(model_name=model) | StrOutputParser()


def accuracy(run):
    return fmean(run.correct)


def interval(values):
    low, high = stats.t.interval(0.95, len(values) - 1, fmean(values), stats.sem(values))
    return f"{fmean(values):.1%} ({low:.1%} to {high:.1%})"


def shown(estimate):
    return f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def audit_row(pipeline):
    found, seen = pipeline.findings, pipeline.observations
    half = len(seen) // 2
    held_out = fmean(1 - accuracy(one.real) for one in seen[half:])
    return [
        pipeline.name,
        f"{fmean(one.retrieved for one in seen):.1%}",
        f"{fmean(one.in_prompt for one in seen):.1%}",
        f"{found.floor.at_least:.1%}",
        f"{found.error.value:.1%}",
        f"{fmean(not one.answer_correct for one in seen):.1%}",
        f"{findings_of(seen[:half]).floor.at_least:.1%}, {held_out:.1%}",
        *(f"{getattr(found.repairs, p).value:.1%}" for p in ("retrieval", "context", "generator")),
        found.bottleneck,
        found.leak and f"p = {found.leak.p_value:.2f}",
    ]


def repair_row(before, after):
    part = before.findings.bottleneck
    pairs = list(zip(before.observations, after.observations, strict=True))
    gains = [accuracy(new.real) - accuracy(old.real) for old, new in pairs]
    row = [
        f"{before.name} → {after.name}",
        part,
        shown(getattr(before.findings.repairs, part)) if part != "undecided" else "",
        interval(gains),
        interval([new.answer_correct - old.answer_correct for old, new in pairs]),
    ]
    # The prediction is for a perfect repair. This is its part for the questions really repaired.
    fixed = [new.in_prompt and not old.in_prompt for old, new in pairs]
    predicted = [accuracy(old.gold) - accuracy(old.real) for old, _ in pairs]
    shares = (f"{np.dot(fixed, values) / len(pairs):.1%}" for values in (predicted, gains))
    return [*row, ", ".join(shares) if any(fixed) else ""]


def generator_row(before, repaired, comparer):
    seen = before.observations
    gains = [
        matches(one.question, [repaired.invoke(one.question)], one.references, comparer)[0]
        - one.answer_correct
        for one in seen
    ]
    greedy = fmean(one.in_prompt and not one.answer_correct for one in seen)
    predicted = shown(before.findings.repairs.generator)
    return [f"{SMALL} → {BASE}", predicted, f"{greedy:.1%}", interval(gains)]


def main(data, count="200"):
    corpus = Path(data, "squad", "corpus.jsonl")
    passages = read_rows(corpus)
    questions = read_rows(Path(data, "squad", "questions.jsonl"))[: int(count)]
    some = random.Random(0).sample(passages, round(INDEXED_SHARE * len(passages)))
    forms = {
        "neither": chain(passages),
        "starved retriever": chain(some),
        "cut context": chain(passages, limit=CONTEXT_CHARS),
    }
    models = remembering_models()
    guard = SemanticEntropyGuard(**models)
    audit = guard.audit(forms, questions, corpus=corpus, leave_one_out=5)
    audit.save(WORK / "audit.json")
    print(audit)
    header = ["form", "retrieved", "in prompt", "floor", "error", "greedy error", "held out"]
    header += ["retrieval", "context", "generator", "bottleneck", "leak test"]
    print_table("The audits", header, map(audit_row, audit.pipelines))
    whole, *broken = audit.pipelines
    header = ["repair", "named", "predicted", "real", "real, greedy", "where repaired"]
    print_table("The repairs", header, [repair_row(form, whole) for form in broken])
    if whole.findings.bottleneck == "generator":
        row = generator_row(whole, chain(passages, BASE), Comparer(models["nli"], None))
        header = ["repair", "predicted", "predicted, greedy", "real, greedy"]
        print_table("The generator's repair", header, [row])


if __name__ == "__main__":
    # No figure here reads the guard's own verdicts, which would take a fifth of the time.
    with patch.object(Observer, "_verdict", return_value=None):
        main(*sys.argv[1:])
