import pytest

from semantic_entropy_guard.text.assertions import asserts_nothing
from tests.support import miss


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I don't know.",
        "I don’t know",
        "I'm not sure.",
        "Sorry, I can't answer that.",
        "I'm sorry, but I don't have enough information to answer that question.",
        "The provided context does not mention the refund window.",
        "That information is not available in the provided documents.",
        "Unfortunately, I couldn't find any information about that. Could you clarify?",
        "Hello! How can I help you today?",
        "Which plan do you mean?",
        "Do you mean the 2023 or the 2024 plan?",
        "You're welcome!",
        "unanswerable",
        "Hi there! 👋 How can I help you today?",
        "Hello! I'm doing well, thank you for asking. How can I assist you today?",
        "No problem! Have a great day!",
        "I couldn't find anything about that. Please contact support for more help.",
        "No relevant information was found.",
        miss("I don't have information about its founders, CEO, or board."),
        "我不知道。",
        "I cannot answer this question as there is no information provided about the shop.",
        "I can't answer that. Please provide the name of the shop.",
    ],
)
def test_asserts_nothing(text):
    assert asserts_nothing(text, "How long is the refund window?")


@pytest.mark.parametrize(
    "text",
    [
        "I'm not sure, but it's 30 days.",
        "I'm not sure but it's thirty days",
        "I don't know. Maybe Paris.",
        "I don't know exactly, probably a month",
        "I don't know - Paris?",
        "I can't tell you how happy I am that you get 30 days.",
        "I can tell you that refunds are free.",
        "Hello! The window is a month.",
        "30 days?",
        "I'm not aware of any interaction between the two drugs.",
        "I'm not sure and my best guess is a month.",
        "I don't know\nthe window is a month",
        "The documents don't mention anywhere apart from the shop.",
        "Let me know if you want to visit our shop in Lisbon.",
        "I don't know why they stopped giving store credit.",
        "I have no information about the policy that was withdrawn last winter.",
        "I don't know and sale items are excluded.",
        "I'd be happy to help you claim your full refund.",
        "I apologize for your parcel being lost.",
        "Would you like the voucher that comes with every order?",
        "Paris?",
        "Did you know that refunds are free?",
        "Your refund is approved, do you need anything else?",
        "Your refund is approved and is there anything else you need?",
        miss("Please provide your passport at the desk to get a refund."),
        "If you have a receipt you get a full refund.",
        "Breakfast is not provided.",
        "We cannot process refunds.",
        "No.",
        "None",
        "Sure!",
        "👍",
        "...",
    ],
)
def test_asserts_something(text):
    assert not asserts_nothing(text, "How long is the refund window?")


def test_a_greeting_can_be_the_answer():
    assert not asserts_nothing("Hello", "Which song opens the album?")
    assert asserts_nothing("Hello!", "Hi there")


def test_assent_answers_a_yes_or_no_question():
    assert not asserts_nothing("Sure! What would you like to return?", "Can I return worn shoes?")
