import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.base.response.schema import PydanticResponse, Response
from llama_index.core.callbacks import CallbackManager
from llama_index.core.query_engine import CitationQueryEngine, CustomQueryEngine
from llama_index.core.response_synthesizers import Refine
from llama_index_instrumentation.dispatcher import instrument_tags
from pydantic import BaseModel

from semantic_entropy_guard import (
    HallucinationError,
    LLMJudge,
    Sampling,
    SemanticEntropyGuard,
    SetupError,
    ToolRule,
)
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
    tokens_of,
)
from tests.sampling.harness import PATIENCE
from tests.support import scripted_guard

both_ways = pytest.mark.parametrize("method", ["query", "aquery"])
both_models = pytest.mark.parametrize(
    ("reply", "shown", "status"), [(steady, "30 days", "passed"), (guessing, REPLY, "flagged")]
)


@both_ways
@both_models
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("mode", ["compact", "refine", "tree_summarize", "simple_summarize"])
async def test_every_mode_is_checked_on_one_retrieval(
    method, reply, shown, status, streaming, mode
):
    llm, (guard, verdicts) = Scripted(reply=reply), listening()
    engine = engine_of(llm, POLICY, SHIPPING, response_mode=mode, streaming=streaming)
    response = await call(guard.wrap(engine), method, QUESTION)
    assert (await tokens_of(response) if streaming else [response.response]) == [shown]
    [verdict] = verdicts
    assert (status_of(response), verdict.question, len(verdict.samples)) == (status, QUESTION, 3)
    assert verdict.evidence == (f"page: A\n\n{POLICY}", f"page: A\n\n{SHIPPING}")
    assert verdict.usage.llm_calls == len(llm.samples) == (6 if mode == "refine" else 3)
    assert engine.retriever.queries == [QUESTION]
    assert [node.node for node in response.source_nodes] == engine.retriever.nodes
    assert all(response.metadata[n.node_id] == {"page": "A"} for n in response.source_nodes)
    assert GUESS not in repr(response)
    assert llm.temperature == 0


@pytest.mark.parametrize("mode", ["refine", "tree_summarize"])
def test_a_guess_in_an_early_call_is_not_hidden_by_a_later_one_that_repeats_it(mode):
    def reply(prompt, temperature):
        said = [word for word in prompt.split() if word.isdigit()]
        return f"{said[0]} days" if said else guessing(prompt, temperature)

    llm = Scripted(reply=reply, context_window=900)
    engine = engine_of(llm, "Alpha. " * 300, "Beta. " * 300, response_mode=mode)
    verdict = scripted_guard().wrap(engine, include_verdict=True).query(QUESTION).verdict
    assert (verdict.status, len(set(verdict.samples))) == ("flagged", 3)


def test_max_calls_counts_each_call_of_a_sample():
    llm = Scripted()
    engine = engine_of(llm, POLICY, SHIPPING, response_mode="refine")
    scripted_guard(sampling=Sampling(max_calls=5)).wrap(engine).query(QUESTION)
    assert len(llm.samples) == 4


def test_an_error_that_refine_swallows_is_no_sample():
    def reply(prompt, temperature):
        if temperature and SHIPPING in prompt:
            raise ValueError("Too long.")
        return "30 days"

    engine = engine_of(Scripted(reply=reply), POLICY, SHIPPING, response_mode="refine")
    assert status_of(scripted_guard().wrap(engine).query(QUESTION)) == "unverified"


def test_a_synthesizers_words_for_a_blank_answer_are_no_answer_and_no_sample():
    for answer, status in (("", "declined"), ("30 days", "unverified")):
        llm = Scripted(reply=lambda _, hot, answer=answer: "" if hot else answer)
        engine = engine_of(llm, POLICY, SHIPPING, response_mode="refine")
        assert status_of(scripted_guard().wrap(engine).query(QUESTION)) == status


def test_a_synthesizer_whose_model_cannot_be_exchanged_is_refused():
    llm = Scripted(reply=lambda *_: '{"query_satisfied": true, "answer": "30 days"}')
    factory = Refine(llm, structured_answer_filtering=True)._program_factory
    fixed = Refine(llm, structured_answer_filtering=True, program_factory=factory)
    with pytest.raises(SetupError, match="program_factory"):
        scripted_guard().wrap(RetrieverQueryEngine(Shelf(POLICY), fixed)).query(QUESTION)


def test_an_index_and_its_citation_engine():
    index, llm = VectorStoreIndex.from_documents([Document(text=POLICY)]), Scripted()
    for engine in (index.as_query_engine(llm=llm), CitationQueryEngine.from_args(index, llm=llm)):
        safe = scripted_guard().wrap(engine)
        assert status_of(safe.query(QUESTION)) == "passed"
        assert safe.get_prompts().keys() == engine.get_prompts().keys()


