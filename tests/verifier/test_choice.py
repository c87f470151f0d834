"""`verifier=`, and what it defaults to."""

import pytest

from semantic_entropy_guard import Reading, SemanticEntropyGuard, SetupError
from semantic_entropy_guard.nli.models import DEFAULT_NLI, Models
from semantic_entropy_guard.verifier.choice import trained_verifier
from tests.serving.parts import http, metric, serving
from tests.support import ScriptedJudge, scripted_guard

ANSWER = "The gate opens at six. Entry is free."
ROW = {"question": "When?", "answer": ANSWER, "samples": [ANSWER], "evidence": ANSWER[:22]}


class Planted:
    def __init__(self, *results):
        self.results, self.asked = results, []

    def verify(self, question, evidence, claims):
        self.asked.append((question, list(evidence), list(claims)))
        return self.results


def test_an_object_gives_the_risk_of_each_claim():
    verifier = Planted(0.1, Reading(0.8, words=((9, 13),), passage="The gate"))
    verdict = scripted_guard(verifier=verifier).score(**ROW)
    assert verifier.asked == [("When?", [ANSWER[:22]], [ANSWER[:22], "Entry is free."])]
    assert [claim.risk for claim in verdict.claims] == pytest.approx([0.1, 0.8], abs=0.02)
    assert (verdict.claims[1].words, verdict.claims[1].evidence) == (("free",), "The gate")
    assert (verdict.status, verdict.grounding) == ("flagged", pytest.approx(0.2))


def test_a_contradicted_answer_is_flagged_at_a_lenient_threshold():
    assert scripted_guard(max_risk=0.75).score(**ROW).status == "flagged"


def test_a_verifier_that_breaks_passes_nothing():
    assert scripted_guard(verifier=Planted(0.1, float("nan"))).score(**ROW).status == "unverified"
    with pytest.raises(SetupError, match="for 2 claims it returned 1"):
        scripted_guard(verifier=Planted(0.1)).score(**ROW)
    with pytest.raises(SetupError, match="verifier must be"):
        scripted_guard(verifier=3)


def test_a_users_judge_reads_the_evidence_itself():
    judge = ScriptedJudge()
    assert trained_verifier(judge) is None
    scripted_guard(nli=judge).score(**ROW)
    assert (ANSWER[:22], "Entry is free.") in judge.pairs


def test_a_calibration_is_tied_to_its_verifier():
    guards = scripted_guard(), scripted_guard(verifier=Planted())
    assert len({guard.checker.scoring.fingerprint for guard in guards}) == 2


def test_a_name_or_a_server_gives_the_trained_verifier():
    expected = SemanticEntropyGuard().score(**ROW).claims
    assert expected[1].words
    assert scripted_guard(verifier=DEFAULT_NLI).score(**ROW).claims == expected
    with serving(*Models(DEFAULT_NLI, None).load()) as url:
        assert scripted_guard(verifier=url).score(**ROW).claims == expected
        remote = SemanticEntropyGuard(nli=url, embedder=None)
        assert remote.score(**ROW).claims == expected
        huge = [ROW["evidence"], *(f"Shed {n} {'x' * 2000} is shut." for n in range(1100))]
        first, second = remote.score(**ROW | {"evidence": huge}).claims
        assert first.risk < 0.5 < second.risk
        assert metric(url, 'seguard_requests_total{route="/verify"') == 3


def test_a_server_with_another_model_says_that_it_has_no_verifier():
    with serving() as url:
        response = http.post(f"{url}/verify", json={"evidence": ["a"], "inputs": ["b"]})
        assert response.status_code == 424
        assert SemanticEntropyGuard(nli=url).score(**ROW).status == "flagged"
