"""Which calls an output is put down to, and what each is held to."""

from traceback import format_exception
from uuid import uuid4

import pytest
from langchain_core.callbacks import manager
from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnableSequence
from langchain_core.tracers import _streaming, root_listeners
from langgraph._internal import _constants
from langgraph.cache.memory import InMemoryCache
from langgraph.graph import END, START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy
from pydantic import TypeAdapter

from semantic_entropy_guard import HallucinationError, Sampling, SemanticEntropyGuard, SetupError
from tests.langchain_chains.parts import (
    GUESS,
    POLICY,
    PROMPT,
    QUESTION,
    REPLY,
    SURE,
    Chat,
    Retriever,
    guesses,
    guessing,
    joined,
    rag,
    saying,
    sure,
    watched,
)
from tests.langchain_chains.test_any_shape import FigureJudge, State, after_a_failed_try, one_node
from tests.support import scripted_guard

TEXT = StrOutputParser()


def steps(*nodes):
    named = [(f"step{n}", node) for n, node in enumerate(nodes)]
    return StateGraph(State).add_sequence(named).add_edge(START, "step0").compile()


@pytest.mark.parametrize("in_a_graph", [False, True])
@pytest.mark.parametrize(
    ("said", "is_right"), [("Es sind 30 Tage.", True), ("Es sind 90 Tage.", False)]
)
def test_a_translation_is_held_to_the_evidence_of_its_draft(said, is_right, in_a_graph):
    draft, translate = rag(saying("It is 30 days.")), "Translate: {}".format | saying(said) | TEXT
    guard, verdicts = watched(nli=FigureJudge())
    if in_a_graph:
        graph = steps(
            lambda state: {"notes": [draft.invoke(state["question"])]},
            lambda state: {"answer": translate.invoke(state["notes"][0])},
        )
        shown = guard.wrap(graph).invoke({"question": QUESTION})["answer"]
    else:
        shown = (draft | translate | guard).invoke(QUESTION)
    assert (shown, verdicts[-1].evidence) == (said if is_right else REPLY, (POLICY,))


def test_a_translation_that_shares_no_word_with_its_draft():
    translate = f"{QUESTION} In Chinese: {{}}".format | saying("一百零一周") | TEXT
    assert (guessing() | TEXT | translate | scripted_guard()).invoke(QUESTION) == REPLY


def test_a_message_that_only_repeats_its_draft_has_the_drafts_verdict():
    echo, (guard, verdicts) = Chat(script=lambda messages: messages[-1].text), watched()
    message = (rag(sure()) | echo | guard).invoke(QUESTION)
    assert [message.response_metadata["semantic_entropy"]] == [v.summary() for v in verdicts]


def test_a_plan_that_wavers_does_not_cost_a_right_answer():
    planner = Chat(script=guesses("First read section {}."))
    chain = planner | TEXT | f"Plan: {{}}\n{QUESTION}".format | sure() | TEXT
    assert (chain | scripted_guard()).invoke(QUESTION) == SURE
    assert len(planner.calls) == 1


def test_naming_one_model_leaves_no_other_answer_unchecked():
    llm = sure()
    chain = scripted_guard().wrap(RunnableParallel(a=rag(llm), b=rag(guessing())), llm=llm)
    assert chain.invoke(QUESTION) == {"a": SURE, "b": REPLY}


def test_a_brief_guess_beside_the_answer_goes_and_the_answer_stays():
    year = (lambda found: f"Since when? {found['answer']}") | guessing() | TEXT
    chain = RunnableParallel(answer=rag(sure())).assign(since=year)
    assert (chain | scripted_guard()).invoke(QUESTION) == {"answer": SURE, "since": REPLY}


@pytest.mark.parametrize(("make", "shown"), [(sure, f"{SURE} Thanks!"), (guessing, REPLY)])
def test_a_footer_that_is_added_to_the_models_own_message(make, shown):
    def sign(message):
        message.content += " Thanks!"
        return message

    assert (make() | sign | scripted_guard()).invoke(QUESTION).text == shown


def test_a_copy_that_is_added_to_the_input_itself():
    llm = guessing()

    def step(given):
        given["answer"] = llm.invoke(given["question"]).text
        given["html"] = f"<p>{given['answer']}</p>"
        return given

    output = scripted_guard().wrap(step).invoke({"question": QUESTION})
    assert output == {"question": QUESTION, "answer": REPLY, "html": REPLY}


@pytest.mark.parametrize(("make", "shown"), [(sure, SURE), (guessing, REPLY)])
def test_an_answer_that_is_written_into_a_dictionary_of_the_state(make, shown):
    llm = make()

    def node(state):
        state["answer"]["text"] = llm.invoke(state["question"]).text
        del state["answer"]["pending"]

    graph = scripted_guard().wrap(one_node(node).compile())
    state = graph.invoke({"question": QUESTION, "answer": {"pending": True, "id": 7}})
    assert state["answer"] == {"id": 7, "text": shown}


@pytest.mark.parametrize(("make", "shown"), [(sure, SURE), (guessing, REPLY)])
def test_an_answer_that_is_written_deep_into_the_state(make, shown):
    llm = make()

    def node(state):
        text = llm.invoke(state["question"]).text
        state["answer"]["drafts"]["all"].append(text)
        state["notes"][0]["text"] = text

    given = {"question": QUESTION, "answer": {"drafts": {"all": []}}, "notes": [{}]}
    state = scripted_guard().wrap(one_node(node).compile()).invoke(given)
    assert (state["answer"], state["notes"]) == ({"drafts": {"all": [shown]}}, [{"text": shown}])


