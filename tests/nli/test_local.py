from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from semantic_entropy_guard import SetupError
from semantic_entropy_guard.nli.labels import label_matrix
from semantic_entropy_guard.nli.local import LocalJudge
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models

CLEAR_PAIRS = [
    ("A dog is running through a field.", "An animal is outside."),
    ("A dog is running through a field.", "The dog is chasing a red ball that its owner threw."),
    ("A dog is running through a field.", "The dog is asleep on a sofa."),
]


def test_the_default_model_tells_the_three_relations_apart(default_judge):
    rows = default_judge.judge(CLEAR_PAIRS)
    assert rows.argmax(axis=1).tolist() == [0, 1, 2]
    np.testing.assert_allclose(rows.sum(axis=1), 1, atol=1e-5)


def test_another_architecture_with_another_label_order():
    judge = LocalJudge("cross-encoder/nli-MiniLM2-L6-H768", device="cpu")
    assert judge.backend.description == "ONNX Runtime on cpu, int8"
    assert judge.judge(CLEAR_PAIRS).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        (["CONTRADICTION", "NEUTRAL", "ENTAILMENT"], [2, 1, 0]),
        (["not_entailment", "entailment"], [1, 0]),
        (["entailment", "contradiction"], [0, 2]),
    ],
)
def test_labels_are_read_by_name(labels, columns):
    assert label_matrix("m", dict(enumerate(labels))).argmax(axis=1).tolist() == columns


@pytest.mark.parametrize(
    "labels",
    [["LABEL_0", "LABEL_1", "LABEL_2"], ["NEGATIVE", "NEUTRAL", "POSITIVE"], ["entailment"]],
)
def test_labels_that_name_no_relation_are_refused(labels):
    with pytest.raises(SetupError, match=labels[0]):
        label_matrix("m", dict(enumerate(labels)))


def test_a_model_that_is_not_nli_is_refused(caplog):
    with pytest.raises(SetupError, match="not usable as an NLI model"):
        Models(DEFAULT_EMBEDDER, None).load()
    assert "runs with PyTorch" not in caplog.text


def test_first_use_without_a_network_names_the_model_and_the_fix(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SetupError, match=r"'never/fetched'.*no network.*give its folder"):
        Models("never/fetched", None).load()


@pytest.mark.parametrize("role", ["NLI", "embedding"])
def test_a_missing_model_is_named(role, tmp_path):
    missing = tmp_path / "no" / "such"
    models = Models(missing, None) if role == "NLI" else Models(DEFAULT_NLI, missing)
    with pytest.raises(SetupError, match=f"Could not load the {role} model .*no such folder"):
        models.load()


def test_guards_share_one_loaded_model(default_judge):
    assert Models(DEFAULT_NLI, None).load()[0] is default_judge


def test_one_request_does_not_change_the_result_of_another(default_judge):
    alone = np.concatenate([default_judge.judge([pair]) for pair in CLEAR_PAIRS])
    odd = [("!!! 9999 ### " * n, "ZZZZ 0") for n in (1, 2, 3)]
    np.testing.assert_allclose(default_judge.judge(odd + CLEAR_PAIRS)[3:], alone, atol=0.02)


def test_threads_each_get_their_own_rows(default_judge):
    with ThreadPoolExecutor(12) as pool:
        labels = pool.map(lambda n: default_judge.judge([CLEAR_PAIRS[n % 3]]).argmax(), range(36))
    assert list(labels) == [0, 1, 2] * 12


def test_a_fact_past_the_window_is_still_read(default_judge):
    filler = " ".join(f"Shelf {n} holds spare parts." for n in range(120))
    premise = f"{filler} The warehouse is in Lisbon."
    pairs = [(premise, "The warehouse is in Lisbon."), (premise, "The warehouse is in Oslo.")]
    assert default_judge.judge(pairs).argmax(axis=1).tolist() == [0, 2]


def test_characters_outside_the_vocabulary_are_not_taken_for_equal(default_judge):
    assert default_judge.judge([("It is a 🦒", "It is a 🦓")])[0, 0] < 0.5
