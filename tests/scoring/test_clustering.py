import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semantic_entropy_guard.scoring.clustering import Meanings
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.entropy import entropy_nats, shares, weighted_shares
from semantic_entropy_guard.text.normalise import canonical
from semantic_entropy_guard.text.quantities import Figures
from tests.support import ScriptedJudge, scripted_guard


class Relation(ScriptedJudge):
    def __init__(self, entails):
        super().__init__()
        self.entails = entails


class Vectors:
    def __init__(self, vector_of):
        self.embed = lambda texts: [vector_of(text) for text in texts]


def groups(texts, judge, embedder=None, question=""):
    return Meanings(question, texts, Comparer(judge, embedder)).groups


@given(
    st.lists(st.sampled_from("pqrstu"), min_size=1, max_size=12),
    st.sets(st.tuples(st.sampled_from("pqrstu"), st.sampled_from("pqrstu")), min_size=12),
)
def test_batched_clustering_equals_the_definition_for_any_relation(texts, relation):
    expected = []
    for index, text in enumerate(texts):
        for group in expected:
            leader = texts[group[0]]
            if text == leader or {(text, leader), (leader, text)} <= relation:
                group.append(index)
                break
        else:
            expected.append([index])
    assert groups(texts, Relation(lambda *pair: pair in relation)) == expected


FIGURES = ["5 mg", "five milligrams", "5 g", "-5 mg", "$5", "€5", "7 mg", "I don't know."]
ANSWERS = st.lists(st.sampled_from([*FIGURES, "red", "Red.", "blue"]), min_size=2, max_size=10)


def arbitrary(seed):
    """A judge and an embedder with no sense, but consistent."""
    judge = Relation(lambda *pair: random.Random(f"{seed}{pair}").random() < 0.7)
    return judge, Vectors(lambda text: random.Random(f"{seed}{text}").sample(range(-2, 4), 3))


@given(ANSWERS, st.integers())
def test_clusters_are_a_partition_with_the_answer_first(texts, seed):
    judge, embedder = arbitrary(seed)
    found = groups(texts, judge, embedder)
    assert sorted(index for group in found for index in group) == list(range(len(texts)))
    assert found[0][0] == 0
    assert sum(shares(found)) == pytest.approx(1)
    assert len(judge.pairs) == len(set(judge.pairs))


@given(ANSWERS, st.integers())
def test_only_equal_texts_or_the_judge_merge_and_never_past_a_veto(texts, seed):
    judge, embedder = arbitrary(seed)
    for group in groups(texts, judge, embedder):
        leader, *members = (texts[index] for index in group)
        first_spelling = {canonical(text): text for text in reversed([leader, *members])}
        assert sum(canonical(text) in first_spelling for text in texts) == len(group)
        for member in set(first_spelling.values()) - {leader}:
            assert judge.entails(member, leader)
            assert judge.entails(leader, member)
            assert not Figures(leader).conflict_with(Figures(member))
            assert FIGURES[-1] not in (leader, member)


def test_entailment_one_way_does_not_merge():
    assert groups(["red car", "car"], ScriptedJudge()) == [[0], [1]]


def test_the_judge_reads_the_question_and_is_spared_equal_texts():
    judge = ScriptedJudge()
    assert groups(["Paris", "paris.", "Lyon"], judge, question="Where?") == [[0, 1], [2]]
    assert judge.pairs == [("Where? Lyon", "Where? Paris")]


def test_conflicting_figures_veto_a_credulous_judge():
    texts = ["5 mg", "5 g", "-5 mg", "five milligrams"]
    assert groups(texts, Relation(lambda *_: True)) == [[0, 3], [1], [2]]


def test_the_prefilter_never_declares_answers_equal():
    assert groups(["red", "blue"], ScriptedJudge(), Vectors(lambda _: [1, 0])) == [[0], [1]]


def test_the_prefilter_rules_pairs_out_and_counts_them():
    judge, embedder = ScriptedJudge(), Vectors(lambda text: [text == "red", text != "red"])
    verdict = scripted_guard(nli=judge, embedder=embedder).score(
        question="", answer="red", samples=["blue", "green"]
    )
    assert judge.pairs == [("blue", "green")]
    assert (verdict.usage.nli_pairs, verdict.usage.pruned_pairs) == (1, 2)


def test_the_nearest_cluster_is_tried_first():
    vectors = {"red": [0, 0, 1], "green": [1, 1, 0], "navy blue": [1, 0, 0], "blue navy": [1, 0, 0]}
    judge = ScriptedJudge()
    assert groups(list(vectors), judge, Vectors(vectors.get)) == [[0], [1], [2, 3]]
    assert ("blue navy", "green") not in judge.pairs


@pytest.mark.parametrize(
    ("samples", "entropy"),
    [("ppppp", 0), ("ppppq", 0.4506), ("qrstu", math.log(6))],
)
def test_the_textbook_rule(samples, entropy):
    verdict = scripted_guard(max_entropy=0.3).score(question="?", answer="p", samples=list(samples))
    assert verdict.entropy == pytest.approx(entropy, abs=1e-4)
    assert verdict.status == ("flagged" if entropy else "passed")


def test_weighted_and_naive_entropy():
    verdict = scripted_guard().score(
        question="?",
        answer="navy blue",
        samples=["blue navy", "red"],
        answer_logprob=math.log(0.3),
        sample_logprobs=[math.log(0.1), math.log(0.4)],
    )
    assert verdict.entropy == pytest.approx(entropy_nats([2 / 3, 1 / 3]))
    assert verdict.weighted_entropy == pytest.approx(math.log(2))
    assert verdict.naive_entropy == pytest.approx(math.log(3))


@given(st.lists(st.floats(-1100, 0), min_size=3, max_size=3))
def test_weighted_probabilities_sum_to_one(logprobs):
    found = weighted_shares([[0, 2], [1]], logprobs)
    assert sum(found) == pytest.approx(1)
    assert np.isfinite(entropy_nats(found))


def test_two_rivals_take_one_pair_where_only_the_longer_entails_the_other():
    judge = ScriptedJudge()
    verdict = scripted_guard(nli=judge).score(
        question="Where?", answer="Rome", samples=["Oslo", "central Oslo"]
    )
    assert len(verdict.clusters) == 3
    assert [pair for pair in judge.pairs if "Rome" not in pair[1]] == [
        ("Where? Oslo", "Where? central Oslo")
    ]
