"""The default NLI model and prefilter, behind a chain."""

import itertools

import pytest

from semantic_entropy_guard import SemanticEntropyGuard
from tests.langchain_chains.parts import QUESTION, REPLY, Chat, Retriever, rag, saying


def cycling(*answers):
    answers = itertools.cycle(answers)
    return Chat(script=lambda _: next(answers))


@pytest.fixture(scope="module")
def guard():
    return SemanticEntropyGuard()


def test_paraphrases_that_the_evidence_backs_are_delivered(guard):
    llm = cycling("30 days", "It is thirty days.", "The refund window is 30 days.")
    assert (rag(llm) | guard).invoke(QUESTION) == "30 days"


async def test_guesses_are_withheld(guard):
    llm = cycling("14 days", "Two months", "One year", "90 days")
    chain = guard.wrap(rag(llm, Retriever(texts=["Parcels ship from Leeds."])))
    assert await chain.ainvoke(QUESTION) == REPLY


def test_a_steady_answer_that_a_pasted_policy_contradicts_is_withheld(guard):
    prompt = [("system", "Policy: the refund window is 30 days."), ("user", QUESTION)]
    assert guard.wrap(saying("The refund window is 90 days.")).invoke(prompt).text == REPLY
    assert guard.wrap(saying("The refund window is 30 days.")).invoke(prompt).text != REPLY
