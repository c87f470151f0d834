"""What the log holds of live traffic."""

import json
import subprocess
import sys
from pathlib import Path
from threading import Event

import pytest
from langchain_classic.retrievers import ContextualCompressionRetriever, EnsembleRetriever
from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.runnables import RunnableLambda
from llama_index.core.llms import ChatMessage, ChatResponse, LLMMetadata
from llama_index.core.llms.callbacks import llm_chat_callback
from llama_index_instrumentation.dispatcher import instrument_tags
from pydantic import BaseModel

from semantic_entropy_guard import Log, SetupError
from semantic_entropy_guard.ablation.runs import GUESS
from semantic_entropy_guard.files.answers import answer_rows
from tests.audit import world
from tests.audit.world import ask, chain, chat, completion, engine, fact
from tests.langchain_chains.parts import joined, rag
from tests.llamaindex.parts import Scripted
from tests.support import scripted_guard

FIXTURE = Path(__file__).with_name("fixtures") / "log-format-1.jsonl"


@pytest.fixture
def logged(tmp_path):
    """Asks a guarded pipeline about crate 7, and returns the log's lines."""

    def run(pipeline, metadata=None, **settings):
        path = tmp_path / "log.jsonl"
        path.unlink(missing_ok=True)
        guard = scripted_guard(log=Log(path, **settings))
        guarded = guard.wrap(pipeline)
        if hasattr(guarded, "invoke"):
            guarded.invoke(ask(7), {"metadata": metadata or {}})
        else:
            with instrument_tags(metadata or {}):
                guarded.query(ask(7))
        guard.flush()
        return [json.loads(line) for line in path.read_text().splitlines()]

    return run


@pytest.mark.parametrize("framework", world.FRAMEWORKS)
class TestBothFrameworks:
    @pytest.mark.parametrize("gold", [{"gold_ids": "doc-7"}, {"references": ["1007 kg"]}])
    def test_a_dropped_passage_is_retrieved_but_not_in_the_prompt(self, framework, gold, logged):
        model, build = world.FRAMEWORKS[framework]
        (entry,) = logged(build(model(), world.finds_second, keep=1), gold)
        assert entry["retrieval"] == {
            "passages": [
                {"id": "doc-299", "source": None, "score": 1.0, "kept": 1.0, "gold": False},
                {"id": "doc-7", "source": None, "score": 0.5, "kept": 0.0, "gold": True},
            ],
            "recall": 1.0,
            "recall_in_prompt": 0.0,
        }

    def test_a_repeated_passage_counts_once(self, framework, logged):
        model, build = world.FRAMEWORKS[framework]
        (entry,) = logged(build(model(), lambda n: [n, n]), {"gold_ids": ["doc-7", "doc-8"]})
        assert (len(entry["retrieval"]["passages"]), entry["retrieval"]["recall"]) == (1, 0.5)

    def test_finding_nothing_is_a_recall_of_zero_and_no_gold_is_none(self, framework, logged):
        model, build = world.FRAMEWORKS[framework]
        assert (
            logged(build(model(), lambda n: []), {"gold_ids": [7]})[0]["retrieval"]["recall"] == 0
        )
        assert logged(build(model()))[0]["retrieval"]["recall"] is None

    def test_ablation_finds_the_passage_that_matters_and_repeats_only_the_model(
        self, framework, logged
    ):
        (model, build), asked = world.FRAMEWORKS[framework], []
        llm = model(lambda prompt: "1007 kg" if fact(7) in prompt else "5 kg")
        verdict, ablation = logged(build(llm, world.finds_second, asked=asked), ablate=1)
        assert (ablation["verdict_id"], ablation["sensitivity"]) == (verdict["id"], 1)
        assert ablation["passages"] == [
            {"rank": 1, "id": "doc-299", "sensitivity": 0},
            {"rank": 2, "id": "doc-7", "sensitivity": 1},
        ]
        assert (ablation["llm_calls"], len(asked)) == (32, 1)

    def test_a_log_without_text_has_figures_and_no_words(self, framework, logged):
        model, build = world.FRAMEWORKS[framework]
        gold = {"references": ["1007 kg"], "ticket": 12}
        verdict, ablation = logged(build(model()), gold, text=False, ablate=1)
        written = json.dumps([verdict, ablation]).lower()
        assert not [word for word in ("crate", " kg", "briefly", "context") if word in written]
        assert (verdict["retrieval"]["recall"], verdict["metadata"]) == (1, {"ticket": 12})
        assert verdict["clusters"][0]["size"] == 4 and ablation["sensitivity"] == 0.5


def test_a_passage_cut_before_its_answer_is_not_in_the_prompt(logged):
    gold = {"gold_ids": ["doc-7"], "references": ["1007 kg"]}
    (entry,) = logged(chain(chat(), write=lambda documents: joined(documents)[:64]), gold)
    assert entry["retrieval"]["passages"][0]["kept"] == 64 / len(fact(7))
    assert (entry["retrieval"]["recall"], entry["retrieval"]["recall_in_prompt"]) == (1, 0)


def test_passages_without_ids_give_no_recall_by_id(logged):
    pipeline = rag(chat(), RunnableLambda(lambda _: [Document(fact(7))]))
    assert logged(pipeline, {"gold_ids": ["doc-7"]})[0]["retrieval"]["recall"] is None


def test_scores_come_from_a_vector_store_s_pairs(logged):
    search = RunnableLambda(lambda _: [(Document(fact(7), metadata={"source": "a.pdf"}), 0.25)])
    pipeline = rag(chat(), search | (lambda pairs: [document for document, _ in pairs]))
    (passage,) = logged(pipeline, {"gold_ids": ["a.pdf"]})[0]["retrieval"]["passages"]
    assert (passage["source"], passage["score"], passage["gold"]) == ("a.pdf", 0.25, True)


