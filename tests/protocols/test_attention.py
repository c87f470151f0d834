"""Attention mass in an audit, on real architectures with random weights."""

import pytest
import torch
from langchain_huggingface import HuggingFacePipeline
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    LlamaConfig,
    PreTrainedTokenizerFast,
    T5Config,
    pipeline,
)

from semantic_entropy_guard.integrations.langchain.local_model import LocalChatModel
from semantic_entropy_guard.integrations.langchain.replay.hf_attention import attention_on
from tests.audit.world import FRAMEWORKS, chain, questions
from tests.support import scripted_guard

WORDS = ["unknown", "red", "green", "blue", "black", "white", "grey", "end"]
PROMPT, EVIDENCE, ANSWER = "red green blue black white grey", "green blue", "white red red"


@pytest.fixture(scope="module")
def tokenizer():
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "unknown"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=words)


@pytest.fixture(scope="module")
def causal():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=8, num_hidden_layers=2, initializer_range=0.4, **sizes)
    network = AutoModelForCausalLM.from_config(config).eval()
    network.generation_config.update(eos_token_id=7, forced_eos_token_id=7, min_new_tokens=1)
    return network


def test_the_mass_is_that_in_the_whole_maps_and_the_model_is_left_as_it_was(tokenizer, causal):
    mass, token_share = attention_on(tokenizer, causal, PROMPT, [EVIDENCE], ANSWER)
    assert causal.config._attn_implementation == "sdpa"
    causal.set_attn_implementation("eager")
    output = causal(**tokenizer(f"{PROMPT} {ANSWER}", return_tensors="pt"), output_attentions=True)
    causal.set_attn_implementation("sdpa")
    rows = torch.cat(output.attentions)[:, :, 5:8, :6]
    assert mass == pytest.approx((rows[..., 1:3].sum(-1) / rows.sum(-1)).mean().item(), abs=1e-5)
    assert token_share == pytest.approx(2 / 6) and mass != pytest.approx(token_share, abs=1e-3)


def test_an_encoder_decoder_with_even_attention_gives_the_token_share(tokenizer):
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=8, decoder_start_token_id=0, **sizes)
    network = AutoModelForSeq2SeqLM.from_config(config).eval()
    network.decoder.block[0].layer[1].EncDecAttention.q.weight.data.zero_()
    shares = attention_on(tokenizer, network, PROMPT, [EVIDENCE], ANSWER)
    assert shares == pytest.approx((2 / 6, 2 / 6))


@pytest.mark.parametrize("kind", ["own", "pipeline"])
def test_it_reaches_the_audit_of_a_local_model(tokenizer, causal, tmp_path, kind):
    if kind == "own":
        causal.save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        llm = LocalChatModel(model_name=str(tmp_path), max_new_tokens=2)
    else:
        generator = pipeline("text-generation", causal, tokenizer=tokenizer, max_new_tokens=2)
        llm = HuggingFacePipeline(pipeline=generator, model_id="random")
    torch.manual_seed(0)
    audit = scripted_guard().audit(chain(llm), questions(2), leave_one_out=0, progress=False)
    found = audit.to_dict()["pipelines"][0]["findings"]
    attention = found["context_use"]["attention"]
    assert attention["questions"] == 2 and "attention" not in found["absent"]
    assert 0 < attention["mass"]["value"] < 1 and 0.5 < attention["token_share"] < 1
    assert "Attention on evidence" in str(audit)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_it_is_absent_with_the_reason_for_other_models(framework):
    model, build = FRAMEWORKS[framework]
    audit = scripted_guard().audit(build(model()), questions(1), leave_one_out=0, progress=False)
    assert audit.findings.context_use.attention is None
    assert "attention on evidence: it is read only from a local Hugging Face model" in str(audit)
