"""Holds a sentence to the evidence as a reader takes it: after its question or its heading.

"It costs $10" is true of one plan and false of another. The judge takes the details of a question
or a heading for claims, so a sentence is judged alone first, and its context can only refute it.
"""

from collections.abc import Sequence

from semantic_entropy_guard.scoring.clustering import in_context
from semantic_entropy_guard.scoring.evidence import Evidence, Grounding
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.questions import asks_for_one_fact, says_yes
from semantic_entropy_guard.text.statement import refers_back
from semantic_entropy_guard.text.words import share_found


def ground_in_context(
    evidence: Evidence, claims: Sequence[ParsedText], antecedents: Sequence[str]
) -> list[Grounding | None]:
    """`claims` are an answer's sentences in order, each with what it leans on, if anything."""
    groundings = evidence.ground([claim.text for claim in claims])
    contexts = [antecedents[0] or _question_if_left_out(evidence, claims), *antecedents[1:]]
    read_on = {
        index: f"{context} {claim.text}"
        for index, (claim, context) in enumerate(zip(claims, contexts, strict=True))
        if context and (found := groundings[index]) and not found.is_refuted
    }
    for index, refuted in zip(read_on, evidence.refute(list(read_on.values())), strict=True):
        # The fault may be the context's own, as with a question that assumes something false.
        if refuted and not evidence.refute([contexts[index]])[0]:
            groundings[index] = refuted
    groundings[0] = _against_yes_or_no(evidence, claims[0].text) or groundings[0]
    return groundings


def ground_no(evidence: Evidence) -> Grounding | None:
    """The judge calls "Is it $10? No." contradicted if it isn't $10, so it is asked about "Yes"."""
    (refuted,) = evidence.refute([_yes(evidence)])
    if not refuted or share_found(evidence.question.words, ParsedText(refuted.window).words) <= 0.5:
        return None
    return Grounding(refuted.contradictions, refuted.entailments, refuted.window)


def _against_yes_or_no(evidence: Evidence, opening: str) -> Grounding | None:
    """In "Yes, bicycles travel free", the judge overlooks what the yes agrees to."""
    if (assents := says_yes(opening)) is None or not evidence.question.text.rstrip().endswith("?"):
        return None
    if assents:
        return evidence.refute([_yes(evidence)])[0]
    (yes,) = evidence.ground([_yes(evidence)])
    if yes and yes.is_settled:
        return Grounding(yes.contradictions, yes.entailments, yes.window)
    return None


def _yes(evidence: Evidence) -> str:
    return in_context(evidence.question.text, "Yes.")


def _question_if_left_out(evidence: Evidence, claims: Sequence[ParsedText]) -> str:
    """The question, if the answer gives a name or a figure without saying what it is for."""
    question, first = evidence.question, claims[0]
    left_out = (question.words & evidence.source.words).difference(*(c.words for c in claims))
    leans = asks_for_one_fact(question.text) or refers_back(first.text)
    return in_context(question.text, "") if leans and left_out and first.key_terms else ""
