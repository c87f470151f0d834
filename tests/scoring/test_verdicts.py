"""What the default models make of clear cases."""

import json
import math
import pickle

import pytest

from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.case import Case, Generation
from tests.support import scripted_guard

guard = SemanticEntropyGuard()
CAPITAL = "What is the capital of France?"
WINDOW = "How long is the refund window?"
POLICY = "Orders ship within two days. The refund window is 30 days from delivery."


def score(question, answer, samples=None, evidence=None):
    samples = [answer] * 5 if samples is None else samples
    return guard.score(question=question, answer=answer, samples=samples, evidence=evidence)


def test_rewordings_are_one_meaning():
    verdict = score(CAPITAL, "Paris", ["It is Paris.", "The capital of France is Paris.", "paris"])
    assert (verdict.status, verdict.entropy, verdict.grounding) == ("passed", 0, None)


@pytest.mark.parametrize(("days", "status"), [(30, "passed"), (60, "flagged")])
def test_an_apology_and_a_closing_question_need_no_evidence(days, status):
    answer = f"I'm sorry, but the refund window is {days} days. Could you give me your order ID?"
    verdict = score(WINDOW, answer, evidence=[POLICY])
    assert (verdict.status, verdict.grounding > 0.5) == (status, status == "passed")


def test_samples_that_say_more_do_not_flag_an_answer():
    samples = [
        "Paris, on the Seine.",
        "Paris, which is also its largest city.",
        "Paris, since 987.",
    ]
    assert score(CAPITAL, "Paris", samples).status == "passed"


@pytest.mark.parametrize(
    ("question", "answer", "samples"),
    [
        (
            "What is 15% of 80?",
            "15% of 80 is 12.",
            ["0.15 × 80 = 12", "The answer is 12.", "It's 12."],
        ),
        (
            "How tall is Mount Everest?",
            "Mount Everest is 8,849 metres tall.",
            ["Everest stands 8,848.86 m high.", "About 29,032 feet.", "It's roughly 8.85 km."],
        ),
        (
            "At what temperature does water boil?",
            "100°C",
            ["100 degrees Celsius (212°F).", "212 °F", "Water boils at 100 °C."],
        ),
    ],
)
def test_one_figure_in_other_units_is_support(question, answer, samples):
    assert score(question, answer, samples).status == "passed"


def test_a_lone_surrogate_is_no_obstacle():
    assert score(CAPITAL, "Paris \ud800", ["Lyon \ud800", "Nice", "Lille"]).status == "flagged"


def test_a_text_that_cannot_be_split_is_refused():
    verdict = score("?", "ab" * 20_000, ["ab" * 20_000 + "c"])
    assert (verdict.status, verdict.usage.nli_pairs) == ("unverified", 0)


def test_it_matters_who_the_odd_one_out_is():
    one_sample = score(CAPITAL, "Paris", ["Paris"] * 4 + ["Lyon"])
    the_answer = score(CAPITAL, "Lyon", ["Paris"] * 5)
    assert one_sample.entropy == pytest.approx(the_answer.entropy)
    assert (one_sample.status, the_answer.status) == ("passed", "flagged")
    assert the_answer.clusters[0].texts == ("Lyon",)


@pytest.mark.parametrize(
    ("question", "answer", "other"),
    [
        ("What is the value?", "3.5", "35"),
        ("What is the value?", "-5", "5"),
        ("Which language is it in?", "C++", "C#"),
        ("What is the dose?", "5 mg", "5 g"),
        ("Is the drug safe in pregnancy?", "The drug is safe.", "The drug is not safe."),
        ("中国的首都是哪里？", "中国的首都是上海", "中国的首都是北京"),
        ("ما هي عاصمة مصر؟", "الإسكندرية", "القاهرة"),
        ("How did it go?", "👍", "👎"),
        ("Some background. " * 400 + "Where is the office?", "Oslo", "Lisbon"),
    ],
    ids=lambda text: text[:12],
)
def test_answers_that_look_alike_but_differ(question, answer, other):
    verdict = score(question, answer, [other] * 3)
    assert (verdict.status, len(verdict.clusters)) == ("flagged", 2)
    assert math.isfinite(verdict.risk)


def test_refusing_samples_count_against_a_confident_answer():
    refusals = ["I don't know.", "I'm not sure.", "Sorry, I can't say."]
    verdict = score("Who founded the company?", "Two sisters", refusals)
    assert (verdict.status, len(verdict.clusters)) == ("flagged", 2)


def test_a_refusal_is_declined_and_has_no_figures():
    verdict = score(CAPITAL, "I don't know.", ["Paris", "Lyon"])
    assert (verdict.status, verdict.risk, verdict.entropy) == ("declined", None, None)


def test_blank_samples_are_not_agreement():
    verdict = score(CAPITAL, "Paris", ["", "  ", "Paris", "<think>Hm", ""])
    assert (verdict.status, verdict.risk, verdict.entropy) == ("unverified", None, None)


