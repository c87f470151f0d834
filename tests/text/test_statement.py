import pytest

from semantic_entropy_guard.text.statement import statement


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Who designed the tower?", "The mayor.", "The mayor designed the tower."),
        ("How much does a ticket cost?", "$5", "a ticket cost $5."),
        ("How many rooms does the inn have?", "12", "the inn have 12 rooms."),
        ("When was the tower built?", "1874", "the tower built was in 1874."),
        ("The inn is in which town?", "Eskby", "The inn is in Eskby town."),
        ("Is it true what they say?", "Yes", None),
        ("Who designed the tower?", "The tower was designed by the mayor.", None),
        ("塔是谁设计的？", "市长", None),
    ],
)
def test_statement(question, answer, expected):
    assert statement(question, answer) == expected
