"""Sentences that are true to the evidence, but not of what they are said about."""

import pytest

from semantic_entropy_guard import SemanticEntropyGuard
from tests.support import miss

guard = SemanticEntropyGuard()
PLANS = (
    "The Basic plan costs $10 a month and includes 5 GB of storage. The Pro plan costs $25 a month "
    "and includes 100 GB of storage. Refunds are available within 30 days."
)
FERRY = "The crossing takes 50 minutes. Bicycles travel free, but cars are not allowed on board."


def status(question, answer, evidence):
    return guard.score(question=question, answer=answer, samples=[answer], evidence=evidence).status


@pytest.mark.parametrize(
    ("question", "answer", "evidence", "right", "wrong"),
    [
        ("How much is the Pro plan?", "The price is {} a month.", PLANS, "$25", "$10"),
        (
            "Tell me about Pro.",
            "The Pro plan costs $25 a month. It includes {} of storage, with that plan.",
            PLANS,
            "100 GB",
            "5 GB",
        ),
        (
            "What are the terms?",
            "Refunds are available within 30 days.\n\n**Basic plan:**\n- Costs {} a month\n"
            "- Includes 5 GB of storage",
            PLANS,
            "$10",
            "$25",
        ),
        ("Can I bring my {}?", "Yes. Bicycles travel free.", FERRY, "bicycle", "car"),
        miss("Is the Pro plan {}?", "No.", PLANS, "$10", "$25"),
        (
            "How do I read a value?",
            "Use `client.{}(key)` to read a value.",
            "Use client.fetch(key) to read a value.",
            "fetch",
            "read_key",
        ),
    ],
    ids=["question", "pronoun", "heading", "yes", "no", "method"],
)
def test_what_a_sentence_leans_on_counts(question, answer, evidence, right, wrong):
    found = [status(question.format(one), answer.format(one), evidence) for one in (right, wrong)]
    assert found == ["passed", "flagged"]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (
            "Which crossing takes two hours with cars on board?",
            "The crossing takes 50 minutes in all.",
        ),
        ("How long is the crossing?", "According to Document 2, the crossing takes 50 minutes."),
    ],
    ids=["a false premise", "a citation"],
)
def test_a_right_answer_is_not_blamed_for_its_setting(question, answer):
    assert status(question, answer, FERRY) == "passed"
