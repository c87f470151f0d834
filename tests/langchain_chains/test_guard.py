"""Actions, options, bad input, and what a guard shares with the rest of an application."""

import asyncio
import gc
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import ConfigurableField, RunnableBranch, RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from semantic_entropy_guard import HallucinationError, SetupError
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from tests.langchain_chains.parts import (
    GUESS,
    POLICY,
    PROMPT,
    QUESTION,
    REPLY,
    SURE,
    Chat,
    Completion,
    Retriever,
    guesses,
    guessing,
    prompted,
    rag,
    saying,
    sure,
    tool_call,
    watched,
)
from tests.support import scripted_guard


def answers_once():
    """A model whose samples all fail, which leaves its answer unverified."""

    def script(_):
        if len(llm.calls) > 1:
            raise PermissionError
        return SURE

    llm = Chat(script=script)
    return llm


@pytest.mark.parametrize(
    ("settings", "flagged", "unverified"),
    [
        ({}, REPLY, REPLY),
        ({"reply": "Ask a person."}, "Ask a person.", "Ask a person."),
        ({"on_flag": "pass"}, f"101 {GUESS} weeks", REPLY),
        ({"on_unverified": "pass"}, REPLY, SURE),
        ({"on_flag": lambda verdict: f"<{verdict.status}>"}, "<flagged>", "<unverified>"),
    ],
)
def test_actions(settings, flagged, unverified):
    guard = scripted_guard(**settings)
    assert (rag(guessing()) | guard).invoke(QUESTION) == flagged
    assert (rag(answers_once()) | guard).invoke(QUESTION) == unverified


def test_raising_gives_the_verdict_but_include_verdict_never_raises():
    guard = scripted_guard(on_flag="raise")
    with pytest.raises(HallucinationError) as raised:
        (rag(guessing()) | guard).invoke(QUESTION)
    assert GUESS in raised.value.verdict.answer
    result = guard.wrap(rag(guessing()), include_verdict=True).invoke(QUESTION)
    assert (result.output, result.verdict.status) == (REPLY, "flagged")


def test_a_replaced_message_keeps_nothing_of_the_guess():
    guess = guesses()

    def script(messages):
        text = guess(messages)
        blocks = [{"type": "reasoning", "reasoning": text}, {"type": "text", "text": text}]
        extras = {"additional_kwargs": {"parsed": text}, "response_metadata": {"raw": text}}
        return AIMessage(blocks, id=f"resp_{text}", **extras)

    guard, verdicts = watched()
    message = guard.wrap(Chat(script=script)).invoke(QUESTION)
    assert GUESS not in message.model_dump_json()
    assert message.response_metadata["semantic_entropy"] == verdicts[0].summary()
    assert (message.text, message.usage_metadata["total_tokens"]) == (REPLY, 10)


@pytest.mark.parametrize(
    "write",
    [
        lambda thought: f"{thought}</think>{SURE}",
        lambda thought: AIMessage(
            [{"type": "reasoning", "reasoning": thought}, {"type": "text", "text": SURE}]
        ),
    ],
)
def test_only_the_answer_is_compared_and_not_the_reasoning(write):
    think, (guard, verdicts) = guesses(), watched()
    assert (rag(Chat(script=lambda m: write(think(m)))) | guard).invoke(QUESTION).endswith(SURE)
    assert (verdicts[0].status, set(verdicts[0].samples)) == ("passed", {SURE})


def test_a_refusal_is_delivered_without_samples():
    llm, (guard, verdicts) = saying("I don't know."), watched()
    assert (rag(llm) | guard).invoke(QUESTION) == "I don't know."
    assert (verdicts[0].status, len(llm.calls)) == ("declined", 1)


def test_a_wrapped_models_tool_call_is_checked_as_a_call():
    llm, (guard, verdicts) = Chat(script=lambda _: tool_call("search", q="refunds")), watched()
    result = guard.wrap(llm.bind(tools=[{}]), include_verdict=True).invoke(QUESTION)
    assert (result.verdict.status, result.verdict.metadata["tools"]) == ("passed", ["search"])
    assert result.output.tool_calls
    assert verdicts == [result.verdict]


@pytest.mark.parametrize("kind", [Chat, Completion])
async def test_a_cache_does_not_make_a_guess_look_sure(kind):
    cache, (guard, verdicts) = InMemoryCache(), watched()
    llm = guessing(kind, cache=cache)
    chain = rag(llm) | guard
    outputs = [chain.invoke(QUESTION), await chain.ainvoke(QUESTION), *chain.batch([QUESTION] * 2)]
    assert outputs == [REPLY] * 4
    assert {(v.status, v.answer) for v in verdicts} == {("flagged", f"101 {GUESS} weeks")}
    assert (llm.cache, llm.temperature, len(cache._cache)) == (cache, 0.0, 1)


