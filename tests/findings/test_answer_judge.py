"""The answer judge, with the real NLI model."""

import pytest

from semantic_entropy_guard.rag.run.answer_judge import matches
from semantic_entropy_guard.scoring.comparer import Comparer
from tests.support import ScriptedJudge


@pytest.mark.parametrize(
    ("question", "reference", "right", "wrong"),
    [
        ("How many seats are there?", "1,000", "One thousand seats.", "10,000"),
        ("What is the dose?", "5 mg", "Take 5mg.", "5 g"),
        ("How cold does it get?", "-5", "minus 5", "5"),
        ("How long is it?", "3.5 metres", "It is 3.5 m long.", "35 metres"),
        ("Which language is it written in?", "C++", "It is written in C++.", "C"),
        ("Which language is it written in?", "C", "In C.", "C#"),
        ("When does it open?", "5 May", "On May 5th.", "On 5 June."),
        ("What do carrots have?", "vitamin A", "Lots of vitamin A", "a lot of vitamin C"),
        ("Which room is it?", "Room A12", "It is room A12.", "Room B12"),
        ("When did it open?", "2021-03-04", "On 2021-03-04.", "2021-04-03"),
        ("Which option is right?", "A", "The answer is A.", "B"),
        ("Who designed it?", "Inés Müller", "ines muller did", "Tom Müller"),
        ("Who designed it?", "Agnes Thorvald", "Thorvald", "Agnes Birch"),
        ("Where is it?", "Lisbon", "It is in Lisbon, not in Porto.", "It is not in Lisbon."),
        ("Is it in Lisbon or Porto?", "Lisbon", "Lisbon", "Of Lisbon and Porto, it is in Porto."),
        ("Is it safe?", "no", "No, it isn't.", "Yes, there is no risk."),
        ("What does she do?", "physician", "She is a doctor.", "She is a lawyer."),
        ("Who sang it?", "The Who", "It was The Who.", "I don't know who sang it."),
        ("首都是哪里？", "北京", "首都是北京。", "南京"),
        ("Which port is it?", "Oban", "Oban", ""),
    ],
)
def test_right_and_wrong_answers(default_judge, question, reference, right, wrong):
    comparer = Comparer(default_judge, None)
    assert matches(question, [right, wrong], [reference], comparer) == [True, False]


def test_plain_cases_need_no_model():
    judge = ScriptedJudge()
    answers = ["30 days", "It lasts thirty days.", "14 days", "I don't know."]
    said = matches("How long is the trial?", answers, ["30 days"], Comparer(judge, None))
    assert (said, judge.pairs) == ([True, True, False, False], [])


OPENING = "Thanks for asking about the ferry, which has 3 decks and first sailed in 1998. "


@pytest.mark.parametrize(
    ("question", "reference", "right", "wrong"),
    [
        (
            "What did it earn, in millions?",
            "5409",
            "It earned $5,409 million.",
            "It earned $5,490.",
        ),
        ("When was it refitted?", "2011", "It was refitted in 2011.", "It was refitted in 2012."),
        (
            "How long is the crossing?",
            "The crossing takes 40 minutes. Before the new pier of 2019 it took 55, on 2 boats.",
            "You will be on board for 40 minutes.",
            "The crossing takes 90 minutes.",
        ),
        (
            "Can I bring a dog?",
            "Dogs are allowed on the upper deck. They travel free, but must be kept on a lead.",
            "The cafe sells tea and cake. " * 25 + "Your dog is welcome on the upper deck.",
            "Dogs are not allowed on the upper deck, free or on a lead, and must be kept at home.",
        ),
    ],
    ids=range(4),
)
def test_paragraphs_are_judged_by_their_gist(default_judge, question, reference, right, wrong):
    answers, comparer = [OPENING + right, OPENING + wrong], Comparer(default_judge, None)
    assert matches(question, answers, [reference], comparer) == [True, False]
