"""Planted facts, a model that reads them from its prompt, and pipelines of both frameworks."""

import re
from itertools import count

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.retrievers import BaseRetriever as ChainRetriever
from langchain_core.runnables import RunnablePassthrough
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode

from tests.langchain_chains.parts import PROMPT, Chat, joined
from tests.llamaindex.parts import Scripted

_guesses = count(50_000)


def fact(item):
    packed = f"Crate {item} was packed in the north hall last spring."
    return f"{packed} Crate {item} weighs {1000 + item} kg."


def ask(item):
    return f"What does crate {item} weigh?"


CORPUS = {f"doc-{item}": fact(item) for item in range(300)}


def questions(size):
    return [
        {"question": ask(n), "references": [f"{1000 + n} kg"], "gold_ids": [f"doc-{n}"]}
        for n in range(size)
    ]


def item_of(text):
    return int(re.findall(r"does crate (\d+) weigh", text)[-1])


def reads(prompt):
    """Right if the prompt holds the fact, and otherwise a new guess each time."""
    if "does crate" not in prompt:
        return str(next(_guesses))
    item = item_of(prompt)
    found = re.search(rf"(?:Crate {item} weighs|existing answer:|Answer:) (1\d\d\d kg)", prompt)
    return found[1] if found else f"{next(_guesses)} kg"


def reads_or_repeats(prompt):
    """Quicker to audit than `reads`, since its wrong answers are all alike."""
    return answer if len(answer := reads(prompt)) == len("1000 kg") else "some"


def chat(reply=reads):
    return Chat(script=lambda messages: reply(messages[-1].text))


def completion(reply=reads, **fields):
    return Scripted(reply=lambda prompt, _: reply(prompt), **fields)


def finds_all(item):
    return [item, 299]


def finds_a_quarter(item):
    return [298, 299] if item % 4 else [item, 299]


def finds_second(item):
    return [299, item]


class Finder(ChainRetriever):
    find: object
    asked: list

    def _get_relevant_documents(self, query, *, run_manager):
        self.asked.append(query)
        items = enumerate(self.find(item_of(query)), start=1)
        return [Document(fact(n), id=f"doc-{n}", metadata={"score": 1 / rank}) for rank, n in items]


def chain(llm, find=finds_all, *, keep=None, write=joined, asked=None):
    retriever = Finder(find=find, asked=[])
    retriever.asked = [] if asked is None else asked
    context = retriever | (lambda documents: write(documents[:keep]))
    return (
        {"context": context, "question": RunnablePassthrough()} | PROMPT | llm | StrOutputParser()
    )


class Shelf(BaseRetriever):
    def __init__(self, find, asked):
        super().__init__()
        self.find, self.asked = find, asked

    def _retrieve(self, query_bundle):
        self.asked.append(query_bundle.query_str)
        return [
            NodeWithScore(node=TextNode(text=fact(n), id_=f"doc-{n}"), score=1 / rank)
            for rank, n in enumerate(self.find(item_of(query_bundle.query_str)), start=1)
        ]


class Keep(BaseNodePostprocessor):
    keep: int | None

    def _postprocess_nodes(self, nodes, query_bundle=None):
        return nodes[: self.keep]


def engine(llm, find=finds_all, *, keep=None, asked=None, **settings):
    shelf = Shelf(find, [] if asked is None else asked)
    return RetrieverQueryEngine.from_args(
        shelf, llm=llm, node_postprocessors=[Keep(keep=keep)], **settings
    )


FRAMEWORKS = {"langchain": (chat, chain), "llamaindex": (completion, engine)}
