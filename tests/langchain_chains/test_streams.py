"""No text of an answer leaves before it has passed, and it all leaves afterwards."""

import asyncio
import threading
from operator import itemgetter

import pytest
from langchain_classic.callbacks import AsyncIteratorCallbackHandler
from langchain_core.callbacks import BaseCallbackHandler, UsageMetadataCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableParallel
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from semantic_entropy_guard import HallucinationError, Verdict
from tests.langchain_chains.parts import (
    GUESS,
    QUESTION,
    REPLY,
    SURE,
    Chat,
    Completion,
    guesses,
    guessing,
    prompted,
    rag,
    saying,
    sure,
    watched,
)
from tests.support import ScriptedJudge, scripted_guard

WAYS = {
    "pipe": lambda llm, guard: rag(llm) | guard,
    "wrap": lambda llm, guard: guard.wrap(rag(llm)),
    "model": lambda llm, guard: rag(guard.wrap(llm)),
    "nested": lambda llm, guard: scripted_guard().wrap(rag(guard.wrap(llm))),
    "later step": lambda llm, guard: guard.wrap(rag(llm) | str.strip | StrOutputParser()),
}


class Screen(BaseCallbackHandler):
    def __init__(self):
        self.text = ""

    def on_llm_new_token(self, token, **_):
        self.text += token


def tokens(events):
    streamed = [e for e in events if e["event"] in ("on_chat_model_stream", "on_llm_stream")]
    return "".join(event["data"]["chunk"].text for event in streamed)


@pytest.mark.parametrize("kind", [Chat, Completion])
@pytest.mark.parametrize("way", WAYS)
async def test_events_show_the_reply_and_never_the_guess(way, kind, caplog):
    chain = WAYS[way](guessing(kind), scripted_guard())
    events = [event async for event in chain.astream_events(QUESTION)]
    assert GUESS not in repr(events)
    assert tokens(events) == events[-1]["data"]["output"] == REPLY
    assert not caplog.records


@pytest.mark.parametrize("way", WAYS)
async def test_events_show_a_passed_answer_once_and_only_after_its_verdict(way, caplog):
    guard, verdicts = watched()
    events = []
    async for event in WAYS[way](saying("30 DAYS"), guard).astream_events(QUESTION):
        assert verdicts or "DAYS" not in repr(event)
        events.append(event)
    assert tokens(events) == "30 DAYS"
    names = [event["event"] for event in events]
    assert names.count("on_chat_model_start") == names.count("on_chat_model_end") == 1
    assert not caplog.records


@pytest.mark.parametrize("way", ["pipe", "wrap"])
async def test_the_tokens_of_a_discarded_try_stay_off_the_screen(way):
    guard, screen = scripted_guard(), Screen()
    chain = (rag(guessing()) | (lambda _: 1 / 0)).with_fallbacks([rag(sure())])
    chain = chain | guard if way == "pipe" else guard.wrap(chain)
    events = [event async for event in chain.astream_events(QUESTION, {"callbacks": [screen]})]
    assert tokens(events) == screen.text == SURE


async def test_a_search_query_and_a_delivered_translation_still_stream():
    llm, text = sure(), StrOutputParser()
    chain = saying("refund terms") | text | rag(llm) | saying("trente jours") | text
    events = [e async for e in scripted_guard().wrap(chain, llm=llm).astream_events(QUESTION)]
    assert tokens(events) == f"refund terms{SURE}trente jours"


async def test_sources_stream_while_the_model_is_still_working():
    sources_seen = threading.Event()
    llm = Chat(script=lambda _: SURE if sources_seen.wait(10) else "too late")
    async for event in scripted_guard().wrap(rag(llm)).astream_events(QUESTION):
        if event["event"] == "on_retriever_end":
            sources_seen.set()
    assert event["data"]["output"] == SURE


@pytest.mark.filterwarnings("ignore:.*astream_log")
@pytest.mark.parametrize("way", WAYS)
async def test_the_run_log_holds_no_guess(way):
    chain = WAYS[way](guessing(), scripted_guard())
    patches = repr([patch async for patch in chain.astream_log(QUESTION)])
    assert GUESS not in patches
    assert "rather not guess" in patches


@pytest.mark.parametrize("way", WAYS)
async def test_nothing_leaks_when_the_guard_raises(way):
    events = []
    with pytest.raises(HallucinationError):
        async for event in WAYS[way](guessing(), scripted_guard(on_flag="raise")).astream_events(
            QUESTION
        ):
            events.append(event)
    assert events
    assert GUESS not in repr(events)


@pytest.mark.parametrize("way", ["pipe", "wrap"])
async def test_nothing_leaks_when_a_later_step_fails(way):
    guard, events = scripted_guard(), []
    chain = rag(guessing()) | (lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        async for event in (chain | guard if way == "pipe" else guard.wrap(chain)).astream_events(
            QUESTION
        ):
            events.append(event)
    assert events
    assert GUESS not in repr(events)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("make", "shown"), [(sure, SURE), (guessing, REPLY)])
@pytest.mark.parametrize("on_model", [True, False])
def test_a_token_handler_gets_only_what_the_user_may_see(way, make, shown, on_model):
    screen = Screen()
    llm = make(streaming=True, callbacks=[screen] if on_model else None)
    WAYS[way](llm, scripted_guard()).invoke(QUESTION, {"callbacks": [] if on_model else [screen]})
    assert screen.text == shown


