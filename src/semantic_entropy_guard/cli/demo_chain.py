"""The demo's RAG chain: ordinary LangChain, which knows nothing of the guard."""

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from numpy import asarray

from semantic_entropy_guard.cli.demo_corpus import PASSAGES
from semantic_entropy_guard.integrations.langchain.local_model import load_model
from semantic_entropy_guard.nli.embedder import LocalEmbedder
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER

_PROMPT = (
    "Answer the question briefly, from the context.\n\nContext: {context}\n\nQuestion: {question}"
)


class _LocalEmbeddings(Embeddings):
    def __init__(self, name: str) -> None:
        self._embedder = LocalEmbedder(name)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [vector.tolist() for vector in asarray(self._embedder.embed(texts))]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def build_chain(model: str) -> Runnable[str, str]:
    llm = load_model(model)
    store = InMemoryVectorStore.from_texts(list(PASSAGES), _LocalEmbeddings(DEFAULT_EMBEDDER))
    retriever = store.as_retriever(search_kwargs={"k": 2})
    return (
        {"context": retriever | _joined, "question": RunnablePassthrough()}
        | ChatPromptTemplate.from_template(_PROMPT)
        | llm
        | StrOutputParser()
    )


def _joined(documents: list[Document]) -> str:
    return "\n".join(document.page_content for document in documents)
