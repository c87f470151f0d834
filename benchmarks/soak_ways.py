"""The public interfaces that the soak's requests come through."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from llama_index.core.instrumentation.dispatcher import instrument_tags

from benchmarks import stand_in_langchain, stand_in_llamaindex

_NO_ANSWER = "Empty Response"  # LlamaIndex's words for a blank answer


class Way(NamedTuple):
    share: int  # of 100 requests
    ask: Callable  # takes the question and a config, and returns the text that the user gets
    traits: dict = {}  # noqa: RUF012


def ways(guard, ledger, loop):
    """All async calls share `loop`, as in a web server."""
    llm = stand_in_langchain.StandIn(reply=ledger.reply)
    retrieve = RunnableLambda(lambda q: {"context": ledger.passages(q)[0], "question": q})
    prompt = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}")
    chain = retrieve | prompt | llm | StrOutputParser()
    piped, wrapped, early = chain | guard, guard.wrap(chain), guard.wrap(chain, llm=llm)
    agent = stand_in_langchain.guarded_agent(guard, llm, ledger.passages)
    engine = guard.wrap(
        stand_in_llamaindex.query_engine(
            stand_in_llamaindex.StandIn(reply=ledger.reply), ledger.passages
        )
    )
    shadow = guard.callback()

    def on_loop(ask):
        return lambda *given: asyncio.run_coroutine_threadsafe(ask(*given), loop).result()

    async def astream(question, config):
        return "".join([chunk async for chunk in piped.astream(question, config)])

    def watched(question, config):
        try:
            return chain.invoke(question, config | {"callbacks": [shadow]})
        finally:
            guard.flush()

    def query(question, config):
        with instrument_tags(config["metadata"]):
            return str(engine.query(question)).replace(_NO_ANSWER, "")

    def act(question, config):
        return agent.invoke({"messages": [("user", question)]}, config)["messages"][-1].text

    return {
        "chain | guard": Way(40, piped.invoke),
        "guard.wrap": Way(35, wrapped.invoke),
        "guard.wrap, early samples": Way(5, early.invoke),
        "stream": Way(4, lambda *given: "".join(wrapped.stream(*given))),
        "async": Way(4, on_loop(wrapped.ainvoke)),
        "async stream": Way(2, on_loop(astream)),
        "shadow callback": Way(4, watched, {"is_shadow": True}),
        "LlamaIndex engine": Way(4, query),
        "agent": Way(2, act, {"is_agent": True}),
    }