def test_a_compressor_s_excerpt_is_part_of_its_passage(logged):
    class LastSentence(BaseDocumentCompressor):
        def compress_documents(self, documents, query, callbacks=None):
            return [Document(documents[1].page_content.partition(". ")[2])]

    base = world.Finder(find=world.finds_second, asked=[])
    retriever = ContextualCompressionRetriever(base_retriever=base, base_compressor=LastSentence())
    first, second = logged(rag(chat(), retriever))[0]["retrieval"]["passages"]
    assert (first["kept"], second["id"]) == (0, "doc-7") and 0.2 < second["kept"] < 0.4


def test_an_ensemble_gives_its_fused_order(logged):
    parts = [world.Finder(find=find, asked=[]) for find in (lambda n: [1, n], lambda n: [n, 2])]
    passages = logged(rag(chat(), EnsembleRetriever(retrievers=parts)))[0]["retrieval"]["passages"]
    assert [passage["id"] for passage in passages] == ["doc-7", "doc-1", "doc-2"]


def test_evidence_that_is_not_in_the_prompt_is_an_error_not_a_zero(logged):
    llm = chat(lambda _: "1007 kg")
    _, ablation = logged(chain(llm, write=lambda found: joined(found).upper()), ablate=1)
    assert ablation["sensitivity"] is None and "not found in the prompt" in ablation["error"]
    assert ablation["llm_calls"] == 0


def test_a_model_that_declines_without_evidence_is_made_to_guess(logged):
    def reply(prompt):
        return "I don't know." if GUESS in prompt else "1007 kg" if "Crate" in prompt else "9 kg"

    assert logged(chain(chat(reply)), ablate=1)[1]["closed_book"] == ["9 kg"] * 8


def test_a_failing_ablation_names_its_cause_but_no_text(logged):
    def reply(prompt):
        if GUESS in prompt:
            raise ValueError(prompt)
        return "1007 kg"

    ablation = logged(chain(chat(reply)), ablate=1)[1]
    assert "ValueError" in ablation["error"] and "crate" not in json.dumps(ablation)


class Chatty(Scripted):
    @property
    def metadata(self):
        return LLMMetadata(is_chat_model=True)

    @llm_chat_callback()
    def chat(self, messages, **kwargs):
        text = world.reads("\n".join(message.content for message in messages))
        return ChatResponse(message=ChatMessage(role="assistant", content=text))


@pytest.mark.parametrize(
    ("llm", "mode"), [(Chatty, "compact"), (completion, "refine"), (completion, "tree_summarize")]
)
def test_other_synthesizers_and_chat_models_are_ablated(llm, mode, logged):
    _, ablation = logged(engine(llm(), world.finds_second, response_mode=mode), ablate=1)
    assert [passage["sensitivity"] for passage in ablation["passages"]] == [0, 0.5]


class Weight(BaseModel):
    weight: str


def test_a_structured_answer_is_ablated(logged):
    llm = completion(lambda prompt: json.dumps({"weight": "1007" if fact(7) in prompt else "5"}))
    _, ablation = logged(engine(llm, world.finds_second, output_cls=Weight), ablate=1)
    assert [passage["sensitivity"] for passage in ablation["passages"]] == [0, 1]


async def test_the_request_does_not_wait_for_its_ablation(tmp_path):
    released, path = Event(), tmp_path / "log.jsonl"
    llm = chat(lambda prompt: (GUESS not in prompt or released.wait(20)) and world.reads(prompt))
    guard = scripted_guard(log=Log(path, ablate=1), on_flag="pass")
    assert await (chain(llm) | guard).ainvoke(ask(7)) == "1007 kg"
    assert not guard.flush(0.01) and "ablation" not in path.read_text()
    released.set()
    assert guard.flush() and "ablation" in path.read_text()


def test_only_the_chosen_share_is_ablated(tmp_path):
    guard = scripted_guard(log=Log(path := tmp_path / "log.jsonl", ablate=0.5))
    (chain(chat(lambda _: "some"), lambda n: [n]) | guard).batch([ask(n) for n in range(20)])
    guard.flush()
    assert 1 <= path.read_text().count('"ablation"') <= 19


def test_a_shadow_check_s_ablation_is_flushed_at_exit(tmp_path):
    script = f"""
import time
from semantic_entropy_guard import Log
from tests.langchain_chains.parts import Chat, rag
from tests.support import scripted_guard

guard = scripted_guard(log=Log({str(tmp_path / "log.jsonl")!r}, ablate=1))
llm = Chat(script=lambda _: time.sleep(0.1) or "30 days")
rag(llm).invoke("How long?", {{"callbacks": [guard.callback()]}})
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
    ablation = json.loads((tmp_path / "log.jsonl").read_text().splitlines()[1])
    assert (ablation["error"], ablation["sensitivity"]) == (None, 0)


def test_the_commands_read_past_ablation_lines(seguard):
    run = seguard("score", FIXTURE)
    assert '"kind": "ablation"' in FIXTURE.read_text()
    assert (run.status, [verdict["answer"] for verdict in run.verdicts]) == (0, ["1007 kg"])


def test_a_log_without_text_is_refused_for_scoring(logged, tmp_path):
    logged(chain(chat()), text=False)
    with pytest.raises(ValueError, match="line 1 was logged with text=False"):
        list(answer_rows(tmp_path / "log.jsonl"))


@pytest.mark.parametrize("settings", [{"ablate": 5}, {"ablate": True}, {"text": "no"}])
def test_a_bad_setting_is_refused(settings):
    with pytest.raises(SetupError, match=next(iter(settings))):
        Log("log.jsonl", **settings)
