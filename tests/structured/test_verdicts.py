import json
from dataclasses import replace

import pytest

from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.capture.recorded import recorded_case
from tests.support import scripted_guard

ORDER = {"order_id": "A-1042", "total": 1250}
OTHER = ORDER | {"total": 1520}


def score(answer, samples, guard=None):
    return (guard or scripted_guard()).score(
        question="Which order?", answer=answer, samples=samples
    )


def test_the_unsure_field_is_named_without_its_values():
    verdict = score(OTHER, [ORDER] * 3)
    assert verdict.status == "flagged"
    assert verdict.reason == "Only 0 of 3 samples agree on the field 'total'."
    sure, unsure = verdict.claims
    assert (unsure.path, unsure.text, unsure.alternatives) == ("total", "1520", ("1250",))
    assert sure.risk < 0.1
    assert [cluster.probability for cluster in verdict.clusters] == [0.25, 0.75]


def test_stray_dissent_in_every_one_of_thirty_fields_passes():
    answer = {f"field_{n}": n for n in range(30)}
    samples = [answer | {f"field_{n}": -1 for n in range(s, 30, 6)} for s in range(6)]
    assert score(answer, samples).status == "passed"


@pytest.mark.parametrize(
    ("dissent", "read", "status"),
    [
        ("0000000000", 3, "passed"),
        ("1000000000", 3, "passed"),
        ("1110000000", 3, "flagged"),
        ("1100000000", 6, "passed"),
        ("1101110000", 6, "flagged"),
        ("1100011111", 10, "flagged"),
        ("1100010000", 10, "passed"),
    ],
)
def test_more_samples_are_drawn_only_where_they_can_settle_it(dissent, read, status):
    checker = replace(scripted_guard().checker, follows_policy=True)
    samples = [OTHER if digit == "1" else ORDER for digit in dissent]
    verdict = checker.score(*recorded_case(question="Which?", answer=ORDER, samples=samples))
    assert (len(verdict.samples), verdict.status) == (read, status)


@pytest.mark.parametrize("answer", [ORDER, {"total": None}, {}, []])
@pytest.mark.parametrize("sample", ["I don't know.", '{"order_id": "A-1042", "tot', "[" * 5000])
def test_samples_that_are_not_json_dissent(answer, sample):
    verdict = score(answer, [sample] * 3)
    assert verdict.status == "flagged"
    assert "not JSON" in verdict.reason


@pytest.mark.parametrize("answer", [{"order_id": "A-1042"}, ORDER | {"total": None}])
def test_a_field_that_the_answer_leaves_out_is_flagged(answer):
    assert "lacks the field 'total'" in score(answer, [ORDER] * 3).reason


@pytest.mark.parametrize("empty", [{}, []])
def test_an_empty_answer_passes_only_with_empty_samples(empty):
    assert score(empty, [empty] * 3).status == "passed"
    assert score(empty, [ORDER] * 3).status == "flagged"


def test_a_fence_is_read_unless_prose_around_it_would_go_unchecked():
    fenced = f"Here is the order:\n```json\n{json.dumps(ORDER)}\n```"
    assert [claim.path for claim in score(fenced, [ORDER] * 3).claims] == ["order_id", "total"]
    assert score(f"{fenced}\nIt was shipped from Peru.", [ORDER] * 3).status == "flagged"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("[" * 40 + "]" * 40, "32 levels"),
        ("[" * 9000 + "]" * 9000, "32 levels"),
        (json.dumps([0] * 5001), "5,000 values"),
        (json.dumps([f"note number {n}" for n in range(201)]), "200 fields of free text"),
    ],
    ids=["deep", "deeper than Python", "large", "wordy"],
)
def test_an_answer_past_a_limit_is_unverified(answer, cause):
    verdict = score(answer, [answer.replace("note", "memo")] * 3)
    assert verdict.status == "unverified"
    assert cause in verdict.reason


def test_free_text_is_compared_by_meaning_with_the_real_models():
    guard = SemanticEntropyGuard()
    causes = ["The pipe burst after it froze", "Freezing made a pipe burst", "Burst frozen pipe"]
    samples = [{"cause": cause} for cause in causes]
    assert score({"cause": "A frozen pipe burst"}, samples, guard).status == "passed"
    assert score({"cause": "A candle started a fire"}, samples, guard).status == "flagged"
