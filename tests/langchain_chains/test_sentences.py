"""`stream="sentences"`: what has passed goes out while the model is still writing."""

import asyncio
from operator import itemgetter

import pytest
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.runnables import RunnableParallel
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.checkpoint.memory import InMemorySaver

from semantic_entropy_guard import HallucinationError, Sampling
from tests.langchain_chains.parts import GUESS, QUESTION, REPLY, prompted, rag, saying, watched
from tests.langchain_chains.test_actions import (
    ANSWER,
    FALSE,
    FIRST,
    LAST,
    RIGHT,
    VERIFIER,
    agent_saying,
)
from tests.support import ScriptedVerifier

both_ways = pytest.mark.parametrize("is_async", [False, True])
answers = pytest.mark.parametrize(("answer", "rest"), [(RIGHT, LAST), (ANSWER, REPLY)])


def guarded(target, **settings):
    guard, verdicts = watched(**{"verifier": VERIFIER} | settings)
    return guard.wrap(target, stream="sentences"), verdicts


def chunks_of(runnable, given, *config, is_async=False, **options):
    async def collect():
        return [chunk async for chunk in runnable.astream(given, *config, **options)]

    return asyncio.run(collect()) if is_async else list(runnable.stream(given, *config, **options))


def test_a_sentence_is_sent_before_the_model_has_written_the_next():
    written = []

    def noting(letters):
        for letter in letters:
            written.append(letter)
            yield letter

    stream = guarded(rag(saying(RIGHT)) | noting)[0].stream(QUESTION)
    assert next(stream) == "".join(written) == f"{FIRST} "
    assert list(stream) == [LAST]


@both_ways
@answers
@pytest.mark.parametrize(
    ("build", "text_of"),
    [
        (rag, str),
        (lambda llm: prompted() | llm, lambda chunk: chunk.text),
        (lambda llm: RunnableParallel(answer=rag(llm), asked=str), itemgetter("answer")),
    ],
)
def test_a_chain_stops_at_a_flagged_sentence(build, text_of, answer, rest, is_async):
    safe, verdicts = guarded(build(saying(answer)))
    chunks = chunks_of(safe, QUESTION, is_async=is_async)
    assert list(map(text_of, chunks)) == [f"{FIRST} ", rest]
    assert GUESS not in repr(chunks) and len(verdicts) == 1


@pytest.mark.parametrize(("action", "rest"), [("redact", LAST), ("mark", f"[⚠ {FALSE}] {LAST}")])
def test_an_edit_goes_on_from_what_was_sent(action, rest):
    safe, _ = guarded(rag(saying(ANSWER)), on_flag=action)
    assert chunks_of(safe, QUESTION) == [f"{FIRST} ", rest]


def test_raise_ends_the_stream():
    stream = guarded(rag(saying(ANSWER)), on_flag="raise")[0].stream(QUESTION)
    assert next(stream) == f"{FIRST} "
    with pytest.raises(HallucinationError):
        next(stream)


@pytest.mark.parametrize(
    ("chain", "settings"),
    [
        (saying(RIGHT) | (lambda message: message.text), {}),
        (rag(saying(RIGHT)), {"verifier": ScriptedVerifier(0.4)}),
        (rag(saying(RIGHT)), {"sampling": Sampling(min_calls=3)}),
        (rag(saying(f"<think>It is 30 days. Sure. </think>{RIGHT}")), {}),
        (rag(saying(RIGHT)) | str.upper, {}),
    ],
)
def test_what_the_evidence_does_not_settle_as_written_waits_for_the_verdict(chain, settings):
    (chunk,) = chunks_of(guarded(chain, **settings)[0], QUESTION)
    assert RIGHT.upper() in chunk.upper()


def test_invoke_withholds_all_of_a_flagged_answer():
    assert guarded(rag(saying(ANSWER)))[0].invoke(QUESTION) == REPLY


@answers
async def test_token_events(answer, rest):
    events = [event async for event in guarded(rag(saying(answer)))[0].astream_events(QUESTION)]
    tokens = [e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream"]
    assert tokens == [f"{FIRST} ", rest] and GUESS not in repr(events)


def test_history_holds_what_was_sent():
    history = InMemoryChatMessageHistory()
    chain = (lambda messages: messages[-1].text) | rag(saying(ANSWER))
    safe, _ = guarded(RunnableWithMessageHistory(chain, lambda: history))
    assert "".join(chunks_of(safe, QUESTION)) == history.messages[-1].text == f"{FIRST} {REPLY}"


@both_ways
@answers
def test_an_agent(answer, rest, is_async):
    agent = agent_saying(lambda _: answer, checkpointer=InMemorySaver())
    (safe, verdicts), config = guarded(agent, reply="Nein."), {"configurable": {"thread_id": "1"}}
    given, rest = {"messages": [QUESTION]}, "Nein." if rest == REPLY else rest
    items = chunks_of(safe, given, config, is_async=is_async, stream_mode="messages")
    assert [m.text for m, _ in items if m.type != "tool" and m.text] == [f"{FIRST} ", rest]
    assert safe.get_state(config).values["messages"][-1].text == f"{FIRST} {rest}"
    assert GUESS not in repr(items) and len(verdicts) == 2