def test_with_nothing_retrieved_no_model_is_asked():
    llm = Scripted()
    response = scripted_guard().wrap(RetrieverQueryEngine.from_args(Shelf(), llm=llm)).query("Hm?")
    assert (response.response, status_of(response), llm.calls) == ("Empty Response", "declined", [])
    streaming = RetrieverQueryEngine.from_args(Shelf(), llm=llm, streaming=True)
    assert status_of(scripted_guard().wrap(streaming).query("Hm?")) == "declined"


def test_a_passage_that_comes_twice_counts_once():
    engine = engine_of(Scripted())
    engine.retriever.nodes *= 2
    with instrument_tags({"gold_ids": [engine.retriever.nodes[0].node_id]}):
        verdict = listening()[0].wrap(engine, include_verdict=True).query(QUESTION).verdict
    assert (len(verdict.evidence), verdict.retrieval.recall) == (1, 1)


@pytest.mark.parametrize(
    ("answer", "sample", "status"),
    [
        ("<think>9 days?</think>30 days", "Or 14 days?</think>30 days", "passed"),
        ("I don't know.", "30 days", "declined"),
        ("30 days", "I don't know.", "flagged"),
    ],
)
@both_ways
async def test_reasoning_and_refusals(method, answer, sample, status):
    engine = engine_of(Scripted(reply=lambda _, hot: sample if hot else answer))
    assert status_of(await call(scripted_guard().wrap(engine), method, QUESTION)) == status


