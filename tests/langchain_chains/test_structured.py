"""A structured answer is compared as its JSON."""

import itertools
import json
import pickle

import pytest
from langchain_core.output_parsers import (
    CommaSeparatedListOutputParser,
    JsonOutputParser,
    PydanticOutputParser,
    PydanticToolsParser,
)
from pydantic import BaseModel

from semantic_entropy_guard import HallucinationError, Sampling
from tests.langchain_chains.parts import (
    GUESS,
    QUESTION,
    REPLY,
    Chat,
    guesses,
    saying,
    tool_call,
)
from tests.support import scripted_guard


class Refund(BaseModel):
    """A refund policy."""

    window: str


def as_tool(window):
    return tool_call("Refund", window=window)


def as_json(window):
    return json.dumps({"window": window})


def as_markdown(window):
    return f"Here it is:\n```json\n{as_json(window)}\n```"


# How the model writes it, what reads it, and whether a schema can be known.
MODES = {
    "tool calling": (as_tool, lambda llm: llm.with_structured_output(Refund), True),
    "with raw": (as_tool, lambda llm: llm.with_structured_output(Refund, include_raw=True), True),
    "schema dict": (
        as_tool,
        lambda llm: llm.with_structured_output(Refund.model_json_schema()),
        True,
    ),
    "tools parser": (
        as_tool,
        lambda llm: llm.bind_tools([Refund]) | PydanticToolsParser(tools=[Refund]),
        True,
    ),
    "json mode": (
        as_json,
        lambda llm: llm.bind(response_format={"type": "json_object"}) | JsonOutputParser(),
        False,
    ),
    "json parser": (as_markdown, lambda llm: llm | JsonOutputParser(), False),
    "pydantic parser": (
        as_markdown,
        lambda llm: llm | PydanticOutputParser(pydantic_object=Refund),
        True,
    ),
}
WAYS = {"pipe": lambda chain, guard: chain | guard, "wrap": lambda chain, guard: guard.wrap(chain)}


def guessing(write):
    numbers = itertools.count(101)
    return Chat(script=lambda _: write(f"{next(numbers)} {GUESS} weeks"))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("mode", MODES)
def test_a_sure_structure_is_delivered(mode, way):
    write, read, has_schema = MODES[mode]
    cases, verdicts = [], []
    guard = scripted_guard(
        sampling=Sampling(when=lambda case: not cases.append(case)), on_verdict=verdicts.append
    )
    chain = WAYS[way](read(Chat(script=lambda _: write("30 days"))), guard)
    assert "30 days" in repr(chain.invoke(QUESTION))
    assert "30 days" in repr(list(chain.stream(QUESTION)))
    assert [verdict.status for verdict in verdicts] == ["passed"] * 2
    assert {verdicts[0].answer, *verdicts[0].samples} == {as_json("30 days")}
    assert list((cases[0].schema or {}).get("properties", ())) == ["window"] * has_schema


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("mode", MODES)
def test_a_guessed_structure_raises_as_no_reply_fits(mode, way):
    write, read, _ = MODES[mode]
    with pytest.raises(HallucinationError) as raised:
        WAYS[way](read(guessing(write)), scripted_guard()).invoke(QUESTION)
    assert raised.value.verdict.status == "flagged"
    assert GUESS not in str(raised.value)


@pytest.mark.parametrize("mode", MODES)
def test_with_the_verdict_nothing_raises_and_nothing_leaks(mode):
    write, read, _ = MODES[mode]
    result = scripted_guard().wrap(read(guessing(write)), include_verdict=True).invoke(QUESTION)
    assert result.verdict.status == "flagged"
    assert GUESS not in repr(result.output)


@pytest.mark.parametrize("mode", ["tool calling", "tools parser", "json mode"])
def test_a_guarded_model_checks_structures_too(mode):
    write, read, _ = MODES[mode]
    guard = scripted_guard()
    assert "30 days" in repr(
        read(guard.wrap(Chat(script=lambda _: write("30 days")))).invoke(QUESTION)
    )
    with pytest.raises(HallucinationError):
        read(guard.wrap(guessing(write))).invoke(QUESTION)


def test_a_text_field_taken_from_a_structure_is_replaced():
    chain = guessing(as_tool).with_structured_output(Refund) | (lambda refund: refund.window)
    assert scripted_guard().wrap(chain).invoke(QUESTION) == REPLY


def test_a_function_can_supply_a_structure():
    guard = scripted_guard(on_flag=lambda verdict: Refund(window="unknown"))
    chain = guessing(as_tool).with_structured_output(Refund) | guard
    assert chain.invoke(QUESTION) == Refund(window="unknown")


def test_lists_and_numbers_are_traced_to_their_call():
    guard, split = scripted_guard(), CommaSeparatedListOutputParser()
    assert (saying("red, green") | split | guard).invoke("Which colours?") == ["red", "green"]
    assert (saying("30") | (lambda message: int(message.text)) | guard).invoke(QUESTION) == 30
    with pytest.raises(HallucinationError):
        (Chat(script=guesses("red, {}")) | split | guard).invoke("Which colours?")


def extractor():
    guess = guessing(as_tool).script
    return Chat(script=lambda m: guess(m) if "torn" in m[-1].text else as_tool("30 days"))


DOCUMENTS, WHOLE = ["torn", *["whole"] * 4], [Refund(window="30 days")] * 4
ONE_BY_ONE = {"max_concurrency": 1}  # so that the rest are yet to start when the first is flagged


@pytest.mark.parametrize("way", WAYS)
async def test_one_flagged_document_leaves_the_rest_of_a_batch(way):
    chain = WAYS[way](extractor().with_structured_output(Refund), scripted_guard())
    with pytest.raises(HallucinationError) as in_sync:
        chain.batch(DOCUMENTS, ONE_BY_ONE)
    with pytest.raises(HallucinationError) as in_async:
        await chain.abatch(DOCUMENTS, ONE_BY_ONE)
    for first, *rest in (
        in_sync.value.results,
        pickle.loads(pickle.dumps(in_async.value)).results,
        chain.batch(DOCUMENTS, return_exceptions=True),
    ):
        assert (first.verdict.status, rest) == ("flagged", WHOLE)


async def test_results_as_they_complete_come_before_the_error():
    chain, results = scripted_guard().wrap(extractor()).with_structured_output(Refund), []
    with pytest.raises(HallucinationError):
        for _, result in chain.batch_as_completed(DOCUMENTS, ONE_BY_ONE):
            results.append(result)
    with pytest.raises(HallucinationError):
        async for _, result in chain.abatch_as_completed(DOCUMENTS, ONE_BY_ONE):
            results.append(result)
    assert results == WHOLE * 2
