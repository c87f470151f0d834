import pytest

from semantic_entropy_guard.text.statement import statement, without_citations


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Who designed the tower?", "The mayor.", "The mayor designed the tower."),
        ("How much does a ticket cost?", "$5", "a ticket cost $5."),
        ("How many rooms does the inn have?", "12", "the inn have 12 rooms."),
        ("When was the tower built?", "1874", "the tower built was in 1874."),
        ("The inn is in which town?", "Eskby", "The inn is in Eskby town."),
        ("How tall is the tower?", "31 m", "the tower is 31 m tall."),
        ("Is it true what they say?", "Yes", None),
        ("Who designed the tower?", "The tower was designed by the mayor.", None),
        ("塔是谁设计的？", "市长", None),
    ],
)
def test_statement(question, answer, expected):
    assert statement(question, answer) == expected


def test_citations_are_dropped_but_not_an_index_or_a_list():
    assert without_citations("It is open [1][2], as stated in source 3.") == "It is open."
    for kept in ("Use items[0].", "[1, 2]"):
        assert without_citations(kept) == kept
