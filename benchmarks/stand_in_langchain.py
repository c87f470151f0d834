"""Real LangChain parts around a model that answers at once."""

from collections.abc import Callable
from itertools import count

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tools import tool

_call_ids = count()


class StandIn(BaseChatModel):
    """`reply(prompt, is_sample)` gives a text and its finish reason. With tools, it searches first.

    The user's own calls are made at temperature 0, so any other is a sample.
    """

    reply: Callable
    temperature: float = 0.0

    @property
    def _llm_type(self):
        return "stand-in"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[one.name for one in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=None, **_):
        if tools and isinstance(messages[-1], HumanMessage):
            arguments, call_id = {"query": messages[-1].text}, f"call-{next(_call_ids)}"
            message = AIMessage(
                "", tool_calls=[{"name": "search", "args": arguments, "id": call_id}]
            )
        else:
            text, reason = self.reply("\n".join(m.text for m in messages), self.temperature > 0)
            message = AIMessage(text, response_metadata={"finish_reason": reason})
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages, stop=None, run_manager=None, **arguments):
        return self._generate(messages, **arguments)


class _Retriever(BaseRetriever):
    passages: Callable

    def _get_relevant_documents(self, query, **_):
        return [Document(text) for text in self.passages(query)]


def rag_chain(llm, passages):
    """`passages(question)` gives the texts that are retrieved."""
    context = _Retriever(passages=passages) | _joined
    prompt = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}")
    inputs = {"context": context, "question": RunnablePassthrough()}
    return inputs | prompt | llm | StrOutputParser()


def guarded_agent(guard, llm, passages):
    """Searches once, unchecked, and then answers."""
    from langchain.agents import create_agent

    from semantic_entropy_guard import ToolRule

    @tool
    def search(query: str) -> str:
        """Find passages."""
        return "\n\n".join(passages(query))

    checks = guard.middleware(tools={"search": ToolRule(skip=True)})
    return create_agent(llm, [search], middleware=[checks])


def _joined(documents):
    return "\n\n".join(document.page_content for document in documents)
