"""`guard.audit`, on pipelines with a planted fault."""

import _thread
import itertools
import json
import time
from operator import itemgetter
from threading import Barrier
from typing import TypedDict

import pytest
from langchain_classic.chains import create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.graph import StateGraph
from llama_index.core.chat_engine import CondensePlusContextChatEngine, ContextChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.llms.openai import OpenAI

from semantic_entropy_guard import SetupError
from semantic_entropy_guard.ablation.runs import GUESS
from semantic_entropy_guard.rag.run.journal import Journal
from tests.audit import world
from tests.audit.world import CORPUS, ask, chain, chat, completion, engine, fact, questions
from tests.langchain_chains.parts import PROMPT, joined, rag
from tests.stand_in import StandIn
from tests.support import scripted_guard


def audit(pipeline, asked, guard=None, **settings):
    defaults = {"corpus": CORPUS, "leave_one_out": 0, "progress": False}
    return (guard or scripted_guard()).audit(pipeline, asked, **defaults | settings)


def seen(result):
    return result.pipelines[0].observations


@pytest.mark.parametrize("framework", world.FRAMEWORKS)
class TestBothFrameworks:
    def test_each_planted_bottleneck_is_named_and_shared_runs_are_paid_once(self, framework):
        model, build = world.FRAMEWORKS[framework]
        llm, poor = model(world.reads_or_repeats), model(lambda _: "some")
        pipelines = {
            "retrieval": build(llm, world.finds_a_quarter),
            "context": build(llm, world.finds_second, keep=1),
            "generator": build(poor),
        }
        result = audit(pipelines, questions(8))
        assert [one.findings.bottleneck for one in result.pipelines] == list(pipelines)
        assert result.findings.floor.unanswerable.value == 0.75
        # Its two pipelines each answer and draw a real run. They share the closed-book and gold.
        assert len(llm.calls) == 8 * (2 + 4 * 8)
        assert result.cost.llm_calls == len(llm.calls) + len(poor.calls)

    @pytest.mark.parametrize("include_verdict", [False, True])
    def test_a_guarded_pipeline_is_audited_as_if_it_were_not(
        self, framework, include_verdict, tmp_path
    ):
        (model, build), verdicts = world.FRAMEWORKS[framework], []
        guard = scripted_guard(on_flag="raise", on_verdict=verdicts.append, log=tmp_path / "log")
        llm = model()
        guarded = guard.wrap(build(llm, world.finds_a_quarter), include_verdict=include_verdict)
        right, wrong = seen(audit(guarded, questions(2), guard))
        assert (right.verdict["support"], wrong.verdict["status"]) == (1, "flagged")
        assert (right.answer_correct, wrong.answer[-2:]) == (True, "kg")
        assert (len(llm.calls), verdicts, list(tmp_path.iterdir())) == (2 * 25, [], [])

    def test_a_question_with_no_passages_still_has_its_gold_run(self, framework):
        model, build = world.FRAMEWORKS[framework]
        empty, _ = seen(audit(build(model(), lambda n: [n] * n), questions(2)))
        assert (empty.retrieved, empty.sensitivity) == (False, None)
        assert all(empty.gold.correct) and not any(empty.real.correct)


@pytest.mark.parametrize(("client", "build"), [(ChatOpenAI, chain), (OpenAI, engine)])
def test_clients_with_equal_settings_share_runs_of_one_request_each(client, build):
    with StandIn(["1000 kg", "5 kg"]) as server:
        address = {"base_url" if client is ChatOpenAI else "api_base": server.url}
        models = [
            client(model="gpt-4o", api_key="dummy", max_tokens=limit, **address)
            for limit in (50, 50, 60)
        ]
        result = audit([build(model) for model in models], questions(1))
    assert [body.get("n") or 1 for body in server.requests] == [1, 8, 8, 8, 1, 1, 8, 8, 8]
    assert ["north hall" in json.dumps(body) for body in server.requests[:4]] == [1, 0, 1, 1]
    assert result.cost.llm_calls == 9 and result.cost.tokens > 900


def test_the_better_pipeline_is_named():
    llm = chat(world.reads_or_repeats)
    result = audit({"weak": chain(llm, lambda _: [299]), "good": chain(llm)}, questions(6))
    assert {comparison.better for comparison in result.comparisons} == {"good"}