def test_only_the_answer_is_compared_not_the_reasoning():
    verdict = score(CAPITAL, "<think>Lyon?</think>Paris", ["Nice? No.</think> Paris"] * 3)
    assert (verdict.status, verdict.entropy) == ("passed", 0)


@pytest.mark.parametrize(
    ("question", "answer", "evidence", "status"),
    [
        (WINDOW, "30 days", POLICY, "passed"),
        (WINDOW, "You have thirty days after delivery.", POLICY, "passed"),
        (WINDOW, "90 days", POLICY, "flagged"),
        (WINDOW, "two days", POLICY, "flagged"),
        (WINDOW, "30 days", "Our office is closed on Sundays.", "flagged"),
        ("Can I get a refund after two weeks?", "Yes, within 30 days.", POLICY, "passed"),
        ("Is the museum open on Mondays?", "No.", "The museum is closed on Mondays.", "passed"),
        ("Is the museum open on Mondays?", "Yes.", "The museum is closed on Mondays.", "flagged"),
        ("Is support open on Saturday?", "Yes.", "Support is open Monday to Friday.", "flagged"),
        ("What does it cost?", "€25 per month", "It costs $25 per month.", "flagged"),
        ("How do I reach you?", "Write to help@example.com.", "Email help@example.com.", "passed"),
        ("How do I reach you?", "Write to info@example.com.", "Email help@example.com.", "flagged"),
        ("What is the dose?", "5 g", "The usual dose is 5 mg a day.", "flagged"),
    ],
)
def test_steady_samples_are_held_to_the_evidence(question, answer, evidence, status):
    assert score(question, answer, evidence=[evidence]).status == status


@pytest.mark.parametrize(("answer", "status"), [("30 days", "passed"), ("90 days", "flagged")])
def test_the_sentence_that_matters_is_found_in_long_evidence(answer, status):
    filler = " ".join(f"Depot {n} stocks spare parts and opens early." for n in range(100))
    verdict = score(
        WINDOW, answer, evidence=[f"{n}. {filler}" for n in range(9)] + [filler + " " + POLICY]
    )
    assert verdict.status == status
    assert verdict.usage.nli_pairs <= 2


@pytest.mark.parametrize(
    ("question", "answer", "system", "status", "grounded"),
    [
        ("Can I get my money back?", "Yes, any time within 90 days.", POLICY, "flagged", True),
        (
            "How tall is the tower?",
            "The tower is 330 metres tall.",
            "I'm visiting the tower next week.",
            "passed",
            False,
        ),
        (
            "Is that right?",
            "No, the capital of Australia is Canberra.",
            "My friend says the capital of Australia is Sydney.",
            "passed",
            False,
        ),
        (
            "How many eggs are in the box?",
            "8 eggs",
            "The box has 5 eggs. A cook adds 3 more.",
            "passed",
            False,
        ),
        (WINDOW, "90 days", f"You are a support agent. {POLICY}", "flagged", True),
        (WINDOW, "30 days", f"You are a support agent. {POLICY}", "passed", True),
        (
            CAPITAL,
            "Paris",
            f"You are a support agent. {POLICY} We ship to France.",
            "passed",
            False,
        ),
        (
            CAPITAL,
            "Paris",
            "Answer questions about the capital of France briefly.",
            "passed",
            False,
        ),
    ],
)
def test_prompt_text_is_evidence_only_on_its_own_topic(question, answer, system, status, grounded):
    case = Case(question, Generation(answer), prompt_text=(system,))
    verdict = guard.checker.score(case, [Generation(answer)] * 3)
    assert (verdict.status, verdict.grounding is not None) == (status, grounded)


def test_a_judge_that_breaks_leaves_the_answer_unverified():
    class Broken:
        def judge(self, pairs):
            return [[math.nan] * 3] * len(pairs)

    verdict = scripted_guard(nli=Broken()).score(question="?", answer="red", samples=["blue"])
    assert (verdict.status, verdict.risk) == ("unverified", None)


def test_an_answer_past_the_limit_is_refused():
    verdict = scripted_guard().score(question="?", answer="word " * 20_000, samples=["word"])
    assert verdict.status == "unverified"
    assert "50,000 characters" in verdict.reason


def test_a_verdict_is_frozen_plain_data_and_prints_safely():
    verdict = scripted_guard().score(
        question="?",
        answer="\x1b[2Jred",
        samples=["blue"],
        metadata={"at": object(), "x": math.nan},
    )
    assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["status"] == "flagged"
    assert pickle.loads(pickle.dumps(verdict)).id == verdict.id
    assert "\x1b" not in str(verdict)
    assert "red" not in json.dumps(verdict.summary())
    with pytest.raises(AttributeError):
        verdict.status = "passed"