def test_threads_get_their_own_verdicts():
    llm = Scripted(reply=lambda prompt, hot: (guessing if "odd" in prompt else steady)(prompt, hot))
    safe = listening()[0].wrap(engine_of(llm), include_verdict=True)
    questions = [f"How long for {'odd' if n % 2 else 'even'} {n}?" for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        verdicts = [result.verdict for result in pool.map(safe.query, questions)]
    assert [(v.question, v.withheld) for v in verdicts] == [(q, "odd" in q) for q in questions]


def test_actions():
    engine = engine_of(Scripted(reply=guessing))
    with pytest.raises(HallucinationError):
        scripted_guard(on_flag="raise").wrap(engine).query(QUESTION)
    result = scripted_guard(on_flag="raise").wrap(engine, include_verdict=True).query(QUESTION)
    assert (result.output.response, result.verdict.answer) == (REPLY, GUESS)
    assert scripted_guard(on_flag="pass").wrap(engine).query(QUESTION).response == GUESS
    assert str(scripted_guard(on_flag=lambda v: v.status).wrap(engine).query(QUESTION)) == "flagged"


@both_ways
async def test_samples_start_alongside_the_call(method):
    sampled = Event()

    def reply(prompt, temperature):
        if temperature:
            sampled.set()
        return "30 days" if sampled.wait(PATIENCE) else GUESS

    class Async(Scripted):
        async def acomplete(self, prompt, formatted=False, **kwargs):
            return await asyncio.to_thread(self.complete, prompt)

    guard = scripted_guard(sampling=Sampling(min_calls=3))
    response = await call(guard.wrap(engine_of(Async(reply=reply))), method, QUESTION)
    assert response.response == "30 days"


def test_a_long_prompt_is_sampled_afterwards():
    order = []

    def reply(prompt, temperature):
        Event().wait(0 if temperature else 0.2)
        order.append(temperature)
        return "30 days"

    guard = scripted_guard(sampling=Sampling(min_calls=3))
    guard.wrap(engine_of(Scripted(reply=reply), POLICY * 200)).query(QUESTION)
    assert (order[0], len(order)) == (0, 4)


@both_ways
async def test_a_live_stream_is_checked_at_its_end(method):
    guard, verdicts = listening()
    engine = engine_of(Scripted(reply=guessing), POLICY, SHIPPING, streaming=True)
    response = await call(guard.wrap(engine, stream="live"), method, QUESTION)
    assert not verdicts
    assert await tokens_of(response) == list(GUESS)
    assert (status_of(response), len(verdicts[0].evidence)) == ("flagged", 2)


async def test_concurrent_requests_get_their_own_verdicts():
    def reply(prompt, temperature):
        return (guessing if "odd" in prompt else steady)(prompt, temperature)

    safe = listening()[0].wrap(engine_of(Scripted(reply=reply)), include_verdict=True)

    async def ask(n):
        with instrument_tags({"ticket": n}):
            return (await safe.aquery(f"How long for {'odd' if n % 2 else 'even'} {n}?")).verdict

    verdicts = await asyncio.gather(*map(ask, range(40)))
    assert [(v.metadata["ticket"], v.withheld) for v in verdicts] == [
        (n, bool(n % 2)) for n in range(40)
    ]


class Refund(BaseModel):
    window: str


@both_ways
@pytest.mark.parametrize("how", ["output_cls", "tree_summarize", "structured_llm"])
async def test_structured_outputs(method, how):
    def structured(reply):
        llm = Scripted(reply=lambda *given: json.dumps({"window": reply(*given)}))
        if how == "structured_llm":
            return engine_of(llm.as_structured_llm(Refund))
        mode = "compact" if how == "output_cls" else how
        return engine_of(llm, output_cls=Refund, response_mode=mode)

    guard, verdicts = listening()
    response = await call(guard.wrap(structured(steady)), method, QUESTION)
    assert isinstance(response, PydanticResponse)
    assert (response.response, status_of(response)) == (Refund(window="30 days"), "passed")
    with pytest.raises(HallucinationError):
        await call(guard.wrap(structured(guessing)), method, QUESTION)
    assert "window" in verdicts[-1].claims[0].path
    result = await call(guard.wrap(structured(guessing), include_verdict=True), method, QUESTION)
    assert result.output.response is None


def custom(answer):
    class Own(CustomQueryEngine):
        def custom_query(self, query_str):
            return answer(query_str)

    return Own()


def test_a_custom_engine_is_judged_on_what_it_retrieved():
    llm, shelf, (guard, verdicts) = Scripted(), Shelf(POLICY), listening()

    def answer(query):
        [node] = shelf.retrieve(query)
        return llm.complete(f"{node.text}\nQuestion: {query}").text

    assert guard.wrap(custom(answer)).query(QUESTION).response == "30 days"
    assert (verdicts[0].evidence, verdicts[0].question) == ((POLICY,), QUESTION)


def test_a_transformed_answer_needs_extract():
    llm, guard = Scripted(), scripted_guard()
    engine = custom(lambda query: llm.complete(query).text[::-1])
    result = guard.wrap(engine, include_verdict=True).query(QUESTION)
    assert (result.output.response, result.verdict.status) == (REPLY, "unverified")
    assert "extract=" in result.verdict.reason
    response = guard.wrap(engine, extract=lambda r: r.response[::-1]).query(QUESTION)
    assert (response.response, status_of(response)) == ("syad 03", "passed")


@pytest.mark.parametrize(
    "finish",
    [
        lambda draft: (
            Scripted(reply=lambda *_: f"It is {GUESS}.").complete(f"Polish: {draft}").text
        ),
        lambda draft: f"{engine_of(Scripted()).query(QUESTION)} ({draft.upper()})",
    ],
    ids=["polished", "changed and appended"],
)
def test_a_guess_does_not_pass_inside_a_steady_answer(finish):
    guesser = Scripted(reply=guessing)
    engine = custom(lambda query: finish(guesser.complete(query).text))
    result = listening()[0].wrap(engine, include_verdict=True).query(QUESTION)
    assert (result.output.response, result.verdict.answer) == (REPLY, GUESS)


def test_a_plan_that_the_answer_takes_nothing_from_is_not_checked():
    planner, llm = Scripted(reply=lambda *_: "Read the refund policy first."), Scripted()
    engine = custom(lambda query: llm.complete(f"{planner.complete(query)}\n{query}").text)
    assert status_of(listening()[0].wrap(engine).query(QUESTION)) == "passed"
    assert planner.samples == []


@pytest.mark.parametrize("shape", [lambda text: {"window": text}, lambda text: [text], Path])
def test_an_answer_that_is_not_text_is_not_taken_for_a_blank_one(shape):
    llm = Scripted(reply=guessing)
    engine = custom(lambda query: Response(shape(llm.complete(query).text)))
    assert listening()[0].wrap(engine).query(QUESTION).response == REPLY


def test_a_synthesizer_that_answers_from_nothing_by_other_means_is_unverified():
    class Own(Refine):
        def synthesize(self, query, nodes, **kwargs):
            return Response(GUESS)

    engine = RetrieverQueryEngine(Shelf(), Own(Scripted()))
    assert status_of(scripted_guard().wrap(engine).query(QUESTION)) == "unverified"


@pytest.mark.parametrize(
    ("mode", "status"),
    [
        ("accumulate", "flagged"),
        ("compact_accumulate", "flagged"),
        ("generation", "flagged"),
        ("context_only", "unverified"),
        ("no_text", "declined"),
    ],
)
def test_the_other_modes_show_no_guess(mode, status):
    engine = engine_of(Scripted(reply=guessing), POLICY, SHIPPING, response_mode=mode)
    response = listening()[0].wrap(engine).query(QUESTION)
    assert (status_of(response), len(response.source_nodes)) == (status, 2)
    assert GUESS not in repr(response)


def test_question_evidence_and_llm():
    guesser, polisher = Scripted(reply=guessing), Scripted()
    engine = custom(lambda query: polisher.complete(guesser.complete(query).text).text)
    hints = {"question": str.upper, "evidence": lambda query: Shelf(SHIPPING).nodes}
    safe = scripted_guard().wrap(engine, llm=guesser, include_verdict=True, **hints)
    verdict = safe.query(QUESTION).verdict
    assert (verdict.answer, verdict.status, polisher.samples) == (GUESS, "flagged", [])
    assert (verdict.question, verdict.evidence) == (QUESTION.upper(), (SHIPPING,))


def test_what_cannot_work_names_the_fix():
    guard, engine = scripted_guard(), engine_of(Scripted())
    for attempt, fix in [
        (lambda: guard.wrap(custom(str.upper)).query(QUESTION), "no LlamaIndex model call"),
        (lambda: guard.wrap(custom(lambda q: Scripted().complete(q))).query(QUESTION), "Response"),
        (lambda: guard.wrap(engine.query), "itself"),
        (lambda: engine | guard, "guard.wrap"),
        (lambda: CallbackManager([guard.callback()]).start_trace("query"), "ShadowHandler"),
        (lambda: guard.wrap(engine, tools={"refund": ToolRule()}), "for agents"),
        (lambda: guard.wrap(Scripted()), "SimpleChatEngine"),
        (lambda: guard.wrap(engine, llm="gpt"), "llm must be"),
        (lambda: guard.wrap(engine, question="Why?"), "plain function"),
        (lambda: guard.wrap(engine, stream="live", include_verdict=True), "on_verdict"),
    ]:
        with pytest.raises(SetupError, match=fix):
            attempt()


def test_langchain_users_need_no_llamaindex():
    program = """
import sys
sys.modules["llama_index"] = None
from tests.docs_setup import docs_namespace
from tests.support import scripted_guard
print(scripted_guard().wrap(docs_namespace()["rag_chain"]).invoke("How long is the window?"))
import semantic_entropy_guard.integrations.llamaindex
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "30 days\n"
    assert 'pip install "llama-index-core' in done.stderr


@pytest.mark.parametrize(("reply", "shown"), [("It is 30 days.", True), ("It is 90 days.", False)])
def test_the_default_judge_holds_a_steady_answer_to_the_nodes(default_judge, reply, shown):
    engine = engine_of(Scripted(reply=lambda *_: reply), POLICY, SHIPPING)
    response = scripted_guard(nli=default_judge).wrap(engine).query(QUESTION)
    assert response.response == (reply if shown else REPLY)


@pytest.mark.parametrize(("reply", "status"), [("yes", "passed"), ("no", "flagged")])
def test_a_llamaindex_model_can_be_the_judge(reply, status):
    def worded_anew(prompt, temperature):
        return "A month" if temperature else "One month"

    judge, verdicts = Scripted(reply=lambda *_: reply, temperature=0.7), []
    guard = SemanticEntropyGuard(nli=LLMJudge(judge), embedder=None, on_verdict=verdicts.append)
    guard.wrap(engine_of(Scripted(reply=worded_anew), "Refunds end after a month.")).query(QUESTION)
    assert [verdict.status for verdict in verdicts] == [status]
    assert judge.calls and not judge.samples  # all at temperature 0


@pytest.mark.parametrize(("reply", "is_right"), [(steady, True), (guessing, False)])
@pytest.mark.parametrize(
    "finish",
    [
        lambda draft: Scripted(reply=lambda p, _: f"Gern! {p[10:]}").complete(f"Reworded: {draft}"),
        lambda draft: f"{Scripted(reply=lambda *_: 'Leeds').complete('Where?')}, {draft.upper()}",
        lambda draft: f"{draft}\n\nWas this helpful? Write to our support desk.",
    ],
    ids=["reworded", "joined", "footer"],
)
def test_an_edited_answer_is_put_down_to_its_synthesis(finish, reply, is_right):
    inner, (guard, verdicts) = engine_of(Scripted(reply=reply)), listening()
    response = guard.wrap(custom(lambda q: str(finish(str(inner.query(q)))))).query(QUESTION)
    assert "30 days" in response.response.lower() if is_right else response.response == REPLY
    assert all(POLICY in v.evidence[0] for v in verdicts if "days" in v.answer)


def test_two_calls_with_the_same_text_are_both_checked():
    lucky = Scripted(reply=lambda prompt, hot: guessing(prompt, hot) if hot else "30 days")
    engine = custom(lambda query: (lucky.complete(query).text, Scripted().complete(query))[0])
    assert listening()[0].wrap(engine).query(QUESTION).response == REPLY


def test_a_retriever_that_found_nothing_is_told_from_none():
    llm, cases = Scripted(), []
    guard = scripted_guard(sampling=Sampling(when=cases.append))
    for search in (Shelf().retrieve, str):
        guard.wrap(custom(lambda q, s=search: llm.complete(f"{s(q)} {q}").text)).query(QUESTION)
    assert [case.retrieved for case in cases] == [(), None]
