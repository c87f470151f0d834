"""The audit's statistics, on observations whose truth is known."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.planted import BOTTLENECKS, trial, with_bottleneck
from semantic_entropy_guard import bounds
from semantic_entropy_guard.rag.estimate.findings import findings_of
from semantic_entropy_guard.rag.judge_error import JudgeError
from semantic_entropy_guard.rag.observations import Observation, Run, SeenPassage
from semantic_entropy_guard.rag.stored import Audit

PERFECT = JudgeError()
FIXTURES = Path(__file__).with_name("fixtures")


def run(right):
    return None if right is None else Run(correct=[True] * right + [False] * (8 - right))


def seen(count, retrieved=True, in_prompt=None, real=8, closed_book=0, gold=8, **others):
    """The runs are given as their right samples out of 8."""
    fields = {
        "id": "",
        "passages": [SeenPassage(relevant=retrieved)],
        "retrieved": retrieved,
        "in_prompt": retrieved if in_prompt is None else in_prompt,
        "real": run(real) or Run(),
        "closed_book": run(closed_book) or Run(),
        "gold": run(gold),
    }
    return [Observation(**fields | others)] * count


def numbered(observations):
    return [one.model_copy(update={"id": str(n)}) for n, one in enumerate(observations)]


MIXED = numbered(
    seen(100)
    + seen(20, real=4)
    + seen(30, retrieved=False, real=0)
    + seen(30, retrieved=False, real=2, closed_book=2, gold=6)
    + seen(10, in_prompt=False, real=0)
    + seen(10, in_prompt=False, closed_book=8)
)


def test_every_figure_of_a_worked_example():
    found = findings_of(MIXED, 16, PERFECT)
    envelope, floor, repairs = found.envelope, found.floor, found.repairs
    terms = envelope.retrieved.value, envelope.added_by_model, envelope.in_context, envelope.known
    assert terms == pytest.approx((0.7, 0.15, 0.6, 0.2))
    assert (found.information_bits, envelope.effective_bits) == pytest.approx((2.8, 3.2))
    assert floor.unanswerable_at_least == pytest.approx(0.154551, abs=1e-6)
    assert floor.at_least == pytest.approx(0.154551 * 15 / 16, abs=1e-6)
    assert dict(floor.by_coverage)[0.8] == 0 < dict(floor.by_coverage)[0.9]
    gains = repairs.retrieval.value, repairs.context.value, repairs.generator.value
    assert gains == pytest.approx((0.225, 0.05, 0.05))
    assert sum(gains) + repairs.needs_two == pytest.approx(found.error.value)
    assert not found.leak.found
    assert found.sentences[0] == (
        "19% (14% to 25%) of answers will be wrong whatever the prompt, and retrieval is the part "
        "to fix first."
    )


@pytest.mark.parametrize("part", BOTTLENECKS)
def test_a_planted_bottleneck_is_named_and_the_floor_holds(part):
    named, held = trial(with_bottleneck(part, judge_errs=True), range(20))
    assert np.mean(named == part) >= 0.95
    assert set(named) <= {part, "undecided"}
    assert held.mean() >= 0.95


@pytest.mark.parametrize(
    "observations",
    [
        seen(100) + seen(52, retrieved=False, real=0) + seen(48, real=0),
        seen(200),
        seen(3, retrieved=False, real=0),
        seen(1, real=0),
    ],
    ids=["a near tie", "nothing to fix", "three questions", "one question"],
)
def test_no_part_is_named_without_a_clear_lead(observations):
    assert findings_of(observations, judge=PERFECT).bottleneck == "undecided"


def test_the_judges_error_widens_intervals_and_is_not_blamed_on_the_generator():
    judge = JudgeError(false_accept=0.1, false_reject=0.1)
    exact, wide = findings_of(MIXED, judge=PERFECT), findings_of(MIXED, judge=judge)
    for one, other in ((exact.error, wide.error), (exact.floor.error, wide.floor.error)):
        assert other.low < one.low < one.value == other.value < one.high < other.high
    assert wide.floor.at_least < exact.floor.at_least
    nearly_perfect = seen(184) + seen(16, real=0)
    assert findings_of(nearly_perfect, judge=PERFECT).bottleneck == "generator"
    assert findings_of(nearly_perfect, judge=judge).bottleneck == "undecided"


def test_untried_gold_passages_do_not_hide_a_model_that_cannot_read():
    blind = seen(120, retrieved=False, real=0, gold=None) + seen(80, real=2, gold=None)
    repairs = findings_of(blind, judge=PERFECT).repairs
    assert repairs.upper_limits and repairs.retrieval.value == pytest.approx(0.6)
    assert repairs.bottleneck == "undecided"


def test_a_model_that_knows_the_answers_has_no_floor():
    found = findings_of(seen(200, retrieved=False, closed_book=8))
    assert (found.floor.at_least, found.envelope.effective, found.information.value) == (0, 1, 0)


def test_incomplete_labels_are_found_and_give_no_false_floor():
    found = findings_of(seen(100) + seen(80, retrieved=False) + seen(20, retrieved=False, real=0))
    assert found.leak.found and "incomplete" in found.sentences[-1]
    assert 0 < found.floor.at_least < found.error.value
    assert found.by_depth[-1].at_least == found.floor.at_least


def test_questions_that_share_a_document_count_for_less():
    shared = [
        one
        for n in range(20)
        for one in seen(10, retrieved=n < 14, real=8 * (n < 14), gold_ids=[f"d{n}"])
    ]
    floor = findings_of(shared, judge=PERFECT).floor
    assert floor.effective_questions == 20
    assert floor.unanswerable_at_least == pytest.approx(bounds.lower_limit(6, 20))


def test_without_labels_the_figures_that_need_them_are_absent_with_the_reason():
    unlabelled = seen(5, retrieved=None, real=None, closed_book=None, gold=None, sensitivity=0.8)
    found = findings_of(unlabelled)
    assert found.bottleneck is found.floor is found.retrieval is found.information is None
    assert "no references" in found.absent["floor"] and "no gold ids" in found.absent["retrieval"]
    assert found.context_use.sensitivity.value == pytest.approx(0.8)
    assert "no references" in str(Audit.of({"p": unlabelled}))


def test_each_kind_of_label_gives_what_it_can():
    by_ids = findings_of(seen(5, real=None, closed_book=None, gold=None))
    assert by_ids.information.value == 1 and by_ids.floor is by_ids.by_depth[0].floor is None
    by_references = findings_of(seen(5, retrieved=None, real=4))
    assert by_references.error.value == 0.5 and by_references.information is None
    assert "10 of 15" in findings_of(seen(10) + seen(5, retrieved=None)).sentences[-1]


def test_chunks_of_one_document_count_once_and_the_floor_falls_with_depth():
    def chunk(name, score):
        gold = [name] if name in "ab" else []
        return SeenPassage(score=score, relevant=bool(gold), gold_ids=gold)

    passages = [chunk("x", 1.5), chunk("a", 2.5), chunk("a", 3.5), chunk("b", 4.5)]  # distances
    found = findings_of(seen(30, passages=passages, gold_ids=["a", "b"], needs_all=True))
    metrics = found.retrieval
    assert (metrics.k, metrics.recall, metrics.precision, metrics.mrr) == (4, 1, 0.75, 0.5)
    assert metrics.ndcg == pytest.approx((1 / np.log2(3) + 1 / np.log2(5)) / (1 + 1 / np.log2(3)))
    assert (metrics.score_auroc, metrics.score_calibration_error) == (0, None)
    assert [depth.recall for depth in found.by_depth] == [0, 0.5, 0.5, 1]
    assert [depth.floor.value for depth in found.by_depth] == [15 / 16] * 3 + [0]


def test_one_passage_may_hold_all_the_gold():
    passages = [SeenPassage(relevant=True, gold_ids=["a", "b"])] * 2
    found = findings_of(seen(5, passages=passages, gold_ids=["a", "b"], needs_all=True))
    assert [(depth.recall, depth.evidence_coverage) for depth in found.by_depth] == [(1, 1)] * 2


def test_a_retriever_that_returns_nothing_has_no_recall():
    found = findings_of(seen(50, retrieved=False, real=0, passages=[]))
    assert (found.retrieval.recall, found.bottleneck) == (0, "retrieval")


def test_use_of_context():
    passages = [SeenPassage(sensitivity=0.9), SeenPassage(kept=0.5, sensitivity=-0.02)]
    fields = {"passages": passages, "citations": [True, True, True, False], "id": ""}
    one = Observation(**fields, real=Run(meanings=[4, 4]), closed_book=Run(meanings=[2] * 4))
    found = findings_of([one] * 50)
    use = found.context_use
    assert use.sensitivity_by_rank == pytest.approx((0.9, 0))
    assert (use.truncation_loss, use.citation_faithfulness, use.grounding) == (0.25, 0.75, None)
    assert use.self_disagreement == pytest.approx(4 / 7)
    assert 4 < found.effective_cardinality.value < 5


def test_pipelines_are_compared_on_the_questions_that_both_have():
    better = [one.model_copy(update={"real": one.gold}) for one in MIXED[:-5]]
    audit = Audit.of({"old": MIXED, "new": better, "same\x1b[2J": MIXED})
    old_new, old_same, _ = audit.comparisons
    assert (old_new.better, old_new.questions, old_same.better) == ("new", 195, None)
    assert old_new.sentence.startswith("'new' is better than 'old' in accuracy, by 33.3 points")
    assert "\x1b" not in str(audit)


def test_an_audit_survives_its_file(tmp_path):
    torn = seen(1, answer="half of an emoji: \ud83d", verdict={"grounding": 0.5})
    audit = Audit.of({"p": MIXED + torn}, left_out={"p": {"q9": "the model timed out"}})
    audit.save(tmp_path / "new" / "audit.json")
    assert Audit.load(tmp_path / "new" / "audit.json") == audit
    assert "left out: 1, because the model timed out" in str(audit)


def test_format_1_is_read():
    audit = Audit.load(FIXTURES / "audit-format-1.json")
    assert audit.findings.floor.unanswerable.value == 0.5
    assert audit.pipelines[0].observations[1].retrieved is False


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"kind": "audit", "format_version": 2}', "format 2"),
        ('{"kind": "audit", "format_version": 1}', "pipelines"),
        ('{"kind": "audit", "format_v', "not a whole file"),
        ('{"format_version": 1, "threshold": 0.5}', "not a whole file"),
    ],
)
def test_a_file_that_is_no_audit_is_refused(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValueError, match=cause):
        Audit.load(tmp_path / "a.json")


def test_paragraphs_get_a_wider_allowance_and_are_grounded_by_the_claim():
    claims = [{"grounding": grounding} for grounding in (0.9, 0.8, 0.7, 0.3)]
    verdict = {"grounding": 0.3, "claims": claims}
    short, long = (
        Audit.of({"shop": seen(20, answer=answer, verdict=verdict)})
        for answer in ("Ilse", "It was Ilse. " * 10)
    )
    assert long.judge_error.false_reject > short.judge_error.false_reject
    assert long.findings.context_use.grounding == 0.75
