"""Each chain shape, by each way of attaching the guard and of calling the chain."""

import asyncio
from operator import itemgetter

import pytest
from langchain_classic.chains import RetrievalQA, create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import (
    ConfigurableField,
    RunnableBranch,
    RunnableLambda,
    RunnableParallel,
    RunnablePassthrough,
)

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
    joined,
    prompted,
    rag,
    saying,
    sure,
    watched,
)

TEXT = StrOutputParser()
ASK = ChatPromptTemplate.from_template("Is this acceptable? {text}")


def broken(_):
    raise ConnectionError


def with_sources(make):
    found = RunnableParallel(documents=Retriever(), question=RunnablePassthrough())
    context = found.assign(context=itemgetter("documents") | RunnableLambda(joined))
    return context.assign(answer=PROMPT | make() | TEXT)


def retrieval_chain(make):
    prompt = ChatPromptTemplate.from_messages([("system", "Use: {context}"), ("human", "{input}")])
    chain = create_retrieval_chain(Retriever(), create_stuff_documents_chain(make(), prompt))
    return {"input": RunnablePassthrough()} | chain


def moderated(make):
    moderator = ASK | saying("acceptable") | TEXT
    return rag(make()) | (lambda text: text if moderator.invoke({"text": text}) else "")


def configurable(make):
    other = saying("unused").configurable_alternatives(ConfigurableField("llm"), chosen=make())
    return rag(other).with_config(configurable={"llm": "chosen"})


def in_lambda(make):
    def answer(question):
        context = joined(Retriever().invoke(question))
        return make().invoke(f"{context}\n{question}").content

    return RunnableLambda(answer)


def searched_directly(make):
    search = RunnableLambda(lambda _: [Document(POLICY)])  # as a vector store: no retriever event
    return {"context": search, "question": RunnablePassthrough()} | PROMPT | make() | TEXT


def rewritten(make):
    rewrite = ChatPromptTemplate.from_template("Keywords for: {q}") | saying("refund terms") | TEXT
    context = rewrite | Retriever() | joined
    return {"context": context, "question": RunnablePassthrough()} | PROMPT | make() | TEXT


SHAPES = {
    "plain": lambda make: rag(make()),
    "message": lambda make: prompted() | make(),
    "assign": with_sources,
    "retrieval chain": retrieval_chain,
    "classic": lambda make: RetrievalQA.from_chain_type(make(), retriever=Retriever()),
    "rewriting before": rewritten,
    "moderation after": moderated,
    "moderation shown": lambda make: (
        {"answer": rag(make())}
        | RunnablePassthrough.assign(
            ok={"text": itemgetter("answer")} | ASK | saying("fine") | TEXT
        )
    ),
    "echo after": lambda make: rag(make()) | Chat(script=lambda m: m[-1].content) | TEXT,
    "fallback": lambda make: rag(Chat(script=broken).with_fallbacks([make()])),
    "retry": lambda make: rag(make().with_retry()),
    "bound": lambda make: rag(make().bind(stop=["END"]).with_config(tags=["mine"])),
    "configurable": configurable,
    "branch": lambda make: RunnableBranch((lambda _: False, saying("no")), rag(make())),
    "lambda": in_lambda,
    "direct search": searched_directly,
    "completion": lambda make: rag(make(Completion)),
    "decorated": lambda make: rag(make()) | (lambda text: f"**{text.upper()}**\nSource: handbook"),
}


async def _astream(chain):
    return [chunk async for chunk in chain.astream(QUESTION)]


