"""A RAG chain that withholds its guesses: python examples/langchain_rag.py [provider:model]"""

import sys

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.integrations.langchain.local_model import load_model

HANDBOOK = [
    Document("The refund window is 30 days from delivery."),
    Document("Parcels ship from our warehouse in Leeds."),
]


def search(question: str) -> list[Document]:
    """Stands in for your retriever."""
    words = set(question.lower().split())
    return [max(HANDBOOK, key=lambda page: len(words & set(page.page_content.lower().split())))]


def join(pages: list[Document]) -> str:
    return "\n".join(page.page_content for page in pages)


llm = load_model(sys.argv[1] if len(sys.argv) > 1 else "google/flan-t5-base")
prompt = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}\nAnswer:")
context = RunnablePassthrough() | search | join
chain = {"context": context, "question": RunnablePassthrough()} | prompt | llm | StrOutputParser()

safe = chain | SemanticEntropyGuard()

for question in ("How long is the refund window?", "Who manages the warehouse in Leeds?"):
    print(question)
    print("  unguarded:", repr(chain.invoke(question)))
    print("  guarded:  ", repr(safe.invoke(question)))
