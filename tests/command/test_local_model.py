import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from semantic_entropy_guard import SetupError
from semantic_entropy_guard.integrations.langchain.local_model import load_model

FRANCE = "What is the capital of France?"


@pytest.fixture(scope="module")
def causal():
    return load_model("HuggingFaceTB/SmolLM2-135M-Instruct")


def test_a_causal_model_returns_only_its_answer_with_usage(causal):
    reply = causal.invoke(FRANCE, max_new_tokens=12)
    usage, logprobs = reply.usage_metadata, reply.response_metadata["logprobs"]["content"]
    assert "Paris" in reply.text and FRANCE not in reply.text
    assert usage["total_tokens"] == usage["input_tokens"] + len(logprobs)
    assert all(token["logprob"] <= 0 for token in logprobs)


def test_a_cut_off_answer_says_so(causal):
    reply = causal.invoke(FRANCE, max_new_tokens=2)
    assert reply.response_metadata["finish_reason"] == "length"
    assert reply.usage_metadata["output_tokens"] == 2


def test_a_stop_marker_ends_the_answer(causal):
    reply = causal.invoke(FRANCE, max_new_tokens=8, stop=["France"])
    assert (reply.text, reply.response_metadata["finish_reason"]) == ("The capital of", "stop")


def test_a_prompt_past_the_context_is_refused(causal):
    with pytest.raises(ValueError, match="tokens, but"):
        causal.invoke("word " * 9000)


def test_seq2seq_is_greedy_at_zero_and_samples_above_it_across_threads():
    greedy = load_model("google/flan-t5-base")
    hot = greedy.model_copy(update={"temperature": 1.0, "max_new_tokens": 6})
    with ThreadPoolExecutor(4) as pool:
        steady = list(pool.map(greedy.invoke, ["Is the sky blue? Yes or no."] * 2))
        varied = list(pool.map(hot.invoke, ["Who founded the town of Quillmere?"] * 4))
    assert steady[0].text == steady[1].text
    assert steady[0].response_metadata["finish_reason"] == "stop"
    assert len({reply.text for reply in varied}) > 1


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(SetupError, match=tmp_path.name):
        load_model(str(tmp_path))


def test_a_model_that_writes_no_text_is_refused():
    with pytest.raises(SetupError, match="not a language model"):
        load_model("sentence-transformers/all-MiniLM-L6-v2")


@pytest.mark.parametrize(
    ("module", "command"),
    [("langchain.chat_models", "pip install langchain"), ("langchain_groq", "langchain-groq")],
)
def test_a_missing_package_names_its_install_command(monkeypatch, module, command):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SetupError, match=command):
        load_model("groq:some-model")