def test_the_cost_is_stated_before_the_first_call_and_holds(capsys):
    said = []
    llm = chat(lambda prompt: said.append(capsys.readouterr().err) or world.reads(prompt))
    result = audit(
        chain(llm, lambda n: [n, 298, 299]), questions(2), leave_one_out=1, progress=True
    )
    assert "2 pipeline runs and 48 samples, plus 8 samples for each passage" in said[0]
    assert len(llm.calls) == 2 + 48 + 8 * 3
    assert [[p.sensitivity for p in one.passages] for one in seen(result)] == [
        [0.5, 0, 0],
        [None] * 3,
    ]


def test_questions_run_side_by_side():
    together = Barrier(3, timeout=20)
    result = audit(chain(chat(), lambda n: [n, n and together.wait() + 290]), questions(4))
    assert len(seen(result)) == 4


@pytest.mark.parametrize("on_disk", [False, True])
def test_an_interrupted_audit_resumes_and_draws_no_sample_twice(on_disk, tmp_path, capsys):
    resume, interrupts = tmp_path / "progress" if on_disk else None, [_thread.interrupt_main]

    def find(item):
        if item == 1 and interrupts:
            time.sleep(0.2)  # an interrupt inside the executor's `submit` can leave its lock held
            interrupts.pop()()
        return world.finds_all(item)

    llm, settings = chat(), {"resume": resume, "concurrency": 1, "progress": True}
    pipeline = chain(llm, find)
    with pytest.raises(KeyboardInterrupt):
        audit(pipeline, questions(4), **settings)
    result = audit(chain(llm, find) if on_disk else pipeline, questions(4), **settings)
    assert 0 < len(llm.calls) - 4 * 25 <= 3  # those that were asked again
    assert len(llm.calls) == result.cost.llm_calls
    assert "Resuming" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("at_random", [False, True])
def test_a_resumed_audit_does_not_mix_two_indexes(at_random, capsys):
    rebuilt, others = [], itertools.count(200)

    def find(item):
        if item == 2 and not rebuilt:
            raise SetupError("The index is being rebuilt.")
        return [next(others)] if at_random else [item if rebuilt else 298]

    pipeline, settings = chain(chat(), find), {"concurrency": 1, "progress": True}
    with pytest.raises(SetupError):
        audit(pipeline, questions(3), **settings)
    rebuilt.append(True)
    result = audit(pipeline, questions(3), **settings)
    assert ("Resuming" in capsys.readouterr().err) == at_random
    assert [one.retrieved for one in seen(result)] == [not at_random] * 3


def test_a_finished_audit_is_not_mistaken_for_that_of_the_repaired_pipeline():
    found = [298]
    pipeline = chain(chat(), lambda _: found)
    assert not seen(audit(pipeline, questions(1)))[0].retrieved
    found[0] = 0
    assert seen(audit(pipeline, questions(1)))[0].retrieved


