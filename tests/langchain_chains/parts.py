"""Ordinary LangChain parts, around a model that is sure or guesses on cue."""

import itertools
from typing import Any

from langchain_core.documents import Document
from langchain_core.language_models import LLM, BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from semantic_entropy_guard.decision.actions import DEFAULT_REPLY
from semantic_entropy_guard.integrations.langchain.deliver.messages import as_chunk
from tests.support import scripted_guard

REPLY = DEFAULT_REPLY
QUESTION = "How long is the refund window?"
POLICY = "The refund window is 30 days.\nIt starts on delivery."
SURE = "30 days"
GUESS = "zebra"  # every guess has this word, so a leak is easy to find
PROMPT = ChatPromptTemplate.from_messages(
    [("system", "Answer briefly."), ("human", "{context}\n\nQuestion: {question}")]
)


class Chat(BaseChatModel):
    """Answers with `script(messages)`, and keeps the calls that it and its copies get."""

    script: Any
    calls: Any = Field(default_factory=list, repr=False)
    temperature: float = 0.0
    streaming: bool = False
    model: str = "scripted"

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.calls.append({"messages": messages, "stop": stop, "model": self.model} | kwargs)
        said = self.script(messages)
        message = said if isinstance(said, AIMessage) else AIMessage(said)
        message.usage_metadata = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
        message.response_metadata |= {"model_name": kwargs.get("model", self.model)}
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        message = self._generate(messages, stop, **kwargs).generations[0].message
        if isinstance(message.content, str):
            for letter in message.content:
                yield ChatGenerationChunk(message=AIMessageChunk(letter))
            message.content = ""
        yield ChatGenerationChunk(message=as_chunk(message))

    def bind_tools(self, tools, *, tool_choice=None, **kwargs):
        tools = [convert_to_openai_tool(tool) for tool in tools]
        return self.bind(tools=tools, tool_choice=tool_choice, **kwargs)


class Completion(LLM):
    script: Any
    calls: Any = Field(default_factory=list, repr=False)
    temperature: float = 0.0

    @property
    def _llm_type(self):
        return "scripted"

    def _call(self, prompt, stop=None, run_manager=None, **kwargs):
        self.calls.append({"prompt": prompt, "stop": stop} | kwargs)
        return self.script(prompt)


class Retriever(BaseRetriever):
    texts: list[str] = Field(default_factory=lambda: [POLICY])
    queries: Any = Field(default_factory=list)

    def _get_relevant_documents(self, query, *, run_manager):
        self.queries.append(query)
        return [Document(text) for text in self.texts]


def guesses(form="{}"):
    numbers = itertools.count(101)
    return lambda _: form.replace("{}", f"{next(numbers)} {GUESS} weeks")


def saying(text, kind=Chat, **fields):
    return kind(script=lambda _: text, **fields)


def sure(kind=Chat, **fields):
    return saying(SURE, kind, **fields)


def guessing(kind=Chat, **fields):
    return kind(script=guesses(), **fields)


def tool_call(name, content="", **arguments):
    return AIMessage(content, tool_calls=[{"name": name, "args": arguments, "id": "call-1"}])


def joined(documents):
    return "\n\n".join(document.page_content for document in documents)


def prompted(retriever=None):
    context = (retriever or Retriever()) | joined
    return {"context": context, "question": RunnablePassthrough()} | PROMPT


def rag(llm, retriever=None):
    return prompted(retriever) | llm | StrOutputParser()


def watched(**settings):
    """A guard, and the list that its verdicts go to."""
    verdicts = []
    return scripted_guard(on_verdict=verdicts.append, **settings), verdicts
