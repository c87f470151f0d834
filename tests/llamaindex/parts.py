"""Real engines around a scripted model."""

import inspect
import re
from collections.abc import Callable
from itertools import count

from llama_index.core.base.response.schema import AsyncStreamingResponse
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from pydantic import Field

from semantic_entropy_guard.decision.actions import DEFAULT_REPLY as REPLY  # noqa: F401
from tests.support import ScriptedJudge, scripted_guard

QUESTION = "How long is the refund window?"
POLICY = "The refund window is 30 days."
SHIPPING = "Parcels ship from Leeds."
GUESS = "77 days"
_numbers = count(100)


def steady(prompt, temperature):
    return "30 days"


def guessing(prompt, temperature):
    return f"{next(_numbers)} days" if temperature else GUESS


class Scripted(CustomLLM):
    """Answers with `reply(prompt, temperature)`. Its copies share `calls`."""

    reply: Callable = steady
    temperature: float = 0.0
    context_window: int = 4000
    calls: list = Field(default_factory=list)

    @property
    def metadata(self):
        return LLMMetadata(context_window=self.context_window, num_output=10)

    @property
    def samples(self):
        return [prompt for prompt, temperature in self.calls if temperature]

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **kwargs):
        self.calls.append((prompt, self.temperature))
        return CompletionResponse(text=self.reply(prompt, self.temperature))

    @llm_completion_callback()
    def stream_complete(self, prompt, formatted=False, **kwargs):
        self.calls.append((prompt, self.temperature))
        text = self.reply(prompt, self.temperature)
        for end, delta in enumerate(text, 1):
            yield CompletionResponse(text=text[:end], delta=delta)


class Shelf(BaseRetriever):
    def __init__(self, *passages):
        super().__init__()
        self.nodes = [TextNode(text=text, metadata={"page": "A"}) for text in passages]
        self.queries = []

    def _retrieve(self, query_bundle):
        self.queries.append(query_bundle.query_str)
        return [NodeWithScore(node=node, score=0.5) for node in self.nodes]


def engine_of(llm, *passages, **settings):
    return RetrieverQueryEngine.from_args(Shelf(*passages or [POLICY]), llm=llm, **settings)


class FactJudge(ScriptedJudge):
    """Reads only figures and the one place name, however a claim is worded."""

    def entails(self, premise, hypothesis):
        return all(fact in premise for fact in re.findall(r"\d+ days|Leeds", hypothesis))


def listening(**settings):
    """A guard, and the list that its verdicts go to."""
    verdicts = []
    return scripted_guard(nli=FactJudge(), on_verdict=verdicts.append, **settings), verdicts


async def call(engine, method, *arguments):
    result = getattr(engine, method)(*arguments)
    return await result if inspect.isawaitable(result) else result


async def tokens_of(stream):
    if isinstance(stream, AsyncStreamingResponse) or getattr(stream, "achat_stream", None):
        return [token async for token in stream.async_response_gen()]
    return list(stream.response_gen)


def status_of(response):
    return response.metadata["semantic_entropy"]["status"]
