import itertools
import re
import threading

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import SimpleChatModel
from langchain_core.output_parsers import StrOutputParser

from semantic_entropy_guard import Sampling, SemanticEntropyGuard, SetupError
from semantic_entropy_guard.integrations.langchain.replay.resampler import SAMPLE_TAG
from semantic_entropy_guard.sampling.draw import PROBE
from tests.support import scripted_guard
from tests.test_llm_judge import Replying

FACTS = {
    "Ada Quill was born in Leeds.": ("Where was Ada Quill born?", "Leeds"),
    "She studied chemistry at university.": ("What did Ada Quill study?", "chemistry"),
    "Her first novel appeared in 1962.": ("When did Ada Quill's first novel appear?", "1962"),
}
ANSWER = " ".join(FACTS)
KNOWN = dict(FACTS.values())


def model(answer=KNOWN.get, extract=None, **fields):
    numbers = itertools.count()

    def reply(prompt):
        if prompt == PROBE:
            return str(next(numbers))
        if sentence := re.search('this sentence alone: "(.*)"', prompt):
            question, expected = FACTS[sentence[1]]
            listed = f"1. **Fact:** {sentence[1]}\nQUESTION: {question}\nANSWER: {expected}"
            return listed if extract is None else extract
        asked = re.search('Question: "(.*)"', prompt)
        return answer(asked[1]) if asked else ANSWER

    return Replying(reply=reply, **fields)


def guessing():
    years = itertools.count(1970)
    return lambda question: str(next(years)) if "When" in question else KNOWN[question]


def check(llm, answer=ANSWER, evidence=None, make=scripted_guard, **settings):
    guard = make(factoids=llm, **settings)
    return guard.score(
        question="Who is Ada Quill?", answer=answer, samples=[answer] * 3, evidence=evidence
    )


def test_known_facts_pass_and_every_call_is_counted_and_tagged():
    llm = model()
    verdict = check(llm)
    assert verdict.status == "passed"
    assert verdict.usage.llm_calls == len(llm.calls) >= 3 + 3 * 3
    assert verdict.usage.tokens == 10 * len(llm.calls)
    assert all({"nostream", SAMPLE_TAG} <= set(tags) for _, tags, _ in llm.calls)


@pytest.mark.parametrize("make", [scripted_guard, SemanticEntropyGuard])
def test_a_guessed_fact_is_flagged_with_its_span_despite_a_cache(make):
    text = f"<think>Hmm.</think>{ANSWER}"
    verdict = check(model(guessing(), cache=InMemoryCache()), text, make=make)
    assert verdict.status == "flagged"
    (worst,) = [claim for claim in verdict.claims if claim.risk > 0.5]
    assert text[slice(*worst.span)] == "Her first novel appeared in 1962."
    assert sorted(worst.alternatives) == ["1970", "1971", "1972"]
    assert "1962" in verdict.reason and "asked again" in verdict.reason


def test_questions_come_with_the_evidence_which_still_overrules_the_answers():
    llm = model()
    verdict = check(llm, evidence=ANSWER.replace("1962", "1975"))
    assert verdict.status == "flagged"
    assert "evidence" in verdict.reason
    questions = [prompt for prompt, _, _ in llm.calls if "Question: " in prompt]
    assert len(questions) == 9
    assert all("1975" in prompt and "1962" not in prompt for prompt in questions)


def fail(_):
    raise ValueError("down")


@pytest.mark.parametrize(
    "settings",
    [
        {"extract": ""},
        {"extract": "NONE"},
        {"extract": "Sure! Here are the facts."},
        {"extract": "FACT: Ada Quill wrote.\nQUESTION: Who wrote?"},
        {"extract": "FACT: The Eiffel Tower opened.\nQUESTION: What opened?\nANSWER: a tower"},
        {"answer": lambda _: ""},
        {"answer": fail},
    ],
)
def test_an_unusable_model_never_passes_an_answer(settings):
    verdict = check(model(**settings))
    assert verdict.status == "unverified"
    assert "factoid model" in verdict.reason
    assert verdict.usage.llm_calls > 0


def test_a_model_that_cannot_vary_proves_nothing():
    class Greedy(SimpleChatModel):
        @property
        def _llm_type(self):
            return "greedy"

        def _call(self, messages, *args, **kwargs):
            return model().reply(messages[-1].text)

    assert "repeats itself" in check(Greedy()).reason


def test_a_model_that_hangs_is_given_up_at_max_seconds():
    released = threading.Event()
    verdict = check(model(lambda _: str(released.wait(30))), sampling=Sampling(max_seconds=1))
    released.set()
    assert verdict.status == "unverified"
    assert "max_seconds" in verdict.reason


def test_an_answer_that_needs_too_many_calls_gets_none():
    llm = model()
    verdict = check(llm, " ".join([ANSWER] * 101))
    assert (verdict.status, llm.calls) == ("unverified", [])
    assert "300 calls" in verdict.reason


def test_a_short_answer_costs_no_call():
    llm = model()
    assert (check(llm, "A novelist").status, llm.calls) == ("passed", [])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"factoids": model(), "sampling": Sampling(max_calls=5)}, "max_calls"),
        ({"factoids": model(), "max_entropy": 0.3}, "max_entropy"),
        ({"factoids": True}, "LangChain chat model"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(SetupError, match=cause):
        scripted_guard(**settings)


async def test_a_chain_can_lend_its_own_model_one_call_at_a_time():
    llm = model(guessing())
    safe = scripted_guard(factoids=llm).wrap(llm | StrOutputParser(), include_verdict=True)
    config = {"max_concurrency": 1}
    for result in (safe.invoke("Who is Ada?", config), await safe.ainvoke("Who is Ada?", config)):
        assert result.verdict.status == "flagged"
        assert "1962" not in result.output
