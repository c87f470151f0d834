"""The protocols on the tiny transformer, which is trained once."""

import json
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, GPT2Config, MambaConfig, PreTrainedTokenizerFast

from semantic_entropy_guard import SetupError, bounds, protocols
from semantic_entropy_guard.protocols import tiny
from semantic_entropy_guard.protocols.subject import Subject, participation_ratio
from semantic_entropy_guard.protocols.world import PEOPLE, THINGS, Questions, notes_of, opening
from semantic_entropy_guard.rag.run.progress import Display
from tests.support import ScriptedJudge

QUIET = Display(quiet=True)
FIXTURE = Path(__file__).with_name("fixtures") / "protocol-format-1.json"


@pytest.fixture(scope="module")
def trained():
    return tiny.trained(0, QUIET)


@pytest.fixture
def subject(trained, monkeypatch):
    trained.alter(None)
    monkeypatch.setattr(tiny, "trained", lambda *_: trained)
    return trained


def untrained(config, folder):
    words = ["[UNK]", "has", "the", ".", *PEOPLE, *THINGS[:8]]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


def test_the_pilot_prints_its_grid_and_repeats_with_its_seed(subject, seguard):
    arguments = ("protocol", "pilot", "--facts", 4, "--facts", 8, "--questions", 512, "--json")
    result = seguard(*arguments)
    cells = json.loads(result.out)["cells"]
    assert [(c["facts"], c["bits"]) for c in cells] == [(m, b) for m in (4, 8) for b in (16, 8, 4)]
    for cell in cells:
        floor = bounds.fano_error(cell["information_bits"], cell["facts"])
        assert cell["floor"] == pytest.approx(floor, abs=1e-6)
        assert cell["floor"] <= cell["error"] < 0.5 and 0 < cell["calibration_error"] < 1
    assert cells[3]["calibration_error"] != cells[5]["calibration_error"]
    assert "Asking 512 questions" in result.err
    first, again, other = (
        protocols.closed_world(facts=4, questions=128, seed=n, progress=False) for n in (1, 1, 2)
    )
    assert first == again and first.cells != other.cells


def test_stress_measures_what_a_cut_costs_and_holds_out_joint_settings(subject):
    experiment = protocols.stress(facts=4, questions=600, bits=[4, 16], progress=False)
    found = {(one.bits, one.notes): one for one in experiment.stress.settings}
    # Four of six notes are gone, and a guess at those is right once in four times.
    assert found[16, 2].error == pytest.approx(4 / 6 * 3 / 4, abs=0.08)
    assert [key for key, one in found.items() if one.held_out] == [(4, 4), (4, 3), (4, 2)]
    assert 0 < found[16, 6].effective_weights < subject.size
    assert (found[16, 6].effective_tokens, found[16, 2].effective_tokens) == (13, 5)
    outcomes = {one.claim: one.held for one in experiment.predictions}
    assert outcomes["Information falls from 6 to 2 notes of context"] is True
    assert outcomes["The fitted capacity predicts the held-out settings"] is False


def test_layers_find_the_fact_after_the_embedding_and_rank_wrong_answers(
    subject, seguard, tmp_path
):
    experiment = protocols.layers(facts=4, questions=128, nli=ScriptedJudge(), progress=False)
    found = experiment.layers
    assert found.blocks[0].classifier_bits < 0.1 and found.blocks[-1].classifier_bits > 1.5
    assert found.noisy_blocks[-1].classifier_bits < found.blocks[-1].classifier_bits
    assert found.controls["last block, shuffled"].classifier_bits < 0.1
    assert list(found.signals) == ["entropy", "grounding", "hidden-state probe"]
    assert found.signals["entropy"].auroc > 0.7
    experiment.save(tmp_path / "layers.json")
    assert seguard("report", tmp_path / "layers.json", "--out", tmp_path / "a.html").status == 0
    assert (tmp_path / "a.html").read_text().count("<svg") == 3


def test_weights_are_really_rounded_and_pruned_and_can_be_restored(subject):
    matrices = [weights for weights in subject.network.parameters() if weights.ndim > 1]
    originals = [weights.detach().clone() for weights in matrices]
    for bits in (16, 8, 4):
        subject.alter(bits)
        for weights, original in zip(matrices, originals, strict=True):
            step = original.abs().amax(1, keepdim=True) / (2 ** (bits - 1) - 1)
            assert torch.allclose(weights / step, (weights / step).round(), atol=0.01)
            assert 0 < ((weights - original) / step).abs().max() <= 0.51
    subject.alter(None, kept=0.25)
    for weights, original in zip(matrices, originals, strict=True):
        assert weights.count_nonzero() == weights.numel() / 4
        assert weights[weights != 0].abs().min() > original[weights == 0].abs().max()
    subject.alter(None)
    assert all(map(torch.equal, matrices, originals, strict=True))


def test_the_participation_ratio_counts_directions():
    maps = torch.stack([torch.eye(5), torch.full((5, 5), 0.2)])
    assert participation_ratio(maps).tolist() == pytest.approx([5, 1])


def test_a_named_model_reads_the_prompt_as_text_and_is_refused_at_chance(tmp_path):
    folder = untrained(GPT2Config(vocab_size=18, n_embd=8, n_layer=1, n_head=2), tmp_path)
    questions = Questions.balanced(4, 128, seed=0)
    rows, ids = next(Subject.named(str(folder), QUIET).prompts(questions, 3))
    notes = notes_of([THINGS[thing] for thing in questions.things[rows[0]]], 3)
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    assert ids[0].tolist() == tokenizer.encode(f"{notes} {opening(0)}")
    for protocol in (protocols.stress, protocols.layers, protocols.pilot):
        with pytest.raises(SetupError, match="no better than chance"):
            protocol(folder, progress=False)
    with pytest.raises(SetupError, match="too few for 16 facts"):
        protocols.closed_world(folder, facts=16, progress=False)


def test_a_model_without_attention_is_refused(tmp_path):
    folder = untrained(MambaConfig(vocab_size=18, hidden_size=8, num_hidden_layers=1), tmp_path)
    with pytest.raises(SetupError, match="no attention maps"):
        protocols.stress(folder, facts=2, progress=False)


def test_format_1_is_reported_with_its_text_escaped_and_a_later_one_is_refused(seguard, tmp_path):
    saved, page = tmp_path / "pilot.json", tmp_path / "page.html"
    content = json.loads(FIXTURE.read_text("utf-8")) | {"subject": "<img src=x>"}
    saved.write_text(json.dumps(content, indent=1), "utf-8-sig", newline="\r\n")
    assert seguard("report", saved, "--out", page).status == 0
    text = page.read_text("utf-8")
    assert text.count("<svg") == 4 and "not supported" in text and "<img" not in text
    saved.write_text(json.dumps(content | {"format_version": 2}, sort_keys=True))
    assert "it has format 2" in seguard("report", saved, "--out", page).err
