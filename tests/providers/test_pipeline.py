"""langchain-huggingface's local classes, on a real model that was set up to decode greedily."""

from copy import copy

import pytest
import torch
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
from transformers import pipeline

from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.integrations.langchain.local_model import LocalChatModel
from tests.sampling.harness import case, checker, resampler, text_of

PROMPT = "The refund period of the Zorblax shop is"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def llm():
    greedy = {"do_sample": False, "top_k": 1, "max_new_tokens": 8}
    generator = pipeline("text-generation", MODEL, dtype=torch.float32, device="cpu", **greedy)
    generator.model.generation_config.forced_eos_token_id = generator.tokenizer.eos_token_id
    return HuggingFacePipeline(pipeline=generator, model_id=MODEL)


def test_two_networks_of_one_name_are_two_models(llm):
    other = copy(llm.pipeline)
    other.model = copy(other.model)
    models = (llm, llm.model_copy(), llm.model_copy(update={"pipeline": other}))
    first, same, second = (resampler(model).traits.model_key for model in models)
    assert first == same != second


@pytest.mark.parametrize("is_chat", [False, True], ids=["llm", "chat"])
async def test_samples_vary_and_no_text_holds_the_prompt(llm, is_chat):
    model = ChatHuggingFace(llm=llm, tokenizer=llm.pipeline.tokenizer) if is_chat else llm
    torch.manual_seed(0)
    answer = text_of(model.invoke(PROMPT))
    hot = checker(temperatures=[1.5] * 3)
    verdict = await hot.acheck(case(answer), resampler(model, question=PROMPT))
    assert PROMPT in answer
    assert not any(PROMPT in text for text in (verdict.answer, *verdict.samples))
    assert (len(set(verdict.samples)), verdict.temperature_control) == (3, "applied")
    assert text_of(model.invoke(PROMPT)) == answer


def test_a_sample_at_temperature_0_is_the_greedy_answer(llm):
    model = llm.bind(skip_prompt=True)
    answer = model.invoke(PROMPT)
    verdict = checker(temperatures=[0, 1]).check(case(answer), resampler(model, question=PROMPT))
    assert verdict.samples[0] == answer.strip()


@pytest.mark.parametrize(
    ("rules", "kept"),
    [({}, 0), ({"stop_strings": ["zzz"]}, 0), ({"stop_strings": list("aeiou0123456789")}, 1)],
)
def test_samples_that_run_out_of_tokens_are_no_agreement(llm, rules, kept):
    unforced = {"forced_eos_token_id": None, "max_new_tokens": 4, "min_new_tokens": 4}
    model = llm.bind(pipeline_kwargs=unforced | rules | {"tokenizer": llm.pipeline.tokenizer})
    verdict = checker(temperatures=[0.01]).check(case(), resampler(model, question=PROMPT))
    assert len(verdict.samples) == kept
    assert kept or "cut off" in verdict.reason


def test_calls_to_a_pipeline_take_turns(llm):
    again = resampler(llm, {"max_concurrency": 8})
    assert again.traits.max_concurrency == 1
    assert checker().head_start(again) is None


def test_a_greedy_guess_is_flagged_by_the_default_judge(llm):
    prompt = "The surname of the first mayor of Zorblaxville was"
    model = llm.bind(skip_prompt=True)
    torch.manual_seed(0)
    guess = Case("Who was the first mayor of Zorblaxville?", Generation(model.invoke(prompt)))
    assert build_checker().check(guess, resampler(model, question=prompt)).status == "flagged"


def test_the_local_chat_model_queues_off_the_clock():
    traits = resampler(LocalChatModel(model_name=MODEL)).traits
    assert (traits.max_concurrency, traits.temperature_control) == (1, "applied")
