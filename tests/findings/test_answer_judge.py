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
