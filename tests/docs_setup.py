"""The application that the examples in the docs assume."""

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough


class SteadyModel(BaseChatModel):
    temperature: float = 0.0

    @property
    def _llm_type(self):
        return "steady"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=AIMessage("30 days"))])


class PolicyRetriever(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document("The refund window is 30 days from delivery.")]


def docs_namespace():
    llm, retriever = SteadyModel(), PolicyRetriever()
    prompt = ChatPromptTemplate.from_template(
        "Answer from the context.\n\n{context}\n\nQuestion: {question}"
    )
    context = retriever | (lambda documents: "\n\n".join(d.page_content for d in documents))
    inputs = {"context": context, "question": RunnablePassthrough()}
    return {
        "llm": llm,
        "retriever": retriever,
        "prompt": prompt,
        "rag_chain": inputs | prompt | llm | StrOutputParser(),
        "question": "How long is the refund window?",
    }
