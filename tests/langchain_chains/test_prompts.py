"""Taking a prompt apart."""

import json

import pytest

from semantic_entropy_guard.capture.prompts import find_question, other_text, take_passages

DOCUMENT = "The lease runs for a year. Can it be renewed? Yes, once. " * 10 + "Rent is $9.50 a day."


@pytest.mark.parametrize(
    ("message", "question"),
    [
        ("I pay monthly. Can I cancel?", "I pay monthly. Can I cancel?"),
        (f"{DOCUMENT}\n\nWhat is the rent?", "What is the rent?"),
        (f"{DOCUMENT} What is the rent?", "What is the rent?"),
        (f"What is the rent?\n{DOCUMENT}", "What is the rent?"),
        (f"{DOCUMENT}\nWhat is the rent? Thanks.", "What is the rent?"),
        (f"Summarise this lease:\n{DOCUMENT}", "Summarise this lease:"),
        (f"Q: Who?\nA: Me.\n{DOCUMENT}\nQuestion: the rent\nAnswer:", "the rent"),
        ("租期为一年。" * 80 + "租金是多少？", "租金是多少？"),
        ("Q: Who?\nA: Me.\nWhat is the rent?", "What is the rent?"),
        ("", ""),
    ],
)
def test_the_question_is_found(message, question):
    assert find_question(message) == question


def test_a_text_without_sentence_marks_gives_a_bounded_question():
    assert 0 < len(find_question("word " * 100_000)) <= 300


@pytest.mark.parametrize("write", [str, repr, json.dumps, lambda text: text.replace("\n", " ")])
def test_a_passage_is_recognised_however_it_was_formatted(write):
    passage = 'It\'s "naïve".\nRent is due.'
    found, rest = take_passages([f"Use this: {write(passage)}"], [passage, "Left out.", passage])
    assert found == [passage]
    assert other_text(rest, "")[0].strip("\"' \n") == "Use this:"


def test_only_the_part_of_a_passage_that_reached_the_prompt_counts():
    found, rest = take_passages([f"{DOCUMENT[:100]}… Why?"], [DOCUMENT])
    assert found == [DOCUMENT[:100]]
    assert other_text(rest, "Why?") == ()
