"""Engines whose answer is built on the answers of others."""

import json

import pytest
from llama_index.core.indices.query.query_transform.base import StepDecomposeQueryTransform
from llama_index.core.query_engine import (
    MultiStepQueryEngine,
    RouterQueryEngine,
    SubQuestionQueryEngine,
)
from llama_index.core.question_gen import LLMQuestionGenerator
from llama_index.core.response_synthesizers import CompactAndRefine
from llama_index.core.retrievers import RecursiveRetriever
from llama_index.core.schema import IndexNode
from llama_index.core.selectors import LLMMultiSelector, LLMSingleSelector
from llama_index.core.tools import QueryEngineTool

from semantic_entropy_guard import Sampling
from tests.llamaindex.parts import (
    GUESS,
    POLICY,
    QUESTION,
    REPLY,
    SHIPPING,
    RetrieverQueryEngine,
    Scripted,
    Shelf,
    call,
    engine_of,
    guessing,
    listening,
    status_of,
    steady,
)

both_ways = pytest.mark.parametrize("method", ["query", "aquery"])
SUB_QUESTIONS = {"refunds": "What is the refund window?", "shipping": "Where do parcels ship from?"}


def saying(data):
    return Scripted(reply=lambda *_: json.dumps(data))


def tools(reply, wrap=lambda engine: engine, **settings):
    engines = {
        "refunds": wrap(engine_of(Scripted(reply=reply), POLICY, **settings)),
        "shipping": engine_of(Scripted(reply=lambda *_: "Leeds"), SHIPPING, **settings),
    }
    return [QueryEngineTool.from_defaults(e, name, name) for name, e in engines.items()]


def repeating():
    """Sure of whatever it is handed."""
    return Scripted(reply=lambda prompt, _: GUESS if GUESS in prompt else "30 days")


def sub_questions(tools, use_async=False):
    asked = [{"sub_question": text, "tool_name": name} for name, text in SUB_QUESTIONS.items()]
    generator = LLMQuestionGenerator.from_defaults(llm=saying(asked))
    return SubQuestionQueryEngine.from_defaults(
        tools, repeating(), generator, verbose=False, use_async=use_async
    )


def router(tools, *choices):
    chooser = saying([{"choice": choice, "reason": "It fits."} for choice in choices])
    selector = LLMMultiSelector if len(choices) > 1 else LLMSingleSelector
    return RouterQueryEngine(selector.from_defaults(llm=chooser), tools, llm=repeating()), chooser


def texts(response):
    return [node.text for node in response.source_nodes]


@both_ways
@pytest.mark.parametrize("choices", [(1,), (1, 2)])
@pytest.mark.parametrize(("reply", "shown"), [(steady, "30 days"), (guessing, REPLY)])
async def test_a_router_chooses_once(method, choices, reply, shown):
    (engine, chooser), (guard, verdicts) = router(tools(reply), *choices), listening()
    response = await call(guard.wrap(engine), method, QUESTION)
    assert (response.response, len(chooser.calls)) == (shown, 1)
    assert texts(response) == [POLICY, SHIPPING][: len(choices)]
    assert response.metadata["selector_result"].inds == [choice - 1 for choice in choices]
    assert POLICY in verdicts[-1].evidence[0]


@both_ways
@pytest.mark.parametrize("settings", [{}, {"streaming": True}, {"response_mode": "refine"}])
async def test_each_sub_answer_is_checked_with_its_own_question(method, settings):
    guard, verdicts = listening()
    engine = sub_questions(tools(steady, **settings), use_async=not settings)
    response = await call(guard.wrap(engine), method, QUESTION)
    assert (response.response, len(response.source_nodes)) == ("30 days", 4)
    assert [v.question for v in verdicts] == [*SUB_QUESTIONS.values(), QUESTION]
    assert [text.split("\n")[-1] for text in verdicts[-1].evidence] == [POLICY, SHIPPING]
    assert "30 days" not in str(verdicts[-1].prompt_text)
    assert response.metadata["semantic_entropy"]["id"] == verdicts[-1].id


@both_ways
async def test_a_guessed_sub_answer_withholds_all_and_shows_nowhere(method):
    safe = listening()[0].wrap(sub_questions(tools(guessing)), include_verdict=True)
    result = await call(safe, method, QUESTION)
    assert (result.output.response, result.verdict.question) == (REPLY, SUB_QUESTIONS["refunds"])
    assert texts(result.output) == [POLICY, SHIPPING]
    assert GUESS not in repr(result.output)


def test_a_real_passage_stays_though_it_holds_the_withheld_words():
    def reply(prompt, temperature):
        return guessing(prompt, temperature) if temperature else "30 days"

    response = listening(max_entropy=0.5)[0].wrap(sub_questions(tools(reply))).query(QUESTION)
    assert (response.response, texts(response)) == (REPLY, [POLICY, SHIPPING])


def test_a_multi_step_engines_metadata_loses_the_withheld_answer():
    asker = StepDecomposeQueryTransform(Scripted(reply=lambda *_: "refund window length"))
    for reply, questions in ((steady, 2), (guessing, 1)):
        inner, (guard, verdicts) = engine_of(Scripted(reply=reply)), listening()
        engine = MultiStepQueryEngine(inner, asker, CompactAndRefine(repeating()), num_steps=1)
        response = guard.wrap(engine).query(QUESTION)
        assert [v.question for v in verdicts] == ["refund window length", QUESTION][:questions]
        assert ("sub_qa" in response.metadata) == (reply is steady)
        assert GUESS not in repr(response)


def test_an_answer_that_a_retriever_hands_on_is_checked():
    shelf, inner = Shelf(), {"refunds": engine_of(Scripted(reply=guessing))}
    shelf.nodes = [IndexNode(text="Refunds", index_id="refunds")]
    retriever = RecursiveRetriever("root", {"root": shelf}, query_engine_dict=inner)
    engine = RetrieverQueryEngine.from_args(retriever, llm=repeating())
    result = listening()[0].wrap(engine, include_verdict=True).query(QUESTION)
    assert (result.verdict.status, len(set(result.verdict.samples))) == ("flagged", 3)
    assert GUESS not in repr(result.output)


@pytest.mark.parametrize(("reply", "status"), [(steady, "passed"), (guessing, "flagged")])
def test_nested_guards_check_once(reply, status):
    guard, verdicts = listening()
    engine, _ = router(tools(reply, guard.wrap), 1)
    response = guard.wrap(guard.wrap(engine)).query(QUESTION)
    assert (status_of(response), len(verdicts), texts(response)) == (status, 1, [POLICY])


def test_another_guard_further_in_does_not_lower_the_bar():
    lax, strict = listening(max_risk=1)[0], listening()[0]
    engine, _ = router(tools(guessing, lax.wrap), 1)
    response = strict.wrap(engine).query(QUESTION)
    assert (response.response, texts(response)) == (REPLY, [POLICY])


def test_an_answer_that_rests_on_a_skipped_one_does_not_look_checked():
    guard, _ = listening(sampling=Sampling(when=lambda case: case.question == QUESTION))
    assert status_of(guard.wrap(sub_questions(tools(guessing))).query(QUESTION)) != "passed"
    assert status_of(guard.wrap(sub_questions(tools(steady))).query(QUESTION)) == "skipped"