class ChatWindow(RunCollectorCallbackHandler):
    """Some chat interfaces build their handler on a tracer."""

    text = ""

    def on_llm_new_token(self, token, **_):
        self.text += token


def test_a_tracer_that_shows_tokens_is_held_too(caplog):
    window = ChatWindow()
    (rag(guessing(streaming=True)) | scripted_guard()).invoke(QUESTION, {"callbacks": [window]})
    assert window.text == REPLY
    assert not caplog.records


def test_a_token_handler_can_still_count_what_a_hidden_draft_cost():
    class Counter(Screen, UsageMetadataCallbackHandler):
        text, __init__ = "", UsageMetadataCallbackHandler.__init__

    counter, guard = Counter(), scripted_guard(temperatures=[1.0] * 3)
    guard.wrap(saying("Some notes.") | StrOutputParser() | guessing()).invoke(
        QUESTION, {"callbacks": [counter]}
    )
    assert (counter.text, counter.usage_metadata["scripted"]["total_tokens"]) == (REPLY, 80)


async def test_an_iterator_handler_is_not_ended_by_an_early_sample():
    handler, llm = AsyncIteratorCallbackHandler(), guessing(streaming=True)
    chain = scripted_guard().wrap(rag(llm), llm=llm)
    answering = asyncio.create_task(chain.ainvoke(QUESTION, {"callbacks": [handler]}))
    assert "".join([token async for token in handler.aiter()]) == await answering == REPLY


def test_a_streamed_message_is_a_chunk_with_the_summary():
    (chunk,) = scripted_guard().wrap(prompted() | sure()).stream(QUESTION)
    assert isinstance(chunk, AIMessageChunk)
    assert (chunk.text, chunk.response_metadata["semantic_entropy"]["status"]) == (SURE, "passed")


def test_live_mode_streams_at_once_and_sends_the_verdict_last():
    guard, verdicts = watched()
    stream = guard.wrap(rag(guessing()), stream="live").stream(QUESTION)
    first = next(stream)
    assert not verdicts
    *rest, verdict = stream
    assert first + "".join(rest) == verdict.answer == f"101 {GUESS} weeks"
    assert verdict.status == "flagged"


async def test_live_mode_streams_asynchronously_and_still_guards_invoke():
    chain = scripted_guard().wrap(rag(Chat(script=guesses())), stream="live")
    *chunks, verdict = [chunk async for chunk in chain.astream(QUESTION)]
    assert isinstance(verdict, Verdict)
    assert len(chunks) > 1
    assert await chain.ainvoke(QUESTION) == REPLY


def meeting(parties):
    """A model that answers only when this many calls are waiting at once."""
    barrier = threading.Barrier(parties, timeout=10)
    return Chat(script=lambda _: (barrier.wait(), SURE)[1])


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("way", ["model", "llm="])
def test_samples_start_alongside_a_call_that_is_known_beforehand(way, asynchronous):
    llm, guard = meeting(4), scripted_guard(temperatures=[1.0] * 3)
    chain = rag(guard.wrap(llm)) if way == "model" else guard.wrap(rag(llm), llm=llm)
    assert (
        asyncio.run(chain.ainvoke(QUESTION)) if asynchronous else chain.invoke(QUESTION)
    ) == SURE
    assert len(llm.calls) == 4


def test_later_samples_are_drawn_side_by_side():
    samples = meeting(3).script
    llm = Chat(script=lambda messages: SURE if len(llm.calls) == 1 else samples(messages))
    assert (rag(llm) | scripted_guard(temperatures=[1.0] * 3)).invoke(QUESTION) == SURE


@pytest.mark.parametrize(
    ("call", "early"),
    [
        (lambda llm: llm.invoke(QUESTION), True),
        (lambda llm: llm.batch([QUESTION] * 2), False),
        (lambda llm: llm.invoke("Background. " * 1000 + QUESTION), False),
        (lambda llm: llm.invoke(QUESTION, {"max_concurrency": 1}), False),
    ],
)
def test_batches_and_long_prompts_sample_afterwards(call, early, monkeypatch):
    guard, started = scripted_guard(), []
    monkeypatch.setattr(type(guard.checker), "head_start", lambda *_, **__: started.append(1))
    call(guard.wrap(sure()))
    assert bool(started) == early


async def test_the_draft_of_a_withheld_answer_is_withheld_with_it():
    polish = Chat(script=guesses("It is {}."))
    chain = RunnableParallel(draft=rag(guessing())).assign(
        answer=itemgetter("draft") | polish | StrOutputParser()
    )
    events = [event async for event in scripted_guard().wrap(chain).astream_events(QUESTION)]
    assert GUESS not in repr(events)
    assert events[-1]["data"]["output"] == {"draft": REPLY, "answer": REPLY}


async def test_a_judge_that_is_itself_a_model_stays_out_of_the_stream():
    judge, grader = ScriptedJudge(), saying("entailment")
    judge.entails = lambda premise, hypothesis: bool(grader.invoke(hypothesis))
    chain = scripted_guard(nli=judge).wrap(rag(saying("About a month")))
    events = [event async for event in chain.astream_events(QUESTION)]
    assert grader.calls
    assert "entailment" not in repr(events)