@pytest.mark.parametrize(
    ("texts", "evidence"),
    [([], ()), ([POLICY, POLICY], (POLICY,)), ([POLICY, "Unused."], (POLICY,))],
)
def test_evidence_is_each_passage_that_reached_the_prompt(texts, evidence):
    context = Retriever(texts=texts) | (
        lambda found: [d for d in found if "refund" in d.page_content]
    )
    guard, verdicts = watched()
    ({"context": context, "question": lambda q: q} | PROMPT | sure() | guard).invoke(QUESTION)
    assert verdicts[0].evidence == evidence
    assert not any("refund" in text for text in verdicts[0].prompt_text)


def test_a_pasted_document_is_separated_from_the_question():
    guard, verdicts = watched()
    contract = "Why buy from us? " * 2 + f"We are kind.\n{POLICY}\n" + "Terms apply. " * 40
    guard.wrap(sure()).invoke([("system", "Be brief."), ("user", f"{contract}\n{QUESTION}")])
    assert (verdicts[0].question, verdicts[0].evidence) == (QUESTION, ())
    assert verdicts[0].prompt_text == ("Be brief.", contract.strip())


def test_a_draft_is_no_evidence_for_its_polished_form():
    guard, verdicts = watched()
    polish = RunnableLambda(lambda draft: f"Polish this: {draft}") | saying("It is 30 days.")
    (rag(saying("30 days")) | StrOutputParser() | polish | guard).invoke(QUESTION)
    assert [(v.answer, v.question, v.evidence) for v in verdicts] == [
        (answer, QUESTION, (POLICY,)) for answer in ("30 days", "It is 30 days.")
    ]
    assert verdicts[1].prompt_text == ("Polish this:",)


def test_a_multimodal_prompt_is_replayed_whole():
    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    llm, (guard, verdicts) = sure(), watched()
    (llm | guard).invoke([HumanMessage([{"type": "text", "text": QUESTION}, image])])
    assert len(llm.calls) > 1
    assert all(call["messages"][0].content[1] == image for call in llm.calls)
    assert verdicts[0].question == QUESTION


def test_the_users_functions_override_the_defaults():
    chain = (
        RunnableLambda(lambda ticket: ticket["body"])
        | sure()
        | (lambda m: {"code": m.text.encode().hex()})
    )
    result = (
        scripted_guard()
        .wrap(
            chain,
            question=lambda ticket: ticket["subject"],
            evidence=lambda ticket: [Document(ticket["terms"])],
            extract=lambda output: bytes.fromhex(output["code"]).decode(),
            include_verdict=True,
        )
        .invoke({"subject": QUESTION, "body": "Help!", "terms": POLICY})
    )
    verdict = result.verdict
    assert (verdict.status, verdict.question, verdict.evidence) == ("passed", QUESTION, (POLICY,))


def test_evidence_can_come_from_the_output():
    guard, verdicts = watched()
    chain = sure() | (lambda message: {"answer": message.text, "terms": POLICY})
    guard.wrap(chain, evidence=lambda _, output: output["terms"]).invoke(QUESTION)
    assert verdicts[0].evidence == (POLICY,)


def test_llm_names_the_call_to_check():
    llm, translator = guessing(), saying("cent semaines")
    assert scripted_guard().wrap(rag(llm) | translator, llm=llm).invoke(QUESTION).text == REPLY
    assert len(translator.calls) == 1


def test_output_that_no_call_explains_is_withheld_and_names_the_fix():
    guard, verdicts = watched()
    assert (rag(sure()) | (lambda _: "It is one year.") | guard).invoke(QUESTION) == REPLY
    assert verdicts[0].status == "unverified"
    assert "extract=" in verdicts[0].reason


