"""Decides what an agent's message is held to: its whole conversation, or only its samples."""

from collections.abc import Container
from dataclasses import replace

from semantic_entropy_guard.agents import conversation
from semantic_entropy_guard.agents.narrowing import narrowed
from semantic_entropy_guard.agents.transcript import Result, Transcript
from semantic_entropy_guard.capture.prompts import other_text
from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.decision.rule import DEFAULT_MAX_RISK, Rule
from semantic_entropy_guard.nli.protocol import ENTAILMENT
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.evidence import evidence_for, may_hold_evidence
from semantic_entropy_guard.text.assertions import MAX_DOUBT, assertiveness
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import content_words, share_found
from semantic_entropy_guard.verdict import Status

_DEED, _CLEARLY = "I have done something.", 0.7
_ON_TOPIC = 1 / 3  # of the words, since many are only courtesy
_MAX_SENTENCES = 6  # that the judge reads for a deed: a report comes at the start or the end


def in_conversation(case: Case, transcript: Transcript) -> Case:
    """The case with the whole conversation as its evidence."""
    question = conversation.question(transcript)
    evidence = narrowed(conversation.evidence(transcript), f"{question} {case.answer.text}")
    return replace(case, evidence=tuple(evidence), verifier_question=question)


def message_case(
    case: Case, transcript: Transcript, tools: Container[str], checker: Checker
) -> Case:
    """An agent may also answer from its own knowledge, which no conversation could back."""
    if any(not _is_handoff(result, tools) for result in transcript.results):
        return in_conversation(case, transcript)
    answer = without_reasoning(case.answer.text)
    alone = replace(case, prompt_text=other_text(transcript.said("system", "user"), case.question))
    comparer = Comparer(*checker.scoring.models.load())
    if _is_on_topic(answer, transcript, tools) or evidence_for(alone, answer, comparer):
        return in_conversation(case, transcript)
    if case.schema is None and (deeds := _deeds(answer, case.question, comparer)):
        report = replace(case, answer=replace(case.answer, text="\n".join(deeds)))
        if is_unbacked(in_conversation(report, transcript), checker):
            return in_conversation(case, transcript)
    return alone


def is_unbacked(case: Case, checker: Checker) -> bool:
    """Whether its evidence alone would flag it."""
    if not case.evidence:
        return False
    rule = checker.rule if checker.rule.max_risk is not None else Rule(DEFAULT_MAX_RISK)
    return rule.decide(checker.scoring.open(case).assess([]), 0, 0)[0] == Status.FLAGGED


def _is_handoff(result: Result, tools: Container[str]) -> bool:
    """Another agent's call that asked for nothing only passed the turn to this one."""
    return result.is_trusted and not result.call.arguments and result.call.name not in tools


def _is_on_topic(answer: str, transcript: Transcript, tools: Container[str]) -> bool:
    """Whether the request and the answer keep to what earlier results and the policy are about."""
    results = [result for result in transcript.earlier_results if not _is_handoff(result, tools)]
    if not (results or may_hold_evidence(transcript.said("system"))):
        return False
    about = f"{transcript.request} {answer}"
    known = narrowed(conversation.evidence(Transcript([*transcript.policy, *results])), about)
    words = frozenset(word for word in content_words(about) if not word[0].isdigit())
    return share_found(words, content_words(" ".join(known))) >= _ON_TOPIC


def _deeds(answer: str, question: str, comparer: Comparer) -> list[str]:
    """The sentences in which the agent says that it has done something."""
    said = [one for one in sentences(answer) if assertiveness(one, question) >= MAX_DOUBT]
    said = list(dict.fromkeys([*said[: _MAX_SENTENCES // 2], *said[-_MAX_SENTENCES // 2 :]]))
    rows = comparer.judge([(sentence, _DEED) for sentence in said])
    return [one for one, row in zip(said, rows, strict=True) if row[ENTAILMENT] > _CLEARLY]