def test_another_file_is_not_taken_for_progress(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine" * 100)
    with pytest.raises(ValueError, match="not an audit's progress file"):
        audit(chain(chat()), questions(1), resume=path)
    assert path.read_text() == "mine" * 100


def test_a_damaged_progress_file_is_refused_before_any_call(tmp_path):
    journal, llm = Journal(path := tmp_path / "progress"), chat()
    journal.put("key", "x" * 20_000, 0, 0)
    path.write_bytes(path.read_bytes()[:-8192] + bytes(8192))
    with pytest.raises(ValueError, match="is damaged"):
        audit(chain(llm), questions(1), resume=path)
    assert not llm.calls


def test_cut_off_samples_are_neither_agreement_nor_ignorance():
    def cut_off(text):
        message = AIMessage(text, response_metadata={"finish_reason": "length"})
        return chain(chat(lambda _: message))

    assert seen(audit(cut_off("1000"), questions(1)))[0].verdict["status"] == "unverified"
    with pytest.raises(RuntimeError, match="cut off before their answer"):
        audit(cut_off("<think>The crate"), questions(1))


def test_a_rare_failure_is_left_out_and_a_common_one_stops_the_audit(monkeypatch):
    monkeypatch.setattr("semantic_entropy_guard.rag.run.schedule._MAX_FAILED_SHARE", 0.25)

    def failing(*items):
        return chain(chat(), lambda n: [1 // 0] if n in items else [n])

    result = audit(failing(3), [ask(n) for n in range(4)], corpus=None)
    assert list(result.pipelines[0].left_out) == ["4"] and len(seen(result)) == 3
    with pytest.raises(RuntimeError, match=r"3 questions failed.*ZeroDivisionError"):
        audit(failing(*range(200)), questions(200))


def test_without_gold_labels_their_figures_are_absent_with_the_reason():
    findings = audit(chain(chat()), [ask(1), ask(2)], corpus=None).findings
    assert (findings.floor, findings.retrieval, findings.bottleneck) == (None, None, None)
    assert findings.absent["floor"] and findings.context_use.sensitivity.value == 0.5


def test_a_gold_id_that_the_corpus_lacks_is_refused_before_any_call():
    llm = chat()
    with pytest.raises(ValueError, match="match no document of the corpus, such as 'DOC1'"):
        audit(chain(llm), [{"question": ask(1), "gold_ids": "DOC1"}])
    assert not llm.calls


def chunked(llm):
    def search(question):
        item = world.item_of(question)
        text = fact(item) if item % 2 == 0 else fact(item).partition(". ")[0]
        return [Document(text, id=f"doc-{item}#0", metadata={"parent": f"doc-{item}"})]

    return rag(llm, RunnableLambda(search))


def test_gold_ids_that_match_nothing_are_an_error_and_the_samples_are_kept():
    pipeline = chunked(llm := chat())
    with pytest.raises(SetupError, match=r"'doc-0'.*'doc-0#0'.*document_id"):
        audit(pipeline, questions(2), corpus=None)
    paid = len(llm.calls)
    assert audit(
        pipeline, questions(2), corpus=None, document_id="parent"
    ).findings.retrieval.recall
    assert len(llm.calls) == paid + 2


@pytest.mark.parametrize("mapping", [None, "parent", lambda chunk: chunk.id.partition("#")[0]])
def test_chunks_map_to_documents_and_the_wrong_chunk_is_no_evidence(mapping):
    result = audit(chunked(chat()), questions(2), document_id=mapping)
    assert result.findings.retrieval.recall == 1
    assert [one.retrieved for one in seen(result)] == [True, False]


def test_a_question_may_need_all_of_its_gold():
    both = {"question": ask(1), "references": "1001 kg", "gold_ids": ["doc-1", "doc-2"]}
    result = audit(chain(chat()), [both, both | {"needs_all": "yes"}])
    assert [one.retrieved for one in seen(result)] == [True, False]


def test_an_ablation_that_removes_nothing_stops_the_audit_early(monkeypatch):
    monkeypatch.setattr("semantic_entropy_guard.rag.run.schedule._EVIDENCE_TRIAL", 2)
    asked = []
    pipeline = chain(chat(), write=lambda found: joined(found).upper(), asked=asked)
    with pytest.raises(SetupError, match="ablation would remove nothing"):
        audit(pipeline, questions(200), concurrency=1)
    assert len(asked) < 6


def test_a_guard_s_hints_find_evidence_and_answers_that_the_audit_could_not():
    def context(question):
        return fact(world.item_of(question))

    pipeline = {"context": context, "question": str} | PROMPT | chat() | (lambda m: [m.text[::-1]])
    with pytest.raises(SetupError, match="extract="):
        audit(pipeline, questions(1))
    hinted = scripted_guard().wrap(pipeline, evidence=context, extract=lambda out: out[0][::-1])
    (one,) = seen(audit(hinted, questions(1)))
    assert (one.in_prompt, one.answer_correct, one.sensitivity) == (True, True, 0.5)


async def later(question):
    return question


class State(TypedDict):
    question: str
    documents: list
    answer: str


def graph(llm, finder):
    def retrieve(state):
        return {"documents": finder.invoke(state["question"])}

    def write(state):
        return {
            "answer": (PROMPT | llm).invoke(state | {"context": joined(state["documents"])}).text
        }

    return StateGraph(State).add_sequence([retrieve, write]).set_entry_point("retrieve").compile()


def shapes():
    llm, finder = chat(), world.Finder(find=world.finds_all, asked=[])
    prompt = ChatPromptTemplate.from_template("{context}\n\n{input}")
    query = itemgetter("query")
    return {
        "piped guard": chain(llm) | scripted_guard(on_flag="raise"),
        "guarded model": chain(scripted_guard().wrap(llm)),
        "dictionary": {"context": query | finder | joined, "question": query} | PROMPT | llm,
        "classic": create_retrieval_chain(finder, create_stuff_documents_chain(llm, prompt)),
        "function": lambda question: chain(llm).invoke(question),
        "graph": graph(llm, finder),
        "guarded graph": scripted_guard().wrap(graph(llm, finder)),
        "async": RunnableLambda(later) | chain(llm),
        "streaming engine": engine(completion(), streaming=True),
    }


@pytest.mark.parametrize("shape", shapes())
def test_pipelines_of_other_shapes(shape):
    result = audit(shapes()[shape], questions(1))
    (one,) = seen(result)
    assert (one.in_prompt, one.answer, one.sensitivity) == (True, "1000 kg", 0.5)
    assert result.cost.llm_calls == 25


@pytest.mark.parametrize("kind", [ContextChatEngine, CondensePlusContextChatEngine])
def test_a_chat_engine_starts_afresh_for_each_question_and_keeps_its_history(kind):
    llm, history = completion(), [ChatMessage(role="user", content="I am Zoe.")]
    talker = kind.from_defaults(
        world.Shelf(world.finds_a_quarter, []), llm=llm, chat_history=history
    )
    for pipeline in (talker, scripted_guard(on_flag="raise").wrap(talker)):
        right, wrong = seen(audit(pipeline, questions(2)))
        assert (right.answer_correct, right.sensitivity, wrong.retrieved) == (True, 0.5, False)
        assert all(wrong.gold.correct) and not any(wrong.real.correct)
    assert all(prompt.count("does crate") <= 1 and "Zoe" not in prompt for prompt, _ in llm.calls)
    assert talker.chat_history == history


async def test_an_audit_runs_inside_an_event_loop_as_in_a_notebook():
    pipelines = [RunnableLambda(later) | chain(chat()), engine(completion())]
    assert [one.findings.error.value for one in audit(pipelines, questions(1)).pipelines] == [0, 0]


def test_citations_are_checked_against_the_passage_that_they_name():
    answer = "Crate 1 weighs 1001 kg. [2] Crate 1 weighs 1001 kg [doc-299][9]. It is so [sic]."
    pipeline = chain(chat(lambda p: "5 kg" if GUESS in p else answer), world.finds_second)
    assert seen(audit(pipeline, [ask(1)], corpus=None))[0].citations == (True, False, False)


APP = """
from tests.audit.world import *
print("loading")
llm = chat(reads_or_repeats)
weak, good = chain(llm, finds_a_quarter), chain(llm)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with an application, whose module's name it gives."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{tmp_path.name}.py").write_text(APP)
    rows = [f'{ask(n)};{1000 + n} kg;["doc-{n}"]\r\n' for n in range(4)]
    (tmp_path / "q.csv").write_text("\ufeffQuestion;References;Gold IDs\r\n" + "".join(rows))
    return tmp_path.name


def test_the_command_opens_with_the_finding_and_saves_it(project, seguard, tmp_path):
    run = seguard("audit", f"{project}:weak", "q.csv", "--out", "audit.json", "--leave-one-out", 0)
    saved = json.loads((tmp_path / "audit.json").read_text())
    assert run.status == 0 and "will cost" in run.err and not list(tmp_path.glob(".seguard*"))
    assert " ".join(run.out.split()).startswith(saved["pipelines"][0]["findings"]["sentences"][0])


def test_the_command_compares_pipelines_in_json(project, seguard):
    specs = f"{project}:weak", f"{project}.py:good"
    result = json.loads(seguard("audit", *specs, "q.csv", "--json", "--leave-one-out", 0).out)
    assert [one["findings"]["retrieval"]["recall"] for one in result["pipelines"]] == [0.25, 1]


def test_a_dry_run_calls_no_model(project, seguard):
    assert "4 pipeline runs" in seguard("audit", f"{project}:weak", "q.csv", "--dry-run").out
    assert not __import__(project).llm.calls


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["APP:missing", "q.csv"], "has no 'missing'. It has llm, weak, good."),
        (["APP", "q.csv"], "must be module:object"),
        (["APP:CORPUS", "q.csv"], "not str"),
        (["APP:weak", "q.csv", "--out", "q.csv"], "would overwrite"),
        (["APP:weak", "q.csv", "--samples", "2"], "from 8"),
        (["APP:weak", "q.csv", "--k", "2"], "no pipeline"),
    ],
)
def test_a_wrong_command_names_its_fault(arguments, cause, project, seguard):
    run = seguard("audit", *(argument.replace("APP", project) for argument in arguments))
    assert run.status == 2 and cause in run.err