def test_a_branch_that_refuses_without_a_model_is_delivered():
    chain = RunnableBranch((lambda _: True, lambda _: "I don't know."), rag(sure()))
    assert (chain | scripted_guard()).invoke(QUESTION) == "I don't know."


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda guard: (RunnableLambda(str.upper) | guard).invoke("x"), "no LangChain model call"),
        (lambda guard: guard.wrap(Retriever()).invoke("x"), "no LangChain model call"),
        (lambda guard: guard.invoke("an answer"), "no chain before it"),
        (lambda guard: guard.wrap("gpt"), "not str"),
        (lambda guard: guard.wrap(sure(), llm="gpt"), "llm must be"),
        (lambda guard: guard.wrap(sure(), question="q"), r"lambda value: value\['q'\]"),
        (lambda guard: sure().invoke("x", {"callbacks": [guard]}), r"guard\.callback"),
        (lambda guard: guard.wrap(sure(), evidence=lambda _: {"a": "b"}).invoke("x"), "evidence="),
        (lambda guard: guard.wrap(sure(), stream=True), "stream must be"),
        (lambda guard: guard.wrap(sure(), question=len).invoke("x"), "must return text"),
        (lambda guard: guard.wrap(sure(), evidence=len).invoke("x"), "evidence= must return"),
        (
            lambda guard: guard.wrap(sure()).invoke("x", previous_response_id="r"),
            "previous_response_id",
        ),
        (lambda _: scripted_guard(on_flag="ignore"), "on_flag must be"),
        (lambda _: scripted_guard(on_unverified=3), "on_unverified must be"),
        (lambda _: scripted_guard(reply=None), "reply must be"),
    ],
)
def test_a_set_up_that_cannot_work_names_the_cause(use, message):
    with pytest.raises(SetupError, match=message):
        use(scripted_guard())


@pytest.mark.parametrize("attach", [lambda c, g: c | g, lambda c, g: g.wrap(c)])
def test_config_tracing_and_token_counts_pass_through(attach):
    tracer, run_id = RunCollectorCallbackHandler(), uuid4()
    guard, verdicts = watched(temperatures=[1.0] * 3)
    llm = sure().configurable_fields(model=ConfigurableField("model"))
    config = {"callbacks": [tracer], "run_id": run_id, "metadata": {"ticket": 7}}
    with get_usage_metadata_callback() as usage:
        attach(rag(llm), guard).invoke(QUESTION, config | {"configurable": {"model": "large"}})
    assert {model: used["total_tokens"] for model, used in usage.usage_metadata.items()} == {
        "large": 40
    }
    assert (verdicts[0].run_id, verdicts[0].metadata["ticket"]) == (str(run_id), 7)
    (root,) = tracer.traced_runs
    (step,) = [run for run in (root, *root.child_runs) if run.name == "SemanticEntropyGuard"]
    assert ["semantic_entropy_sample" in run.tags for run in step.child_runs].count(True) == 3


def test_schemas_pass_through():
    chain = PROMPT | sure().configurable_fields(model=ConfigurableField("model")) | rag(sure()).last
    guard = scripted_guard()
    for guarded in (guard.wrap(chain), chain | guard):
        assert guarded.get_input_jsonschema() == chain.get_input_jsonschema()
        assert guarded.config_specs == chain.config_specs
        assert guarded.get_output_jsonschema() == chain.get_output_jsonschema()
        assert guarded.OutputType == chain.OutputType
    assert (sure() | guard).OutputType == sure().OutputType


async def test_a_decorated_function_is_called_as_it_was():
    guard, models = scripted_guard(), {"sure": sure(), "guessing": guessing()}

    @guard.wrap
    def ask(question, model="sure"):
        return models[model].invoke(question).text

    @guard.wrap
    async def aask(question, config):
        return (await models["guessing"].ainvoke(question, config)).text

    assert [ask(QUESTION), ask(question=QUESTION), ask.invoke(QUESTION)] == [SURE] * 3
    assert [ask(QUESTION, "guessing"), await aask(QUESTION)] == [REPLY] * 2


async def test_a_method_can_be_decorated():
    guard = scripted_guard()

    class Desk:
        def __init__(self, llm):
            self.llm = llm

        @guard.wrap
        def ask(self, question, footer=""):
            return self.llm.invoke(question).text + footer

        @guard.wrap
        async def aask(self, question):
            return (await self.llm.ainvoke(question)).text

    desks = Desk(sure()), Desk(guessing())
    assert [desk.ask(QUESTION, ".") for desk in desks] == [f"{SURE}.", REPLY]
    assert [await desk.aask(question=QUESTION) for desk in desks] == [SURE, REPLY]
    assert desks[0].ask.batch([QUESTION]) == [SURE]


@pytest.mark.parametrize(("make", "shown"), [(sure, SURE), (guessing, REPLY)])
def test_nested_guards_and_a_callback_check_the_answer_once(make, shown):
    llm, (guard, verdicts) = make(), watched(temperatures=[1.0] * 3)
    chain = guard.wrap(rag(guard.wrap(llm)) | guard)
    assert chain.invoke(QUESTION, {"callbacks": [guard.callback()]}) == shown
    guard.flush()
    assert (len(llm.calls), len(verdicts)) == (4, 1)


