"""The shadow handler and the evaluator."""

import pytest
from llama_index.core.evaluation import BatchEvalRunner
from llama_index.core.instrumentation import get_dispatcher

from semantic_entropy_guard import Sampling
from semantic_entropy_guard.integrations.llamaindex import SemanticEntropyEvaluator, ShadowHandler
from semantic_entropy_guard.integrations.llamaindex.capture import recorder
from tests.llamaindex.parts import (
    GUESS,
    POLICY,
    QUESTION,
    SHIPPING,
    Scripted,
    call,
    engine_of,
    guessing,
    listening,
    tokens_of,
)
from tests.llamaindex.test_chat_engines import ENGINES, history
from tests.support import scripted_guard


@pytest.fixture
def flushed():
    """Installs a handler, and gives a function for its verdicts so far."""
    guard, verdicts = listening()
    handler = ShadowHandler(guard)
    get_dispatcher().add_span_handler(handler)
    yield lambda: guard.flush() and verdicts
    root = get_dispatcher()
    root.span_handlers = [other for other in root.span_handlers if other is not handler]
    assert (handler._reviews, recorder._open, recorder.scope.get()) == ({}, {}, None)


@pytest.mark.parametrize("method", ["query", "aquery"])
@pytest.mark.parametrize("streaming", [False, True])
async def test_a_query_is_checked_and_left_alone(flushed, method, streaming):
    llm = Scripted(reply=guessing)
    engine = engine_of(llm, POLICY, SHIPPING, streaming=streaming, response_mode="refine")
    response = await call(engine, method, QUESTION)
    assert ("".join(await tokens_of(response)) if streaming else response.response) == GUESS
    [verdict] = flushed()
    assert (verdict.status, verdict.answer, len(verdict.evidence)) == ("flagged", GUESS, 2)
    assert len(llm.samples) == 6


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize("method", ["chat", "achat", "stream_chat", "astream_chat"])
async def test_a_chat_is_checked_and_left_alone(flushed, kind, method):
    engine = ENGINES[kind](Scripted(reply=guessing))
    response = await call(engine, method, QUESTION)
    if "stream" in method:
        await tokens_of(response)
    assert [(v.status, v.question) for v in flushed()] == [("flagged", QUESTION)]
    assert history(engine) == [QUESTION, GUESS]


def test_guarded_engines_and_failed_queries_are_left_out(flushed):
    llm = Scripted()
    scripted_guard().wrap(engine_of(llm)).query(QUESTION)
    with pytest.raises(ZeroDivisionError):
        engine_of(Scripted(reply=lambda *_: 1 / 0)).query(QUESTION)
    assert (flushed(), len(llm.samples)) == ([], 3)


def test_the_evaluator_answers_again_from_the_contexts():
    llm = Scripted()
    evaluator = SemanticEntropyEvaluator(scripted_guard(), llm)
    result = evaluator.evaluate_response(QUESTION, engine_of(llm).query(QUESTION))
    assert result.passing
    assert result.score > 0.5
    assert [POLICY in prompt for prompt in llm.samples] == [True] * 3
    assert evaluator.evaluate(QUESTION, "30 days").passing
    with pytest.raises(ValueError, match="query and a response"):
        evaluator.evaluate(QUESTION)


async def test_the_evaluator_in_a_batch():
    models = {"guessing": Scripted(reply=guessing), "broken": Scripted(reply=lambda *_: [][0])}
    evaluators = {n: SemanticEntropyEvaluator(scripted_guard(), m) for n, m in models.items()}
    results = await BatchEvalRunner(evaluators).aevaluate_response_strs(
        [QUESTION], [GUESS], [[POLICY]]
    )
    [guessed], [broken] = results["guessing"], results["broken"]
    assert (guessed.passing, guessed.invalid_result, guessed.score < 0.5) == (False, False, True)
    assert (broken.passing, broken.invalid_result, broken.score) == (False, True, None)


def test_the_evaluator_passes_no_answer_that_it_skipped():
    guard = scripted_guard(sampling=Sampling(when=lambda case: False))
    result = SemanticEntropyEvaluator(guard, Scripted()).evaluate(QUESTION, GUESS, [POLICY])
    assert (result.passing, result.invalid_result) == (False, True)
