"""A query engine that withholds its guesses: python examples/llamaindex_engine.py

It needs LlamaIndex: pip install ".[llamaindex]"
"""

from llama_index.core import Document, PromptTemplate, SummaryIndex
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata

from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.integrations.langchain.local_model import load_model

local_model = load_model("google/flan-t5-base")


class LocalLLM(CustomLLM):
    """Stands in for your OpenAI, Ollama or other LLM."""

    temperature: float = 0.0

    @property
    def metadata(self):
        return LLMMetadata(context_window=2048)

    def complete(self, prompt, formatted=False, **kwargs):
        reply = local_model.invoke(prompt, temperature=self.temperature)
        return CompletionResponse(text=reply.text, raw=reply.response_metadata)

    def stream_complete(self, prompt, formatted=False, **kwargs):
        raise NotImplementedError


HANDBOOK = [
    Document(text="The refund window is 30 days from delivery."),
    Document(text="Parcels ship from our warehouse in Leeds."),
]
prompt = PromptTemplate("{context_str}\n\nQuestion: {query_str}\nAnswer:")
engine = SummaryIndex.from_documents(HANDBOOK).as_query_engine(LocalLLM(), text_qa_template=prompt)

safe = SemanticEntropyGuard().wrap(engine)

for question in ("How long is the refund window?", "Who manages the warehouse in Leeds?"):
    print(question)
    print("  unguarded:", repr(engine.query(question).response))
    print("  guarded:  ", repr(safe.query(question).response))
