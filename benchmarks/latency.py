"""What the guard adds to a LangChain application's waits: python -m benchmarks.latency"""

import argparse
import asyncio
import gc
import time
from statistics import median

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

from semantic_entropy_guard import Sampling, SemanticEntropyGuard

PROMPT = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}")
ANSWER = "30 days"


class SlowModel(BaseChatModel):
    """Takes a fixed time over a clear-cut answer."""

    seconds: float
    temperature: float = 0.0

    @property
    def _llm_type(self):
        return "slow"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        time.sleep(self.seconds)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(ANSWER))])

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        await asyncio.sleep(self.seconds)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(ANSWER))])


def rag(llm):
    context = {"context": lambda _: "The refund window is 30 days."}
    return context | {"question": RunnablePassthrough()} | PROMPT | llm | StrOutputParser()


def question(number):
    """Each is different, so that no NLI result is reused."""
    return f"How long is the refund window for order {number}?"


def median_seconds(chain, numbers):
    waits = []
    for number in numbers:
        started = time.perf_counter()
        answer = chain.invoke(question(number))
        waits.append(time.perf_counter() - started)
        assert answer == ANSWER, answer
    return median(waits)


async def longest_stall(chain, questions, arrival_seconds):
    """The most that a 1 ms timer ran late while the questions were served, and the results."""

    async def serve(number, text):
        await asyncio.sleep(arrival_seconds * number / len(questions))
        return await chain.ainvoke(text)

    serving = asyncio.gather(*(serve(number, text) for number, text in enumerate(questions)))
    longest = 0.0
    while not serving.done():
        started = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - started - 0.001)
    return longest, serving.result()


def full_collection_seconds():
    started = time.perf_counter()
    gc.collect()
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--requests", type=int, default=200)
    options = parser.parse_args()

    # This has to come first: the first guard installs a hook for the whole process.
    instant = rag(SlowModel(seconds=0))
    median_seconds(instant, range(100))
    before = median_seconds(instant, range(1000))
    guard = SemanticEntropyGuard()
    after = median_seconds(instant, range(1000))
    print(f"Unguarded chain: {before * 1e3:.2f} ms, and {after * 1e3:.2f} ms once a guard exists")

    llm = SlowModel(seconds=1)
    (rag(llm) | guard).invoke(question("0"))  # loads the models
    eager = SemanticEntropyGuard(sampling=Sampling(min_calls=3))
    ways = {
        "chain | guard, samples afterwards": rag(llm) | guard,
        "guard.wrap(chain, llm=llm), early samples": eager.wrap(rag(llm), llm=llm),
        "guard.wrap(llm), early samples": rag(eager.wrap(llm)),
    }
    for way, (name, chain) in enumerate(ways.items(), start=1):
        numbers = range(1000 * way, 1000 * way + options.repeats)
        print(f"Wait with a 1 s model, {name}: {median_seconds(chain, numbers):.2f} s")

    # LangChain's own work on so many requests stalls the loop too, so it is shown beside.
    chain = guard.wrap(rag(llm), include_verdict=True)
    for batch, (arrival, seconds) in enumerate({"at once": 0, "over 1 s": 1}.items(), start=1):
        questions = [question(10_000 * batch + n) for n in range(options.requests)]
        unguarded, _ = asyncio.run(longest_stall(rag(llm), questions, seconds))
        guarded, results = asyncio.run(longest_stall(chain, questions, seconds))
        own = sum(r.verdict.question == q for r, q in zip(results, questions, strict=True))
        passed = sum(result.verdict.status == "passed" for result in results)
        print(
            f"Longest event-loop stall, {options.requests} requests arriving {arrival}: "
            f"{guarded * 1e3:.0f} ms guarded, {unguarded * 1e3:.0f} ms unguarded "
            f"({own} got their own verdict, {passed} passed)"
        )
    # It stops every thread, and grows with the objects that torch and transformers import.
    print(f"One full garbage collection in this process: {full_collection_seconds() * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
