"""Finds what an answer was meant to follow from: the question, the evidence and the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from semantic_entropy_guard.capture.prompts import (
    find_question,
    is_question,
    other_text,
    take_passages,
)
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.decision.actions import SUMMARY_KEY
from semantic_entropy_guard.integrations.langchain.capture.call import Call, is_from
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.trace import Lineage
from semantic_entropy_guard.verdict import Status

QUESTION_KEYS = ("question", "query", "input", "user_input", "message")
# LangChain and LangGraph add these to every config.
_FRAMEWORK_METADATA = ("langgraph_", "checkpoint_", "ls_", "lc_")


def build_case(
    call: Call,
    lineage: Lineage[Call],
    options: Options,
    recorder: Recorder,
    given: Any,
    output: Any,
) -> Case:
    """All but the answer. The user's own question and evidence take precedence."""
    question, own_evidence = options.own_question(given), options.own_evidence(given, output)
    written = [m for m in call.messages if not (isinstance(m, ToolMessage) or call.is_reply(m))]
    replies = [str(message.text) for message in call.replies]
    known = lineage.passages if own_evidence is None else own_evidence
    passages, texts = take_passages([str(m.text) for m in written], known)
    passages += take_passages(replies, known)[0]
    turns = [t for m, t in zip(written, texts, strict=True) if is_from(m, HumanMessage, "user")]
    earlier = [other for other in lineage.earlier(call) if other.text]
    fed = [
        other for other in earlier if lineage.feeds(other, call) or other in lineage.drafts(call)
    ]
    asked = _asked([call, *fed], recorder, lineage, (turns or texts or [""])[-1])
    if question is None:
        question = _rewritten(asked, earlier, lineage) or asked
    evidence = own_evidence
    if evidence is None:
        evidence = lineage.evidence(call, [*passages, *call.passages])
    case = replace(
        bare_case(recorder, given, ""),
        question=question,
        evidence=tuple(dict.fromkeys(evidence)),
        prompt_text=other_text(other_text(lineage.without_drafts(texts, call), asked), question),
        retrieved=lineage.retrieved(call, own_evidence),
        verifier_question=None if options.question else call.verifier_question,
    )
    if own_evidence is not None:
        return case
    backed = (str(message.text) for message in call.replies if _was_backed(message))
    case = replace(case, prompt_text=(*case.prompt_text, *backed))
    return options.checker.turns.continued(case, asked, call.prompt_text, replies)


def _was_backed(reply: BaseMessage) -> bool:
    """Whether it passed against evidence, which another process may have held."""
    summary = reply.response_metadata.get(SUMMARY_KEY) or {}
    return summary.get("status") == Status.PASSED and (summary.get("grounding") or 0) >= 0.5


def bare_case(recorder: Recorder, given: Any, output: Any) -> Case:
    """What is known without a model call."""
    metadata = recorder.metadata.items()
    return Case(
        question=question_in(given) or "",
        answer=Generation(str(output.text if isinstance(output, BaseMessage) else output)),
        run_id=str(recorder.guard_run_id or recorder.run_id),
        metadata={k: v for k, v in metadata if not str(k).startswith(_FRAMEWORK_METADATA)},
    )


def question_in(given: Any) -> str | None:
    """The question in a chain's input, if it has one in a usual place."""
    if isinstance(given, Mapping):
        given = next((given[key] for key in QUESTION_KEYS if given.get(key)), None)
    elif not isinstance(given, str | BaseMessage):
        given = getattr(given, "question", None)
    if isinstance(given, HumanMessage):
        given = given.text
    return find_question(given) or None if isinstance(given, str) else None


def _asked(
    calls: Sequence[Call], recorder: Recorder, lineage: Lineage[Call], last_turn: str
) -> str:
    """The user's own words: from an input, or else a retriever's query, or else the prompt."""
    in_prompt = find_question(last_turn)
    inputs = [given for each in recorder.around for given in list(each.inputs)]
    outputs = {call.text for call in lineage.runs}
    candidates = chain(map(question_in, inputs), lineage.queries)
    for text in candidates:
        if text and text not in outputs and any(text in call.prompt_text for call in calls):
            # "France" may only fill a gap in the template's own question.
            is_fragment = not is_question(text) and is_question(in_prompt) and text in in_prompt
            return in_prompt if is_fragment else text
    return in_prompt


def _rewritten(asked: str, earlier: Sequence[Call], lineage: Lineage[Call]) -> str | None:
    """A follow-up, as a model rewrote it to stand alone. Search keywords don't qualify."""
    for call in reversed(earlier):
        has_history = any(isinstance(message, AIMessage) for message in call.messages)
        is_rewrite = call.text in lineage.queries and (has_history or is_question(call.text))
        if is_rewrite and (asked in call.prompt_text or call.text in asked):
            return call.text
    return None