CALLS = {
    "invoke": lambda chain: chain.invoke(QUESTION),
    "ainvoke": lambda chain: asyncio.run(chain.ainvoke(QUESTION)),
    "batch": lambda chain: chain.batch([QUESTION] * 2)[1],
    "abatch": lambda chain: asyncio.run(chain.abatch([QUESTION] * 2))[1],
    "stream": lambda chain: list(chain.stream(QUESTION)),
    "astream": lambda chain: asyncio.run(_astream(chain)),
}
WAYS = {"pipe": lambda chain, guard: chain | guard, "wrap": lambda chain, guard: guard.wrap(chain)}

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("make", [sure, guessing])
def test_a_sure_answer_is_delivered_and_a_guess_withheld(shape, way, make):
    for name, call in CALLS.items():
        guard, verdicts = watched()
        shown = repr(call(WAYS[way](SHAPES[shape](make), guard))).lower()
        answers = [verdict for verdict in verdicts if verdict.answer != "fine"]  # a label, shown
        assert len(answers) == (2 if "batch" in name else 1), name
        for verdict in answers:
            assert (verdict.question, verdict.evidence) == (QUESTION, (POLICY,)), name
            assert verdict.status == ("passed" if make is sure else "flagged"), name
        assert GUESS not in shown, name
        assert ("rather not guess" in shown) == (make is guessing), name


@pytest.mark.parametrize("shape", SHAPES)
def test_the_callback_checks_in_the_background_and_changes_nothing(shape):
    guard, verdicts = watched()
    chain = SHAPES[shape](guessing).with_config(callbacks=[guard.callback()])
    for name, call in CALLS.items():
        verdicts.clear()
        assert "rather not guess" not in repr(call(chain))
        assert guard.flush()
        expected = [("flagged", QUESTION, (POLICY,))] * (2 if "batch" in name else 1)
        assert [(v.status, v.question, v.evidence) for v in verdicts] == expected, name


@pytest.mark.parametrize("way", WAYS)
def test_only_the_model_call_is_repeated(way):
    retriever, llm = Retriever(), sure()
    guard, verdicts = watched(temperatures=[1.0] * 4)
    chain = WAYS[way](rag(llm.bind(stop=["END"], user="u1"), retriever), guard)
    assert chain.invoke(QUESTION) == SURE
    assert retriever.queries == [QUESTION]
    assert llm.calls == [llm.calls[0]] * 5
    assert (llm.calls[0]["stop"], llm.calls[0]["user"]) == (["END"], "u1")
    assert verdicts[0].samples == (SURE,) * 4


def test_a_dict_output_keeps_its_other_values():
    guard, _ = watched()
    output = guard.wrap(with_sources(guessing)).invoke(QUESTION)
    documents = [Document(POLICY)]
    assert output == {
        "documents": documents,
        "question": QUESTION,
        "context": POLICY,
        "answer": REPLY,
    }


def test_parallel_answers_are_each_checked():
    guard, verdicts = watched()
    chain = RunnableParallel(answer=rag(sure()), second_opinion=rag(guessing()))
    assert (chain | guard).invoke(QUESTION) == {"answer": SURE, "second_opinion": REPLY}
    assert sorted(verdict.status for verdict in verdicts) == ["flagged", "passed"]


def test_copies_and_translations_of_a_withheld_answer_go_too():
    guard, _ = watched()
    chain = RunnableParallel(answer=rag(guessing())).assign(
        html=lambda found: f"<p>{found['answer']}</p>",
        french=itemgetter("answer") | saying("cent semaines") | TEXT,
    )
    assert guard.wrap(chain).invoke(QUESTION) == {"answer": REPLY, "html": REPLY, "french": REPLY}


def test_two_answers_joined_in_one_text_are_both_checked():
    guard, _ = watched()
    both = RunnableParallel(a=rag(saying(POLICY)), b=rag(guessing()))
    assert (both | (lambda found: "{a} {b}".format(**found)) | guard).invoke(QUESTION) == REPLY


def test_steps_after_the_guard_get_the_checked_answer():
    guard, _ = watched()
    assert (rag(guessing()) | guard | str.upper).invoke(QUESTION) == REPLY.upper()


def test_a_guess_is_checked_even_if_another_call_gave_the_same_text():
    guess = guesses()
    lucky = Chat(script=lambda messages: SURE if len(lucky.calls) == 1 else guess(messages))
    chain = RunnableParallel(first=rag(lucky), question=RunnablePassthrough()).assign(
        second=itemgetter("question") | rag(sure())
    )
    guard, verdicts = watched()
    assert (chain | guard).invoke(QUESTION)["first"] == REPLY
    assert [verdict.status for verdict in verdicts] == ["flagged"]
