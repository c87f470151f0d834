"""Finds what an answer was meant to follow from: the question, the evidence and the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, ToolMessage
from pydantic import BaseModel

from semantic_entropy_guard.agents.notices import is_notice
from semantic_entropy_guard.capture.prompts import (
    find_question,
    is_question,
    other_text,
    take_passages,
)
from semantic_entropy_guard.case import Case, Generation, Passage
from semantic_entropy_guard.integrations.grounds import ranked, without_drafts
from semantic_entropy_guard.integrations.langchain.capture.call import Call, json_schema, render
from semantic_entropy_guard.integrations.langchain.capture.matching import Answer
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.replay.resampler import read_generation

QUESTION_KEYS = ("question", "query", "input", "user_input", "message")
# LangChain and LangGraph add these to every config.
_FRAMEWORK_METADATA = ("langgraph_", "checkpoint_", "ls_", "lc_")


def build_case(
    answer: Answer, call: Call, options: Options, recorder: Recorder, given: Any, output: Any
) -> Case:
    own_question, own_evidence = options.own_question(given), options.own_evidence(given, output)
    question, evidence, prompt_text = _read_prompt(call, recorder, own_question, own_evidence)
    parsed = [part for part in answer.places.values() if isinstance(part, BaseModel)]
    schema = call.schema or next((json_schema(type(part)) for part in parsed), None)
    return replace(
        bare_case(recorder, given, ""),
        question=question,
        answer=read_generation(call.output or "", partial(render, structured=answer.structured)),
        evidence=evidence,
        prompt_text=prompt_text,
        schema=schema if answer.structured else None,
        retrieved=retrieved(recorder, call, own_evidence),
    )


def bare_case(recorder: Recorder, given: Any, output: Any) -> Case:
    """What is known without a model call."""
    metadata = recorder.metadata.items()
    return Case(
        question=_question_in(given) or "",
        answer=Generation(str(output.text if isinstance(output, BaseMessage) else output)),
        run_id=str(recorder.guard_run_id or recorder.run_id),
        metadata={k: v for k, v in metadata if not str(k).startswith(_FRAMEWORK_METADATA)},
    )


def retrieved(
    recorder: Recorder, call: Call | None, own_evidence: Sequence[str] | None = None
) -> tuple[Passage, ...] | None:
    """What the request retrieved, and what this call was shown of it."""
    messages = call.messages if call else []
    prompt = [str(m.text) for m in messages if not _is_from(m, AIMessage, "assistant")]
    # An outer recorder saw what a reranker dropped, but with several queries it may have heard
    # other questions too.
    around = [*recorder.enclosing, recorder]
    likeliest = [r for r in around if len(set(r.queries)) == 1] + around[::-1]
    searched = any(r.queries for r in around)
    return ranked((r.ranking for r in likeliest), prompt, own_evidence, searched=searched)


def _read_prompt(
    call: Call, recorder: Recorder, question: str | None, evidence: Sequence[str] | None
) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """The question, evidence and other prompt text of a call. The user's own take precedence."""
    around = [*recorder.enclosing, recorder]
    supplied = [m for m in call.messages if not _is_from(m, AIMessage, "assistant")]
    tool_outputs = [
        str(m.text) for m in supplied if isinstance(m, ToolMessage) and not is_notice(m.text)
    ]
    written = [m for m in supplied if not isinstance(m, ToolMessage)]
    retrieved = [passage for r in around for passage in list(r.passages)]
    passages, texts = take_passages(
        [str(m.text) for m in written], retrieved if evidence is None else evidence
    )
    turns = [t for m, t in zip(written, texts, strict=True) if _is_from(m, HumanMessage, "user")]
    earlier = [c for c in takewhile(lambda c: c is not call, around[0].calls) if c.text]
    drafts = [c for c in earlier if c.feeds(call)]
    asked = _asked([call, *drafts], around, (turns or texts or [""])[-1])
    texts = without_drafts(texts, (draft.text for draft in drafts))
    if question is None:
        question = _rewritten(asked, earlier, around) or asked
    if evidence is None:
        evidence = [text for text in (*passages, *tool_outputs) if text.strip()]
    rest = other_text(other_text(texts, asked), question)
    return question, tuple(dict.fromkeys(evidence)), rest


def _question_in(given: Any) -> str | None:
    """The question in a chain's input, if it has one in a usual place."""
    if isinstance(given, Mapping):
        given = next((given[key] for key in QUESTION_KEYS if given.get(key)), None)
    elif not isinstance(given, str | BaseMessage):
        given = getattr(given, "question", None)
    if isinstance(given, HumanMessage):
        given = given.text
    return find_question(given) or None if isinstance(given, str) else None


def _asked(calls: Sequence[Call], around: Sequence[Recorder], last_turn: str) -> str:
    """The user's own words: from an input, or else a retriever's query, or else the prompt."""
    in_prompt = find_question(last_turn)
    inputs = [given for recorder in around for given in list(recorder.inputs)]
    queries = [query for recorder in around for query in recorder.queries]
    outputs = {c.text for c in around[0].calls}
    candidates: Iterable[str | None] = (*map(_question_in, inputs), *queries)
    for text in candidates:
        if text and text not in outputs and any(text in call.prompt_text for call in calls):
            # "France" may only fill a gap in the template's own question.
            is_fragment = not is_question(text) and is_question(in_prompt) and text in in_prompt
            return in_prompt if is_fragment else text
    return in_prompt


def _rewritten(asked: str, earlier: Sequence[Call], around: Sequence[Recorder]) -> str | None:
    """A follow-up, as a model rewrote it to stand alone. Search keywords don't qualify."""
    queries = {query for recorder in around for query in recorder.queries}
    for call in reversed(earlier):
        has_history = any(isinstance(message, AIMessage) for message in call.messages)
        is_rewrite = call.text in queries and (has_history or is_question(call.text))
        if is_rewrite and (asked in call.prompt_text or call.text in asked):
            return call.text
    return None


def _is_from(message: BaseMessage, kind: type[BaseMessage], role: str) -> bool:
    return isinstance(message, kind) or (isinstance(message, ChatMessage) and message.role == role)
