"""A reason quotes the claim and its passage, and stays where withheld text may go."""

import pytest

from semantic_entropy_guard import HallucinationError, Log, Reading
from tests.support import ScriptedVerifier, scripted_guard

PASSAGE = "Refunds take 30 days."
ANSWER = "You can send the parcel back from any post office in town. Refunds take 90\x1b days."
CLAIM = '"Refunds take 90 days"'


def verdict_of(reading, **settings):
    verifier = ScriptedVerifier(lambda claim: reading if "90" in claim else 0.01)
    guard = scripted_guard(verifier=verifier, **settings)
    return guard.score(question="How?", answer=ANSWER, samples=[ANSWER] * 10, evidence=PASSAGE)


@pytest.mark.parametrize(
    ("reading", "reason"),
    [
        (
            Reading(0.9, passage=PASSAGE, contradiction=0.9),
            f'The evidence contradicts {CLAIM}. It says "Refunds take 30 days".',
        ),
        (
            Reading(0.9, ((13, 15),), PASSAGE),
            f'The evidence doesn\'t back {CLAIM}, above all "90". The closest passage says '
            '"Refunds take 30 days".',
        ),
        (Reading(0.4), f"The evidence leaves too much doubt about {CLAIM}."),
    ],
)
def test_samples_that_agree_are_no_reason_to_withhold(reading, reason):
    assert verdict_of(reading, max_risk=0.3).reason == reason


def test_a_guess_is_shown_beside_the_other_answers_commonest_first():
    verdict = scripted_guard().score(question="?", answer="Oslo", samples=["Rome", "Bern", "Bern"])
    assert verdict.reason.startswith(
        'The model said "Oslo", but when asked again it said "Bern" and "Rome".'
    )


def test_the_quotation_stays_out_of_what_may_be_shown(tmp_path):
    log = Log(tmp_path / "log.jsonl", text=False)
    verdict = verdict_of(Reading(0.9, ((0, 7),), PASSAGE), log=log)
    shown = (verdict.summary(), verdict, HallucinationError(verdict), log.path.read_text())
    assert "Refunds" in verdict.reason and "Refunds" not in repr(shown)
