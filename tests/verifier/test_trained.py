"""The default verifier, on the real model."""

import pytest

from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.nli.local import LocalJudge
from semantic_entropy_guard.nli.models import DEFAULT_NLI
from semantic_entropy_guard.verifier.choice import trained_verifier
from semantic_entropy_guard.verifier.trained import TrainedVerifier

guard = SemanticEntropyGuard()
QUESTION = "What are the rules for hiring a kayak?"
TERMS = "A kayak costs 18 euros an hour. Paddlers must wear a life jacket. We close at sunset."
RIGHT = "Hiring a kayak costs 18 euros per hour, and you have to wear a life jacket."


def score(answer, evidence=TERMS, question=QUESTION):
    return guard.score(question=question, answer=answer, samples=[answer] * 3, evidence=evidence)


def test_an_addition_is_flagged_with_its_words_and_its_passage():
    answer = f"{RIGHT} We close at sunset, and every booking includes a free picnic."
    verdict = score(answer)
    right, wrong = verdict.claims
    assert (verdict.status, right.risk < 0.5) == ("flagged", True)
    assert "picnic" in " ".join(wrong.words)
    assert "sunset" not in " ".join(wrong.words)
    assert tuple(answer[start:end] for start, end in wrong.word_spans) == wrong.words
    assert "We close at sunset." in wrong.evidence
    assert "picnic" in verdict.reason


@pytest.mark.parametrize(
    "form",
    [
        "{}.",
        "Happy to help! {}. Enjoy your trip, and let me know if you have other questions.",
        "{} [boathouse-terms.pdf].",
        "{}.\n\nSource: Boathouse Terms, page 3",
    ],
    ids=["plain", "courtesies", "a citation", "a source"],
)
def test_a_right_answer_passes_in_any_wrapping_and_a_wrong_one_does_not(form):
    answers = (form.format(RIGHT[:-1].replace("18", price)) for price in ("18", "25"))
    assert [score(answer).status for answer in answers] == ["passed", "flagged"]


@pytest.mark.parametrize(
    ("evidence", "question", "answer"),
    [
        ("Ein Kajak kostet 18 Euro pro Stunde.", "Was kostet es?", "Das Kajak kostet {} Euro."),
        ("Un kayak cuesta 18 euros por hora.", "¿Cuánto cuesta?", "El kayak cuesta {} euros."),
        ("Un kayak coûte 18 euros de l'heure.", "Quel prix ?", "Le kayak coûte {} euros."),
        ("नाव का किराया 18 रुपये प्रति घंटा है।", "किराया कितना है?", "नाव का किराया {} रुपये है।"),
    ],
    ids=["de", "es", "fr", "hi"],
)
def test_other_languages(evidence, question, answer):
    found = [score(answer.format(price), evidence, question).status for price in (18, 25)]
    assert found == ["passed", "flagged"]


def test_a_cell_belongs_to_its_row():
    table = "| Boat | Price | Seats |\n|---|---|---|\n| Kayak | 18 | 1 |\n| Canoe | 26 | 3 |"
    answers = (f"The price of the canoe is {price}." for price in (26, 18))
    found = [score(answer, table, "How much is the canoe?").status for answer in answers]
    assert found == ["passed", "flagged"]


def test_every_part_of_a_long_answer_is_read_against_long_evidence():
    facts = [f"Locker {n} holds {n + 11} paddles." for n in range(300)]
    answer = " ".join([*facts[100:140], "Dogs ride free of charge in any boat."])
    verdict = score(answer, facts, "What is in the lockers?")
    assert [claim.text for claim in verdict.claims if claim.risk > 0.5] == [answer[-37:]]


def test_earlier_turns_are_evidence_too():
    answer = "A kayak costs 18 euros an hour, and parking is free for members."
    found = [
        guard.checker.score(
            Case(QUESTION, Generation(answer), (TERMS,), earlier), [Generation(answer)] * 3
        ).status
        for earlier in (("Parking is free for members.",), ())
    ]
    assert found == ["passed", "flagged"]


@pytest.mark.parametrize(
    ("answer", "status"), [(RIGHT, "flagged"), ("I don't know.", "declined")], ids=str
)
def test_an_empty_retrieval_backs_nothing(answer, status):
    case = Case(QUESTION, Generation(answer), retrieved=())
    assert guard.checker.score(case, [Generation(answer)] * 3).status == status


def test_pytorch_reads_as_the_fast_path_does(default_judge, monkeypatch):
    monkeypatch.setattr("semantic_entropy_guard.nli.local.prepared_or", lambda slow, *_: slow())
    judge = LocalJudge(DEFAULT_NLI)
    judge.name = "a copy in a folder"
    claims = [RIGHT, "Children paddle for free."]
    slow, fast = (
        [one.unsupported for one in verifier.verify(QUESTION, [TERMS], claims)]
        for verifier in (TrainedVerifier.if_trained_on(judge), trained_verifier(default_judge))
    )
    assert "PyTorch" in judge.backend.description
    assert slow == pytest.approx(fast, abs=0.1)
