"""What logging adds to a guarded call: python -m benchmarks.log_cost [CALLS]

The model and the NLI judge answer at once, so that little else is in the difference.
"""

import random
import sys
import tempfile
from pathlib import Path

import numpy as np
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

from benchmarks.harness import print_table, timed
from semantic_entropy_guard import Log, SemanticEntropyGuard
from semantic_entropy_guard.capture.passages import Ranking, passage_of, retrieval_of
from semantic_entropy_guard.case import Case, Generation

QUESTION = "How long is the refund window?"
RETRIEVED, IN_PROMPT, WORDS = 10, 5, 150
GOLD = {"gold_ids": ["passage-0"], "references": ["30 days"]}


class Instant(FakeListChatModel):
    temperature: float = 0.0


class Agreeable:
    def judge(self, pairs):
        return [(1, 0, 0)] * len(pairs)


def documents():
    words = "refund parcel window delivery order receipt store credit within days item".split()  # noqa: SIM905
    draw = random.Random(0)
    texts = (" ".join(draw.choices(words, k=WORDS)) + ". It is 30 days." for _ in range(RETRIEVED))
    return [Document(text, id=f"passage-{n}") for n, text in enumerate(texts)]


def joined(found):
    return "\n\n".join(document.page_content for document in found[:IN_PROMPT])


def retrieval_record(found):
    ranking = Ranking()
    for _ in range(3):  # as a retriever's output, then as the next step's input and output
        ranking.add(passage_of(d.page_content, d.metadata, id=d.id) for d in found)
    seen = ranking.seen_in([joined(found)])
    return retrieval_of(Case(QUESTION, Generation(""), metadata=GOLD, retrieved=seen))


def main(calls="1000"):
    found = documents()
    inputs = {"context": RunnablePassthrough() | (lambda _: found) | joined, "question": str}
    prompt = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}")
    chain = inputs | prompt | Instant(responses=["30 days"]) | StrOutputParser()
    with tempfile.TemporaryDirectory() as folder:
        logs = {
            "no log": None,
            "log": Log(Path(folder, "text.jsonl")),
            "log without text": Log(Path(folder, "figures.jsonl"), text=False),
        }
        chains = {
            name: SemanticEntropyGuard(nli=Agreeable(), embedder=None, log=log).wrap(
                chain, include_verdict=True
            )
            for name, log in logs.items()
        }
        seconds = {}
        for _ in range(int(calls)):  # in turn, so that drift in the machine's speed cancels
            for name, guarded in chains.items():
                took, result = timed(guarded.invoke, QUESTION, {"metadata": GOLD})
                seconds.setdefault(f"guarded call, {name}", []).append(took)
            writing = timed(logs["log"].add_verdict, result.verdict)[0]
            seconds.setdefault("writing the line alone", []).append(writing)
            recording = timed(retrieval_record, found)[0]
            seconds.setdefault("the retrieval record alone (in every call)", []).append(recording)
    rows = [(name, *np.percentile(some, [50, 99]) * 1000) for name, some in seconds.items()]
    title = f"Logging: {RETRIEVED} passages of {WORDS} words, {IN_PROMPT} in the prompt"
    print_table(title, ["what", "median ms", "99th percentile ms"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
