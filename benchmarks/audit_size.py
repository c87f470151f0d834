"""An audit's own cost at large sizes: python -m benchmarks.audit_size [SCALE]

The model and the NLI judge answer at once. Each job has a process of its own, for its peak memory.
"""

import json
import random
import re
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import print_table

WORDS = [f"{a}{b}{c}" for a in ("ka", "mo", "ti", "su") for b in "bdlnrs" for c in "aeo"]


def passage(number):
    filler = " ".join(random.Random(number).choices(WORDS, k=150))
    return f"Crate {number} weighs {1000 + number} kg. {filler}."


def pipeline_audit(folder, questions, passages):
    from langchain_core.documents import Document
    from langchain_core.language_models import SimpleChatModel
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.runnables import RunnableLambda

    from semantic_entropy_guard import SemanticEntropyGuard

    class Reader(SimpleChatModel):
        temperature: float = 0.0
        _llm_type = property(lambda _: "reader")

        def _call(self, messages, *_, **__):
            prompt = messages[-1].text
            if not (asked := re.search(r"crate (\d+) weigh\?$", prompt[-50:])):
                return str(random.random())
            return f"{1000 + int(asked[1])} kg" if f"Crate {asked[1]} " in prompt else "5 kg"

    class Agreeable:
        def judge(self, pairs):
            return [(1, 0, 0)] * len(pairs)

    def search(question):
        first = int(question.split()[3])
        first += first % 2  # so half of the questions miss their gold
        return [Document(corpus[str(n)], id=str(n)) for n in range(first, first + passages)]

    corpus = {str(n): passage(n) for n in range(questions + passages + 1)}
    context = RunnableLambda(search) | (lambda found: "\n\n".join(d.page_content for d in found))
    prompt = ChatPromptTemplate.from_template("{context}\n\n{question}")
    chain = {"context": context, "question": str} | prompt | Reader()
    rows = [
        {"question": f"What does crate {n} weigh?", "references": f"{1000 + n} kg", "gold_ids": n}
        for n in range(questions)
    ]
    guard = SemanticEntropyGuard(nli=Agreeable(), embedder=None)
    settings = {"corpus": corpus, "resume": folder / "progress", "progress": False}
    return lambda: guard.audit(chain, rows, leave_one_out=questions // 4, **settings).save(
        folder / "audit.json"
    )


def corpus_read(folder, documents):
    from semantic_entropy_guard.rag.inputs.plan import Plan

    path, text = folder / "corpus.jsonl", passage(0)[:300]
    with path.open("w") as file:
        file.writelines(json.dumps({"_id": f"d{n}", "text": text}) + "\n" for n in range(documents))
    return lambda: Plan.read([{"question": "Why?", "gold_ids": "d0"}], path)


def retrieval_audit(folder, lines, depth):
    from semantic_entropy_guard import audit_retrieval

    run, qrels, draw = folder / "run", folder / "qrels", random.Random(0)
    with run.open("w") as results, qrels.open("w") as judged:
        for query in range(max(1, lines // depth)):
            found = draw.sample(range(8_000_000), depth)
            results.writelines(f"{query} Q0 d{d} {n} {1 / n} x\n" for n, d in enumerate(found, 1))
            judged.write(f"{query} 0 d{draw.choice(found[:20])} 1\n")
    return lambda: audit_retrieval(run, qrels, 10)


def measured(prepare, *sizes):
    with tempfile.TemporaryDirectory() as folder:
        job, started = prepare(Path(folder), *sizes), time.process_time()
        job()
        return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(scale="1"):
    usual, many, million = (max(1, round(float(scale) * size)) for size in (200, 2000, 10**6))
    jobs = {
        f"{usual:,} questions, 5 passages": (pipeline_audit, usual, 5),
        f"{many:,} questions, 5 passages": (pipeline_audit, many, 5),
        f"{usual:,} questions, 50 passages": (pipeline_audit, usual, 50),
        f"a corpus of {million:,} documents": (corpus_read, million),
        f"a run of {million:,} lines, 1,000 a query": (retrieval_audit, million, 1000),
        f"a run of {million:,} lines, 10 a query": (retrieval_audit, million, 10),
    }
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = {name: pool.submit(measured, *job).result() for name, job in jobs.items()}
    rows = [(name, seconds, peak // 1024) for name, (seconds, peak) in results.items()]
    print_table("Audits at size, with an instant model", ["job", "CPU seconds", "peak MB"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
