"""A real LlamaIndex engine around a model that answers at once."""

from collections.abc import Callable

from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode


class StandIn(CustomLLM):
    """`reply(prompt, is_sample)` gives a text and its finish reason."""

    reply: Callable
    temperature: float = 0.0

    @property
    def metadata(self):
        return LLMMetadata(context_window=128_000)

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **_):
        text, reason = self.reply(prompt, self.temperature > 0)
        return CompletionResponse(text=text, raw={"choices": [{"finish_reason": reason}]})

    def stream_complete(self, prompt, formatted=False, **_):
        raise NotImplementedError


class _Retriever(BaseRetriever):
    def __init__(self, passages):
        super().__init__()
        self._passages = passages

    def _retrieve(self, query_bundle):
        texts = self._passages(query_bundle.query_str)
        return [NodeWithScore(node=TextNode(text=text), score=1.0) for text in texts]


def query_engine(llm, passages):
    """`passages(question)` gives the texts that are retrieved."""
    return RetrieverQueryEngine.from_args(_Retriever(passages), llm=llm)
