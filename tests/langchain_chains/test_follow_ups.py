"""A follow-up question keeps the evidence of the turns before it."""

import pickle

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

from semantic_entropy_guard.capture import follow_ups
from tests.langchain_chains.parts import POLICY, QUESTION, SURE, Retriever, joined, saying, watched

SHIPPING = "Parcels ship from Leeds."
FOLLOW_UP, LEANS = "And from when?", "It starts on delivery."
HISTORY = [HumanMessage(QUESTION), AIMessage(SURE)]
AS_MESSAGES = [("system", "{context}"), ("placeholder", "{history}"), ("human", "{question}")]
AS_TEXT = [("human", "{context}\n{history}\nQuestion: {question}")]


def turn(guard, question, passage, answer, history=(), prompt=AS_MESSAGES, **metadata):
    context = (lambda given: given["question"]) | Retriever(texts=[passage]) | joined
    prompted = RunnablePassthrough.assign(context=context) | ChatPromptTemplate(prompt)
    chain = guard.wrap(prompted | saying(answer), include_verdict=True)
    return chain.invoke({"question": question, "history": history or []}, {"metadata": metadata})


@pytest.mark.parametrize(
    ("prompt", "history"), [(AS_MESSAGES, HISTORY), (AS_TEXT, f"Human: {QUESTION}\nAI: {SURE}")]
)
def test_a_follow_up_may_lean_on_the_last_turns_passages(prompt, history):
    guard, _ = watched()
    assert turn(guard, FOLLOW_UP, SHIPPING, LEANS, history, prompt).verdict.status == "flagged"
    turn(guard, QUESTION, POLICY, SURE)
    verdict = turn(guard, FOLLOW_UP, SHIPPING, LEANS, history, prompt).verdict
    assert (verdict.status, verdict.evidence) == ("passed", (SHIPPING, POLICY))
    assert turn(guard, FOLLOW_UP, SHIPPING, "In May.", history, prompt).verdict.withheld


@pytest.mark.parametrize(
    ("question", "history", "session"),
    [
        (FOLLOW_UP, [], "a"),
        (FOLLOW_UP, HISTORY, "b"),
        (FOLLOW_UP, [HumanMessage("How long is the warranty?"), AIMessage(SURE)], "a"),
        (QUESTION, HISTORY, "a"),
    ],
)
def test_other_chats_and_repeated_questions_get_none_of_it(question, history, session):
    guard, _ = watched()
    turn(guard, QUESTION, POLICY, SURE, session_id="a")
    verdict = turn(guard, question, SHIPPING, LEANS, history, session_id=session).verdict
    assert verdict.evidence == (SHIPPING,)


def test_two_chats_that_look_alike_keep_only_the_passages_that_both_had():
    guard, _ = watched()
    for passage in (POLICY, "Acme alone has 30 days."):
        assert turn(guard, QUESTION, passage, SURE).verdict.status == "passed"
    assert turn(guard, FOLLOW_UP, SHIPPING, LEANS, HISTORY).verdict.evidence == (SHIPPING,)


def test_the_oldest_turns_are_forgotten(monkeypatch):
    monkeypatch.setattr(follow_ups, "_MAX_CHARACTERS", 100)
    guard, _ = watched()
    turn(guard, QUESTION, POLICY, SURE)
    turn(guard, "Where from?", SHIPPING, "Leeds")
    assert turn(guard, FOLLOW_UP, SHIPPING, LEANS, HISTORY).verdict.withheld
    assert isinstance(pickle.loads(pickle.dumps(guard.checker.turns)), follow_ups.EarlierTurns)


def test_a_reply_that_passed_in_another_process_counts_itself():
    said = "The refund window is 30 days."
    checked = turn(watched()[0], QUESTION, POLICY, said).output
    for reply, expected in ((checked, "passed"), (AIMessage(said), "flagged")):
        again = turn(watched()[0], "Again?", SHIPPING, SURE, [HumanMessage(QUESTION), reply])
        assert again.verdict.status == expected


@pytest.mark.parametrize("place", [0, 1, 2])
def test_passages_count_in_an_assistant_message(place):
    prompt = [("human", "Hello."), ("human", "{question}")]
    prompt.insert(place, ("ai", "Context: {context}"))
    verdict = turn(watched()[0], QUESTION, POLICY, SURE, prompt=prompt).verdict
    assert (verdict.status, verdict.evidence) == ("passed", (POLICY,))
