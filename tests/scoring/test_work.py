"""Which pairs the judge is spared, and which it must see."""

from tests.support import ScriptedJudge, scripted_guard

FILLER = " ".join(f"Depot {n} stocks spare parts and opens early." for n in range(40))
FACTS = (
    "The tall tower was built in 1874 from grey granite. The old keeper still lives in the town."
)
ANSWER = "The tower was built in 1874 from granite. The old keeper lives in the town."


def pairs(answer, samples, evidence=None):
    judge = ScriptedJudge()
    guard = scripted_guard(nli=judge)
    verdict = guard.score(question="Tell me.", answer=answer, samples=samples, evidence=evidence)
    return judge.pairs, verdict


def test_a_sentence_that_the_evidence_settles_takes_one_window_and_one_sample():
    judged, verdict = pairs(ANSWER, [f"{FACTS} Fine {n}." for n in range(5)], [FACTS, FILLER])
    assert (verdict.status, len(judged), verdict.usage.pruned_pairs) == ("passed", 4, 8)
    assert max(len(premise.split()) for premise, _ in judged) <= 80


def test_a_sentence_that_it_does_not_settle_takes_the_wide_window_too():
    answer = ANSWER.replace("granite", "brick")
    judged, verdict = pairs(answer, [answer], [FACTS, FILLER])
    assert verdict.status == "flagged"
    assert [claim for premise, claim in judged if len(premise.split()) > 80] == [
        "The tower was built in 1874 from brick."
    ]


def test_one_dissenter_among_many_samples_is_heard():
    answer = f"{ANSWER} The lamp is bright."
    for place in range(0, 20, 4):
        samples = [f"{FACTS} The lamp is bright. Fine {n}." for n in range(20)]
        samples[place] = samples[place].replace("1874", "1921")
        judged, verdict = pairs(answer, samples)
        assert [cluster.texts for cluster in verdict.clusters[1:]] == [(samples[place],)]
        assert len(judged) <= 2 * 6


def test_the_last_sentence_of_a_thousand_words_is_checked():
    stocks = " ".join(f"Depot {n} stocks spare parts and opens early." for n in range(125))
    answer = f"{stocks} Depot 7 never opens."
    _, verdict = pairs(answer, [answer], [stocks])
    assert [claim.text for claim in verdict.claims if claim.risk > 0.5] == ["Depot 7 never opens."]


def test_no_passage_is_no_evidence_and_a_repeated_one_counts_once():
    _, verdict = pairs(ANSWER, [ANSWER], ["", " "])
    assert (verdict.grounding, "no evidence" in verdict.reason) == (None, True)
    assert pairs(ANSWER, [ANSWER], [FACTS] * 2)[0] == pairs(ANSWER, [ANSWER], [FACTS])[0]
