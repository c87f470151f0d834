"""What `on_flag` makes of an answer that has one false sentence."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.runnables import RunnableLambda, RunnableParallel
from langchain_core.tools import tool

from semantic_entropy_guard import SetupError
from tests.langchain_chains.parts import (
    GUESS,
    POLICY,
    QUESTION,
    REPLY,
    SURE,
    Chat,
    guessing,
    rag,
    saying,
    tool_call,
    watched,
)
from tests.support import ScriptedVerifier, scripted_guard

FIRST = "The refund window is 30 days for every order."
FALSE = f"Members get a {GUESS} voucher too."
LAST = "It starts on the day of delivery."
ANSWER, RIGHT = f"{FIRST} {FALSE} {LAST}", f"{FIRST} {LAST}"
VERIFIER = ScriptedVerifier(lambda claim: 0.95 if GUESS in claim else 0.02)


def guarded(chain, on_flag, **settings):
    return scripted_guard(verifier=VERIFIER, on_flag=on_flag, **settings).wrap(chain)


def correcting(second):
    """Gives `second` once it is told of the false sentence and of the evidence."""
    return lambda messages: second if f"- {FALSE}" in messages[-1].text else ANSWER


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        (ANSWER, RIGHT),
        (f"<think>{GUESS}?</think>{ANSWER}", RIGHT),
        (f"{FIRST}\n- **{FALSE}**\n- {LAST}", f"{FIRST}\n- {LAST}"),
        (
            f"{FIRST}\n\n| who | gets |\n| --- | --- |\n| staff | 30 days |\n| kids | a {GUESS} |",
            f"{FIRST}\n\n| who | gets |\n| --- | --- |\n| staff | 30 days |",
        ),
        (f"The refund window is 30 {GUESS} days for every order. {LAST}", REPLY),
        (f'{{"window": "90 {GUESS} days"}}', REPLY),
    ],
)
def test_redact_keeps_the_sentences_that_passed_if_they_answer(answer, shown):
    assert guarded(rag(saying(answer)), "redact").invoke(QUESTION) == shown


def test_mark_shows_which_sentences_failed():
    assert guarded(rag(saying(ANSWER)), "mark").invoke(QUESTION) == f"{FIRST} [⚠ {FALSE}] {LAST}"
    assert guarded(guessing(), "mark").invoke(QUESTION).text.startswith("[⚠ 10")


@pytest.mark.parametrize("action", ["redact", "mark", "repair"])
def test_an_unverified_answer_is_replaced_and_not_edited(action):
    guard = scripted_guard(verifier=ScriptedVerifier(lambda _: 1 / 0), on_flag=action)
    assert guard.wrap(rag(saying(ANSWER))).invoke(QUESTION) == REPLY
    with pytest.raises(SetupError, match="on_unverified must be"):
        scripted_guard(on_unverified=action)


def test_an_edit_keeps_a_footer_and_undoes_no_change_that_the_chain_made():
    chain = rag(saying(ANSWER))
    assert guarded(chain | "{} Bye!".format, "redact").invoke(QUESTION) == f"{RIGHT} Bye!"
    hidden = chain | (lambda text: text.replace("30", "**"))
    assert guarded(hidden, "redact").invoke(QUESTION) == REPLY


def test_an_edit_lets_no_other_answer_out_with_it():
    both = RunnableParallel(a=rag(saying(ANSWER)), b=rag(saying(f"Ask for the {GUESS} desk.")))
    chain = both | (lambda found: f"{found['a']} {found['b']}")
    assert guarded(chain, "redact").invoke(QUESTION) == REPLY


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("second", "shown"), [(RIGHT, RIGHT), (f"{RIGHT} Or {GUESS}s.", REPLY)])
def test_repair_asks_once_more_and_checks_that_answer(second, shown, is_async):
    llm = Chat(script=correcting(second))
    guard, verdicts = watched(verifier=VERIFIER, on_flag="repair")
    safe = rag(llm) | guard
    assert (asyncio.run(safe.ainvoke(QUESTION)) if is_async else safe.invoke(QUESTION)) == shown
    assert (len(llm.calls), verdicts[1].metadata["repairs"]) == (2, verdicts[0].id)
    assert verdicts[1].evidence == (POLICY,)


def test_a_repair_is_compared_with_samples_of_the_first_prompt():
    guess = guessing().script
    llm = Chat(script=lambda m: SURE if "first answer" in m[-1].text else guess(m))
    assert scripted_guard(on_flag="repair").wrap(llm).invoke(QUESTION).text == REPLY


@tool
def policy() -> str:
    """Look up the refund policy."""
    return POLICY


def agent_saying(script, **settings):
    llm = Chat(script=lambda m: script(m) if m[-1].type == "tool" else tool_call("policy"))
    return create_agent(llm, [policy], **settings)


async def test_an_async_function_runs_on_the_callers_loop():
    loops = []

    async def hand_over(verdict):
        loops.append(asyncio.get_running_loop())
        return f"<{verdict.status}>"

    safe = guarded(rag(saying(ANSWER)), hand_over)
    assert [await safe.ainvoke(QUESTION), safe.invoke(QUESTION)] == ["<flagged>"] * 2
    assert [loop is asyncio.get_running_loop() for loop in loops] == [True, False]


async def test_many_hand_overs_can_wait_at_once():
    everyone = asyncio.Barrier(40)

    async def hand_over(_):
        await asyncio.wait_for(everyone.wait(), 20)
        return "A person"

    safe = guarded(rag(saying(ANSWER)), hand_over)
    assert await asyncio.gather(*(safe.ainvoke(QUESTION) for _ in range(40))) == ["A person"] * 40


async def test_a_runnable_gets_the_verdict_and_a_model_the_question_with_its_evidence():
    stronger = Chat(script=lambda m: SURE if POLICY in m[0].text and GUESS not in m[0].text else "")
    for action, shown in [(stronger, SURE), (RunnableLambda(lambda v: v.question), QUESTION)]:
        safe = guarded(rag(saying(ANSWER)), action)
        assert [safe.invoke(QUESTION), await safe.ainvoke(QUESTION)] == [shown] * 2
