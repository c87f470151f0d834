"""`on_flag="repair"`: asks the model once more, and checks that answer too."""

import logging
from contextlib import closing
from dataclasses import replace
from typing import cast

from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.sampling.draw import Drawer
from semantic_entropy_guard.sampling.policy import Sampling
from semantic_entropy_guard.sampling.resampler import Replayable, Resampler
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Status, Verdict

logger = logging.getLogger(__name__)

_TEMPERATURE = 0.3  # low, as for an answer; some models refuse 0
_FEEDBACK = """

Your first answer to this was:
{answer}

These parts of it could not be confirmed:
{faults}

Write the whole answer again, in the same language and form. Keep the rest, and correct those \
parts or leave them out. Don't mention your first answer or this note."""


def repaired(checker: Checker, case: Case, resampler: Resampler, verdict: Verdict) -> str | None:
    """The model's second answer, if it passes. It gets a verdict of its own."""
    if (answer := ask_again(checker, resampler, verdict)) is None:
        return None
    # Its samples are of the first prompt: with the first answer before them, all would agree.
    again = replace(case, answer=answer, metadata={**case.metadata, "repairs": verdict.id})
    second = checking_all(checker).check(again, resampler)
    return answer.text if second.status == Status.PASSED else None


def ask_again(checker: Checker, resampler: Resampler, verdict: Verdict) -> Generation | None:
    """An unchecked answer, from the same call with the verdict's findings added to its prompt."""
    call = cast(Replayable, resampler)
    if not (prompt := call.prompt):
        return None
    call = call.with_prompt([*prompt[:-1], prompt[-1] + _feedback(verdict)])
    with closing(Drawer(call, Sampling(max_seconds=checker.sampling.max_seconds))) as drawer:
        replies = drawer.draw([_TEMPERATURE]).result()
    if not replies:
        logger.warning("An answer could not be repaired: %s.", drawer.caller.problem)
        return None
    answer = replies[0].choices[0]
    text = without_reasoning(answer.text)
    return replace(answer, text=text) if text and not answer.cut_off else None


def checking_all(checker: Checker) -> Checker:
    """Without the user's rules for skipping answers, since a second try has to pass."""
    limits = replace(checker.sampling, rate=1.0, when=None, skip_above_logprob=None)
    return replace(checker, sampling=limits)


def _feedback(verdict: Verdict) -> str:
    answer = without_reasoning(verdict.answer)
    faults = [
        f"- {claim.text}" + (f"\n  The sources say: {claim.evidence}" if claim.evidence else "")
        for claim in verdict.claims
        if claim.flagged
    ]
    return _FEEDBACK.format(answer=answer, faults="\n".join(faults) or f"- {answer}")