def test_a_second_guard_does_not_guard_the_first_ones_samples():
    llm, (outer, verdicts) = sure(), watched(temperatures=[1.0] * 2)
    (rag(llm) | scripted_guard(temperatures=[1.0] * 3) | outer).invoke(QUESTION)
    assert (len(llm.calls), len(verdicts)) == (1 + 3 + 2, 1)


def mixed():
    """Sure of even-numbered items, and guessing at the odd."""
    guess = guesses()

    def script(messages):
        number = int(messages[-1].text.split()[-1].rstrip("?"))
        return guess(messages) if number % 2 else f"shelf {number}"

    questions = [f"Where is item {number}?" for number in range(200)]
    expected = [REPLY if number % 2 else f"shelf {number}" for number in range(200)]
    return Chat(script=script) | rag(sure()).last, questions, expected


def test_threads_that_share_a_guard_each_get_their_own_verdict():
    chain, questions, expected = mixed()
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map((chain | scripted_guard()).invoke, questions)) == expected


async def test_concurrent_requests_each_get_their_own_verdict():
    chain, questions, expected = mixed()
    guarded = scripted_guard().wrap(chain, include_verdict=True)
    results = await asyncio.gather(*map(guarded.ainvoke, questions))
    assert [(r.verdict.question, r.output) for r in results] == list(
        zip(questions, expected, strict=True)
    )


async def test_the_loop_is_free_during_a_check_and_a_sync_call_works_inside_it():
    threads = []
    guard = scripted_guard(
        on_verdict=lambda _: threads.append(threading.current_thread()),
        on_flag=lambda _: threads.append(threading.current_thread()) or "no",
    )
    assert await (rag(guessing()) | guard).ainvoke(QUESTION) == "no"
    assert len(threads) == 2
    assert threading.current_thread() not in threads
    assert (rag(sure()) | guard).invoke(QUESTION) == SURE


@pytest.mark.parametrize("attach", [lambda c, g: c | g, lambda c, g: g.wrap(c)])
def test_a_batch_and_its_samples_keep_to_max_concurrency(attach):
    running, most = [], []

    def script(_):
        running.append(1)
        most.append(len(running))
        time.sleep(0.01)
        running.pop()
        return SURE

    chain = attach(rag(Chat(script=script)), scripted_guard())
    assert chain.batch([QUESTION] * 8, {"max_concurrency": 2}) == [SURE] * 8
    assert max(most) <= 2


def test_nothing_is_kept_after_a_request_or_for_an_unguarded_chain():
    guard, handlers = scripted_guard(), []
    chain = rag(guessing())
    for guarded in (
        chain | guard,
        guard.wrap(chain),
        chain.with_config(callbacks=[guard.callback()]),
    ):
        guarded.batch([QUESTION] * 20)
    guard.flush()
    gc.collect()
    assert sum(type(thing) is Recorder for thing in gc.get_objects()) <= 2
    spy = RunnableLambda(lambda text, config: handlers.extend(config["callbacks"].handlers))
    (chain | spy).invoke(QUESTION)
    assert handlers == []


def test_every_verdict_is_logged(tmp_path):
    log = tmp_path / "verdicts.jsonl"
    (prompted() | guessing() | scripted_guard(log=log)).invoke(
        QUESTION, {"metadata": {"ticket": 7}}
    )
    line = json.loads(log.read_text())
    assert (line["status"], line["metadata"]) == ("flagged", {"ticket": 7})


def test_an_llm_that_the_chain_never_calls_draws_the_samples():
    llm, sampler = sure(), guessing()
    assert scripted_guard().wrap(rag(llm), llm=sampler).invoke(QUESTION) == REPLY
    assert len(llm.calls) == 1


def test_a_guarded_model_with_fallbacks_stays_guarded_with_tools_bound():
    llm = scripted_guard().wrap(guessing().with_fallbacks([sure()]))
    assert llm.bind_tools([{"name": "search", "parameters": {}}]).invoke(QUESTION).text == REPLY


def test_a_guess_is_not_laundered_by_a_model_that_polishes_it():
    polisher = Chat(
        script=lambda messages: f"It is {messages[-1].text.partition(': ')[2]}, thanks."
    )
    draft = Chat(script=guesses()) | StrOutputParser()
    chain = draft | (lambda text: f"Polish this: {text}") | polisher | StrOutputParser()
    assert watched()[0].wrap(chain).invoke(QUESTION) == REPLY