async def test_a_node_reads_back_what_it_has_put_in_the_store():
    llm, store, read = guessing(), InMemoryStore(), []

    async def node(state, *, store):
        await store.aput(("answers",), "last", {"text": (await llm.ainvoke(QUESTION)).text})
        read.append((await store.aget(("answers",), "last")).value["text"])

    await scripted_guard().wrap(one_node(node).compile(store=store)).ainvoke({})
    assert GUESS in read[0] and store.get(("answers",), "last").value == {"text": REPLY}


def test_a_query_that_a_later_node_turns_into_the_answer():
    llm = guessing()
    graph = steps(
        lambda state: {"question": llm.invoke(state["question"]).text},
        lambda state: {"answer": f"It is {state['question']}."},
    )
    assert scripted_guard().wrap(graph).invoke({"question": QUESTION})["answer"] == REPLY


def asked_twice():
    first = iter([f"Perhaps {GUESS} weeks."])
    chain = rag(Chat(script=lambda _: next(first, SURE)))
    return RunnableLambda(lambda question: chain.invoke(question) and chain.invoke(question))


@pytest.mark.parametrize("make", [asked_twice, lambda: after_a_failed_try(rag(sure()))])
def test_a_discarded_try_and_a_footer_made_at_run_time_cost_no_right_answer(make):
    chain = make() | (lambda text: f"{text} (ticket {uuid4().int})")
    assert (chain | scripted_guard()).invoke(QUESTION).startswith(SURE)


@pytest.mark.parametrize("attach", [lambda guard, chain: chain | guard, SemanticEntropyGuard.wrap])
@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (JsonOutputParser(), OutputParserException),
        (lambda text: float(text), ValueError),
        (lambda text: TypeAdapter(int).validate_python(text), HallucinationError),
    ],
)
def test_an_error_shows_a_models_text_only_in_its_traceback(attach, step, kind):
    with pytest.raises(kind) as caught:
        attach(scripted_guard(), Chat(script=guesses("Say {}")) | TEXT | step).invoke(QUESTION)
    assert GUESS not in f"{caught.value} {caught.value!r}"
    assert GUESS in "".join(format_exception(caught.value))


def test_an_error_that_shares_a_word_by_chance_is_left_alone():
    chain = saying("Take a connection at Leeds.") | (lambda _: {}["connection lost"])
    with pytest.raises(KeyError) as caught:
        scripted_guard().wrap(chain).invoke(QUESTION)
    assert caught.value.args == ("connection lost",)


def test_a_guarded_graph_is_drawn_as_it_was():
    graph = (
        one_node(lambda _: {}).add_conditional_edges("ask", lambda _: END, ["ask", END]).compile()
    )
    assert scripted_guard().wrap(graph).get_graph().edges == graph.get_graph().edges


def test_a_messages_role_is_no_copy_of_a_guess():
    llm = Chat(script=guesses("Ask an assistant: {}"))
    graph = one_node(lambda _: {"messages": [("assistant", llm.invoke(QUESTION).text)]}).compile()
    assert scripted_guard().wrap(graph).invoke({})["messages"][-1].text == REPLY


@pytest.mark.parametrize("way", ["chain", "model", "graph"])
def test_a_retriever_that_found_nothing_is_told_from_none(way):
    cases, retriever = [], Retriever(texts=[])
    guard = scripted_guard(sampling=Sampling(when=cases.append))
    graph = steps(
        lambda state: {"notes": retriever.invoke(state["question"])},
        lambda state: {
            "answer": (PROMPT | sure() | TEXT).invoke(state | {"context": joined(state["notes"])})
        },
    )
    ways = {
        "chain": rag(sure(), retriever) | guard,
        "model": rag(guard.wrap(sure()), retriever),
        "graph": (lambda question: {"question": question}) | guard.wrap(graph),
    }
    ways[way].invoke(QUESTION)
    guard.wrap(sure()).invoke(QUESTION)
    assert [case.retrieved for case in cases] == [(), None]


def test_a_node_cache_serves_nothing_that_went_unchecked():
    node = RunnableLambda(lambda state: state["question"]) | guessing() | {"answer": TEXT}
    graph = one_node(node, cache_policy=CachePolicy()).compile(cache=InMemoryCache())
    asked, (guard, verdicts) = {"question": QUESTION}, watched()
    for lax in (graph, scripted_guard(on_flag="pass").wrap(graph)):
        assert GUESS in lax.invoke(asked)["answer"]
    assert [guard.wrap(graph).invoke(asked)["answer"] for _ in range(2)] == [REPLY] * 2
    assert len(verdicts) == 1
    with pytest.raises(SetupError, match="cache"):
        (graph | guard).invoke(asked)


async def test_a_second_guard_step_holds_the_stream_too():
    chain = rag(guessing()) | scripted_guard(on_flag="pass") | scripted_guard()
    assert GUESS not in repr([event async for event in chain.astream_events(QUESTION)])


@pytest.mark.parametrize(
    ("holder", "name", "other"),
    [
        (_constants, "CONFIG_KEY_RUNTIME", "renamed"),
        (_constants, "CONFIG_KEY_STREAM", "renamed"),
        (_constants, "CONFIG_KEY_CHECKPOINTER", "renamed"),
        (_constants, "CONFIG_KEY_SEND", "renamed"),
        (_streaming._StreamingCallbackHandler, "tap_output_iter", None),
        (root_listeners.RootListenersTracer, "__init__", lambda self, **_: None),
        (RunnableSequence, "invoke", lambda self, input, settings=None: None),
        (manager, "_configure", lambda kind, inheritable_callbacks: None),
    ],
)
def test_a_private_name_that_has_gone_is_refused(holder, name, other, monkeypatch):
    graph = one_node(lambda _: {}).compile()
    monkeypatch.setattr(holder, name, other)
    with pytest.raises(SetupError, match="install an earlier"):
        scripted_guard().wrap(graph)
