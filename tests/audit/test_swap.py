"""Finding passages in a prompt, and exchanging them."""

from collections import Counter
from itertools import product
from math import prod

import pytest

from semantic_entropy_guard.ablation.runs import sensitivity
from semantic_entropy_guard.ablation.swap import NothingRemoved, swapped
from semantic_entropy_guard.capture.passages import Gold, Ranking
from tests.audit.world import fact

A, B, C = fact(1), fact(2), fact(3)
QUESTION = "Is Paris large?"


def swap(prompt, evidence, remove, put=""):
    return swapped([prompt], QUESTION, evidence, remove, put)[0]


def test_without_evidence_prompts_of_any_depth_are_the_same():
    deep = swap(f"Use:\n[1] {A}\n[2] {B}\n[3] {C}\n{QUESTION}", [A, B, C], [A, B, C], "none")
    assert deep == swap(f"Use:\n[1] {A}\n{QUESTION}", [A], [A], "none")
    assert deep == f"Use:\n[1] none\n{QUESTION}"


@pytest.mark.parametrize("out", [A, B, C])
def test_leaving_one_out_gives_the_prompt_of_the_others(out):
    def prompt(passages):
        return "Use:\n" + "\n---\n".join(passages) + f"\n\n{QUESTION}"

    assert swap(prompt([A, B, C]), [A, B, C], [out]) == prompt(p for p in (A, B, C) if p != out)


def test_the_question_survives_between_passages_and_around_one():
    assert swap(f"{A}\n{QUESTION}\n{B}", [A, B], [A, B], "none") == f"none\n{QUESTION}\n"
    assert swap(f"Paris\n{QUESTION}", ["Paris"], ["Paris"], "none") == f"none\n{QUESTION}"


@pytest.mark.parametrize(
    "write", [str, repr, lambda t: t[:70], lambda t: t[-70:], lambda t: t.replace(". ", ".\n  ")]
)
def test_every_copy_of_a_passage_goes_however_it_was_written(write):
    parts = swapped([f"Use {write(A)}", f"Again {write(A)} {QUESTION}"], QUESTION, [A], [A], "")
    assert "north hall" not in "".join(parts) and QUESTION in parts[1]


@pytest.mark.parametrize(("prompt", "passage"), [(A.upper(), A), (QUESTION, "Paris")])
def test_removing_nothing_is_an_error(prompt, passage):
    with pytest.raises(NothingRemoved):
        swap(prompt, [passage], [passage])


def test_a_dropped_passage_does_not_claim_another_with_the_same_heading():
    heading = "From the warehouse manual, third edition, chapter on crates and their weights: "
    kept, dropped = heading + A, heading + B + C
    assert [p.shown for p in Ranking([kept, dropped]).seen_in([kept])] == [kept, ""]


@pytest.mark.parametrize(
    ("reference", "text", "held"),
    [
        ("the Thames", "On THAMES, it rains.", True),
        ("5", "It is 3.5 or 15.", False),
        ("art", "A party.", False),
        ("北京", "首都是北京。", True),
        ("yes", "yes", False),
        ("1000", "About 1,000 seats.", True),
        ("1", "About 1,000 seats.", False),
        ("C++", "It is written in C.", False),
        ("Zoë O'Neil", "Zoe\u0308\xa0O’Neil runs it.", True),
    ],
)
def test_a_reference_counts_as_whole_words(reference, text, held):
    assert Gold(references=(reference,)).is_quoted_in(text) == held


def test_sensitivity_is_unbiased():
    p, q = (0.7, 0.2, 0.1), (0.1, 0.3, 0.6)
    draws = list(product(range(3), repeat=3))
    mean = sum(
        prod(p[i] for i in a) * prod(q[i] for i in b) * sensitivity(Counter(a), Counter(b))
        for a, b in product(draws, draws)
    )
    assert mean == pytest.approx(sum((x - y) ** 2 for x, y in zip(p, q, strict=True)) / 2)
