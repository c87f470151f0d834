import pytest

from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.questions import asks_for_one_fact, is_wrong_kind, says_yes
from tests.support import scripted_guard

PRICE = "How much does a ticket cost?"


@pytest.mark.parametrize(
    ("question", "wrong", "fitting"),
    [
        (PRICE, "50 minutes", "$50"),
        (PRICE, "It costs 50 minutes.", "Free for 30 days"),
        (PRICE, "50", "12"),
        ("How long is the trip?", "$12", "5 km"),
        ("Who built it?", "1874", "U2"),
        ("How many steps are there?", "Saturdays", "a handful"),
        ("In which year did it open?", "September", "last year"),
    ],
)
def test_an_answer_of_the_wrong_kind(question, wrong, fitting):
    source = "It takes 50 minutes, and costs 12 crowns."
    found = [is_wrong_kind(ParsedText(question), ParsedText(a), source) for a in (wrong, fitting)]
    assert found == [True, False]


def test_the_wrong_kind_is_flagged_though_samples_and_evidence_back_it():
    verdict = scripted_guard().score(
        question=PRICE,
        answer="50 minutes",
        samples=["50 minutes"] * 3,
        evidence="A ticket cost nothing for the 50 minutes.",
    )
    assert (verdict.status, verdict.grounding) == ("flagged", 0.98)
    assert "kind of thing" in verdict.reason


def test_which_questions_ask_for_one_fact():
    assert all(map(asks_for_one_fact, ["Who wrote it?", "Which class is it in?", PRICE]))
    assert not any(
        map(asks_for_one_fact, ["Why is it so?", "Who wrote it, and why?", "What kinds are there?"])
    )


def test_only_an_opening_yes_or_no_is_one():
    answers = ["Yes, it is.", "**No.** It isn't.", "No cars are allowed.", "Yesterday."]
    assert list(map(says_yes, answers)) == [True, False, None, None]
