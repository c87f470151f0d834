import pytest
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
    SimpleChatEngine,
)
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer, Memory

from semantic_entropy_guard import HallucinationError, SetupError
from tests.llamaindex.parts import (
    GUESS,
    POLICY,
    QUESTION,
    REPLY,
    Scripted,
    Shelf,
    call,
    engine_of,
    guessing,
    listening,
    status_of,
    steady,
    tokens_of,
)

REWRITTEN = "How long is the refund window of the annual plan?"
ENGINES = {
    "simple": lambda llm, **more: SimpleChatEngine.from_defaults(llm=llm, **more),
    "context": lambda llm, **more: ContextChatEngine.from_defaults(Shelf(POLICY), llm=llm, **more),
    "condense": lambda llm, **more: CondenseQuestionChatEngine.from_defaults(
        engine_of(llm), llm=llm, **more
    ),
    "condense_plus": lambda llm, **more: CondensePlusContextChatEngine.from_defaults(
        Shelf(POLICY), llm=llm, **more
    ),
}
every_engine = pytest.mark.parametrize("kind", ENGINES)


def history(engine):
    return [message.content for message in engine.chat_history]


@every_engine
@pytest.mark.parametrize("method", ["chat", "achat", "stream_chat", "astream_chat"])
@pytest.mark.parametrize(("reply", "shown"), [(steady, "30 days"), (guessing, REPLY)])
async def test_the_user_and_the_memory_get_the_same(kind, method, reply, shown):
    engine, (guard, verdicts) = ENGINES[kind](Scripted(reply=reply)), listening()
    response = await call(guard.wrap(engine), method, QUESTION)
    if "stream" in method:
        assert await tokens_of(response) == [shown]
    assert (str(response), history(engine)) == (shown, [QUESTION, shown])
    assert [node.text for node in response.source_nodes] == [POLICY] * (kind != "simple")
    assert len(response.sources) == (kind != "simple")
    assert (status_of(response), len(verdicts)) == (verdicts[0].status, 1)
    assert GUESS not in repr(response)


def test_a_withheld_answer_is_never_stored_even_for_a_moment():
    stored = []

    class Watched(ChatMemoryBuffer):
        def put(self, message):
            stored.append(message.content)
            super().put(message)

    engine = ENGINES["context"](Scripted(reply=guessing), memory=Watched(token_limit=999))
    with pytest.raises(HallucinationError):
        listening(on_flag="raise")[0].wrap(engine).chat(QUESTION)
    listening()[0].wrap(engine).chat(QUESTION)
    assert stored == [QUESTION, QUESTION, REPLY]


@pytest.mark.parametrize("kind", ["condense", "condense_plus"])
def test_a_follow_up_is_judged_with_its_rewritten_question(kind):
    llm = Scripted(reply=lambda prompt, _: REWRITTEN if "tandalone" in prompt else "30 days")
    earlier = [ChatMessage(content=QUESTION), ChatMessage(role="assistant", content="14 days")]
    safe = listening()[0].wrap(ENGINES[kind](llm), include_verdict=True)
    verdict = safe.chat("and the annual plan?", earlier).verdict
    assert (verdict.status, verdict.question) == ("passed", REWRITTEN)
    assert not any("tandalone" in prompt for prompt in llm.samples)
    assert "14 days" not in str(verdict.evidence + verdict.prompt_text)


@every_engine
@pytest.mark.parametrize("method", ["stream_chat", "astream_chat"])
async def test_a_live_stream_is_shown_stored_and_then_checked(kind, method):
    guard, verdicts = listening()
    safe = guard.wrap(ENGINES[kind](Scripted(reply=guessing)), stream="live")
    response = await call(safe, method, QUESTION)
    assert not verdicts
    assert await tokens_of(response) == list(GUESS)
    assert (status_of(response), history(safe)) == ("flagged", [QUESTION, GUESS])
    assert len(verdicts) == 1
    safe.reset()
    assert not history(safe)


def test_an_engine_with_a_history_of_its_own_is_refused():
    engine = SimpleChatEngine(Scripted(), memory=[], prefix_messages=[])
    with pytest.raises(SetupError, match="BaseMemory"):
        listening()[0].wrap(engine)


async def test_a_database_memory_gets_only_what_was_shown():
    memory = Memory.from_defaults()
    engine = ENGINES["context"](Scripted(reply=guessing), memory=memory)
    await listening()[0].wrap(engine).achat(QUESTION)
    assert [message.content for message in await memory.aget_all()] == [QUESTION, REPLY]


@pytest.mark.parametrize("kind", [ContextChatEngine, CondensePlusContextChatEngine])
def test_a_follow_up_keeps_the_last_turns_passages(kind):
    shelf, (guard, verdicts) = Shelf(POLICY), listening()
    engine = guard.wrap(kind.from_defaults(shelf, llm=Scripted(), skip_condense=True))
    engine.chat(QUESTION)
    shelf.nodes = Shelf("Parcels ship from Leeds.").nodes
    engine.chat("How long, again?")
    engine.reset()
    engine.chat("How long, again?")
    assert [verdict.status for verdict in verdicts] == ["passed", "passed", "flagged"]
