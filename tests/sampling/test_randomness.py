"""Caches, seeds and greedy decoding must not make a guess look certain."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import BaseChatModel, FakeListChatModel, FakeListLLM
from langchain_core.messages import AIMessage

from semantic_entropy_guard import Sampling, SetupError
from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.integrations.langchain.replay.resampler import SAMPLE_TAG
from semantic_entropy_guard.sampling.draw import PROBE
from tests.sampling import harness
from tests.sampling.harness import GUESSES, QUESTION, Scripted, Untunable, in_turn


class Guesser(Scripted):
    """Says "30 days" under any setting that would make a real model repeat itself."""

    seed: int | None = None
    top_k: int | None = None
    top_p: float = 1.0
    do_sample: bool = True
    num_beams: int = 1

    def _answer(self, messages, arguments):
        s = vars(self) | arguments
        greedy = not s["temperature"] or s["top_k"] == 1 or s["top_p"] < 0.1 or s["num_beams"] > 1
        self.calls.append(s["temperature"])
        repeats = greedy or s["seed"] is not None or not s["do_sample"]
        return "30 days" if repeats else GUESSES[len(self.calls)]


def sure_but_random():
    numbers = count()
    return Untunable(
        reply=lambda _, prompt, __: str(next(numbers)) if prompt == PROBE else "30 days"
    )


@pytest.mark.parametrize("bound", [False, True], ids=["field", "argument"])
@pytest.mark.parametrize(
    "setting",
    [
        {"temperature": 0},
        {"seed": 0},
        {"top_k": 1},
        {"top_p": 0.01},
        {"do_sample": False},
        {"num_beams": 4},
    ],
    ids=str,
)
def test_a_guess_is_flagged_whatever_the_decoding(setting, bound):
    model = Guesser().bind(**setting) if bound else Guesser(**setting)
    verdict = harness.check(model)
    assert (verdict.status, verdict.temperature_control) == ("flagged", "applied")
    assert model.invoke(QUESTION).text == "30 days"
    assert setting.items() <= (model.kwargs if bound else vars(model)).items()


def test_a_seed_that_cannot_be_empty_is_new_for_each_sample():
    class Seeded(Scripted):
        seed: int = 7

    verdict = harness.check(Seeded(reply=lambda model, *_: f"{model.seed + 0} days"))
    assert len(set(verdict.samples)) == len(verdict.samples) >= 3


@pytest.mark.parametrize("is_global", [False, True], ids=["own", "global"])
def test_a_cache_is_neither_read_nor_written(check, is_global, request):
    cache = InMemoryCache()
    model = Scripted(reply=in_turn("30 days", *GUESSES), cache=None if is_global else cache)
    if is_global:
        set_llm_cache(cache)
        request.addfinalizer(lambda: set_llm_cache(None))
    assert check(model, model.invoke(QUESTION).text).status == "flagged"
    assert (len(cache._cache), model.invoke(QUESTION).text) == (1, "30 days")


def test_a_wrapped_models_cache_and_seed_are_cleared_too():
    class Wrapper(Scripted):
        inner: BaseChatModel

    inner = Guesser(seed=1, cache=InMemoryCache())
    model = Wrapper(inner=inner, reply=lambda model, prompt, _: model.inner.invoke(prompt))
    assert harness.check(model, model.invoke(QUESTION).text).status == "flagged"


def test_explicit_temperatures_get_one_sample_each(check):
    model = Guesser()
    verdict = check(model, temperatures=[0.3, 0.7, 0.7, 1.5])
    assert tuple(sorted(model.calls)) == verdict.temperatures == (0.3, 0.7, 0.7, 1.5)


def test_a_model_that_never_varies_is_unverified_and_probed_once(check):
    model = Untunable()
    first, second = check(model), check(model)
    assert first.status == second.status == "unverified"
    assert "repeats itself" in second.reason
    assert (first.usage.llm_calls, second.usage.llm_calls, model.calls.count(PROBE)) == (6, 3, 3)


def test_a_model_that_is_sure_but_random_passes(check):
    assert check(Untunable()).status == "unverified"  # its result must not carry over
    verdict = check(sure_but_random())
    assert (verdict.status, verdict.temperature_control) == ("passed", "unknown")


def test_a_probe_does_not_vouch_for_another_object_of_the_same_name():
    class Named(Untunable):
        model_name: str = "house-model"

    assert harness.check(Named(reply=sure_but_random().reply)).status == "passed"
    assert harness.check(Named()).status == "unverified"


def test_the_probe_notices_a_cache_that_gives_new_ids():
    stored = {QUESTION: "30 days"}
    model = Untunable(reply=lambda m, prompt, _: stored.setdefault(prompt, str(len(m.calls))))
    assert "repeats itself" in harness.check(model).reason


def test_requests_at_the_same_time_share_one_probe(check):
    model = sure_but_random()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: check(model).status, range(8))) == {"passed"}
    assert model.calls.count(PROBE) == 2


@pytest.mark.parametrize(
    "model", [Scripted(), Untunable(reply=in_turn("30 days", "30 days.", "30 Days"))]
)
def test_no_probe_where_the_temperature_is_applied_or_samples_vary(model):
    assert harness.check(model).status == "passed"
    assert PROBE not in model.calls


def test_max_calls_counts_the_probe_and_a_failed_probe_is_not_remembered(check):
    model = sure_but_random()
    verdict = check(model, sampling=Sampling(max_calls=4))
    assert (verdict.status, len(model.calls)) == ("unverified", 4)
    assert "max_calls=4" in verdict.reason
    assert check(model).status == "passed"


def test_the_probe_is_not_forced_into_the_answers_shape():
    numbers = count()
    model = Untunable(
        reply=lambda _, __, given: "30 days" if "tools" in given else str(next(numbers))
    )
    assert harness.check(model.bind(tools=[{"name": "period"}])).status == "passed"


def test_a_model_that_takes_no_temperature_argument_is_asked_without(check):
    def reply(model, prompt, arguments):
        return (lambda: GUESSES[len(model.calls)])(**arguments)

    verdict = check(Untunable(reply=reply))
    assert (verdict.status, verdict.temperatures) == ("flagged", ())


@pytest.mark.parametrize(("answer_id", "counted"), [("same", 0), (None, 1)])
def test_repeated_response_ids_are_not_samples(check, answer_id, counted):
    model = Scripted(reply=lambda *_: AIMessage("30 days", response_metadata={"id": "same"}))
    verdict = check(model, Generation("30 days", response_id=answer_id))
    assert (verdict.status, len(verdict.samples), len(model.calls)) == ("unverified", counted, 3)
    assert "repeated ids" in verdict.reason


@pytest.mark.parametrize("double", [FakeListChatModel, FakeListLLM])
def test_langchains_own_doubles_work_and_are_left_alone(check, double):
    model = double(responses=GUESSES)
    verdict = check(model)
    assert (verdict.status, model.i) == ("flagged", 0)
    assert len(set(verdict.samples)) > 1


def test_samples_are_traced_with_their_tags_and_settings(check):
    class Traced(Scripted):
        @classmethod
        def is_lc_serializable(cls):
            return True

    runs = []

    class Tracer(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, *, tags, **kwargs):
            runs.append((serialized["kwargs"]["temperature"], set(tags)))

    model = Traced(temperature=0.1)
    model.invoke(QUESTION)
    check(model, config={"callbacks": [Tracer()], "tags": ["mine"]}, temperatures=[0.8])
    assert runs == [(0.8, {"mine", "nostream", SAMPLE_TAG})]


def test_what_is_not_a_model_is_refused():
    with pytest.raises(SetupError, match="llm="):
        harness.resampler(object())
