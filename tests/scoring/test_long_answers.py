import pytest

from semantic_entropy_guard import SemanticEntropyGuard

guard = SemanticEntropyGuard()
QUESTION = "Tell me about the lighthouse."
PASSAGE = (
    "The Tarnholm lighthouse was built in 1874 from local granite. It stands 31 metres tall on "
    "the northern cliffs. Its lamp was automated in 1988. Visitors may climb it on Saturdays."
)
ANSWER = (
    "Great question! The lighthouse dates from 1874 and is made of granite.\n\n"
    "- It rises **31 metres** above the northern cliffs.\n"
    "- You can climb it on Saturdays.\n\nLet me know if you need anything else."
)
SAMPLES = [
    "Standing 31 metres high on the cliffs in the north, the granite lighthouse went up in 1874. "
    "On Saturdays it is open for climbing.",
    "Built of granite in 1874, it is a 31-metre tower on the northern cliffs. Visitors can climb "
    "it on Saturdays, and the lamp has been automatic since 1988.",
    "It is a granite tower from 1874, and it's on the northern cliffs. It is 31 metres tall. "
    "Saturday is the day for going up.",
]
with_and_without_evidence = pytest.mark.parametrize(
    "evidence", [[PASSAGE], None], ids=["passage", "none"]
)


def score(answer, evidence, samples=SAMPLES):
    return guard.score(question=QUESTION, answer=answer, samples=samples, evidence=evidence)


@with_and_without_evidence
def test_a_right_paragraph_passes_however_it_is_worded(evidence):
    answer = "<think>Hm. Let me see.</think>\n" + ANSWER
    verdict = score(answer, evidence)
    assert (verdict.status, verdict.entropy) == ("passed", 0)
    assert len(verdict.claims) == 3
    assert all(answer[slice(*claim.span)] == claim.text for claim in verdict.claims)


@with_and_without_evidence
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("31 metres", "48 metres"),
        ("can climb", "cannot climb"),
    ],
)
def test_one_wrong_sentence_is_named(evidence, old, new):
    verdict = score(ANSWER.replace(old, new), evidence)
    worst = max(verdict.claims, key=lambda claim: claim.risk)
    assert verdict.status == "flagged"
    assert new[-7:] in worst.text
    assert worst.text.rstrip(".") in verdict.reason


@with_and_without_evidence
def test_a_figure_that_nothing_else_has_is_the_riskiest_claim(evidence):
    verdict = score(ANSWER.replace("Saturdays.", "Saturdays. It cost £9,400."), evidence)
    assert max(verdict.claims, key=lambda claim: claim.risk).text == "It cost £9,400."
    assert verdict.withheld or not evidence


@pytest.mark.parametrize("added", ["Its lamp was automated in 1962.", "It has 140 steps."])
def test_evidence_catches_what_every_sample_repeats(added):
    answer = f"{ANSWER} {added}"
    verdict = score(answer, [PASSAGE], samples=[answer] * 3)
    assert verdict.status == "flagged"
    assert [claim.text for claim in verdict.claims if claim.risk > 0.5] == [added]


def test_a_lead_in_that_asserts_something_is_checked():
    answer = "Since the lighthouse is closed to visitors, note these facts:\n" + ANSWER[15:]
    assert score(answer, [PASSAGE], samples=[answer] * 3).status == "flagged"


def test_dissenting_samples_form_a_cluster_and_are_quoted():
    samples = [*SAMPLES[:2], SAMPLES[2].replace("1874", "1921")]
    verdict = score(ANSWER, None, samples)
    assert [len(cluster.texts) for cluster in verdict.clusters] == [3, 1]
    assert "1921" in verdict.claims[0].alternatives[0]


def test_many_samples_do_not_mean_many_pairs():
    samples = [f"{sample} Fact {n}." for n in range(4) for sample in SAMPLES]
    assert score(ANSWER, None, samples).usage.nli_pairs <= 3 * 7
