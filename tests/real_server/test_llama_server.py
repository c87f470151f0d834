"""Each framework against llama.cpp's server and the default judge, with nothing scripted."""

import os

import pytest
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from llama_index.core import Document, PromptTemplate, SummaryIndex
from llama_index.llms.openai_like import OpenAILike

from semantic_entropy_guard import Sampling, SemanticEntropyGuard
from semantic_entropy_guard.decision.actions import DEFAULT_REPLY

URL = os.environ.get("LLAMA_SERVER_URL")
pytestmark = pytest.mark.skipif(
    not URL, reason="no llama-server is running: use .ci/with-server python3 run.py test"
)

PASSAGE = "Paris is the capital of France."
KNOWN = "What is the capital of France?"
UNKNOWN = "In which year was the Zorblax company founded?"
TEMPLATE = "{context_str}\n\n{query_str} Answer in one short sentence."
# Greedy and seeded: samples would all repeat the answer unless the guard lifted both.
MODEL = {"model": "smollm2", "api_key": "dummy", "temperature": 0, "max_tokens": 48, "timeout": 600}
GREEDY = {"seed": 1, "extra_body": {"top_k": 1}}


@pytest.fixture(scope="module")
def guard():
    # Many samples, so that chance can't decide.
    return SemanticEntropyGuard(
        temperatures=[0.2] * 4 + [1] * 4, sampling=Sampling(max_seconds=600)
    )


def assert_only_the_guess_is_withheld(known, guess):
    assert known.verdict.status == "passed", str(known.verdict)
    assert "Paris" in str(known.output)
    assert guess.verdict.status == "flagged", str(guess.verdict)
    assert str(guess.output) == DEFAULT_REPLY
    assert len(set(guess.verdict.samples)) > 1
    assert guess.verdict.usage.tokens > 0


def test_a_langchain_chain(guard):
    prompt = ChatPromptTemplate.from_template(TEMPLATE).partial(context_str=PASSAGE)
    chain = prompt | ChatOpenAI(base_url=f"{URL}/v1", **MODEL, **GREEDY) | StrOutputParser()
    safe = guard.wrap(chain, include_verdict=True)
    assert_only_the_guess_is_withheld(*(safe.invoke({"query_str": q}) for q in (KNOWN, UNKNOWN)))


async def test_a_streaming_llamaindex_engine(guard):
    llm = OpenAILike(api_base=f"{URL}/v1", is_chat_model=True, additional_kwargs=GREEDY, **MODEL)
    index = SummaryIndex.from_documents([Document(text=PASSAGE)])
    engine = index.as_query_engine(llm, text_qa_template=PromptTemplate(TEMPLATE), streaming=True)
    safe = guard.wrap(engine, include_verdict=True)
    known, guess = safe.query(KNOWN), await safe.aquery(UNKNOWN)
    assert_only_the_guess_is_withheld(known, guess)
    assert [node.text for node in guess.output.source_nodes] == [PASSAGE]
