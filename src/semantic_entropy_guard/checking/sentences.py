"""`stream="sentences"`: finds how much of an unfinished answer may be sent."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.checking.inquiry import Inquiry
from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.text.sentences import sentence_spans
from semantic_entropy_guard.verdict import Status, Verdict

logger = logging.getLogger(__name__)

_DATA = ("{", "[", "```json")  # how an answer begins that is checked field by field
_NEXT_SENTENCE = "A"  # after which the splitter can tell a sentence's end from an abbreviation


class SentenceGate:
    """Follows one answer as it is written, until a sentence isn't settled by the evidence.

    The rest then waits for the verdict, which reads the whole answer and is the only one recorded.

    Args:
        case_of: Gives the case for the answer so far, or a verdict that needs no check.
    """

    def __init__(self, checker: Checker, case_of: Callable[[str], Case | Verdict]) -> None:
        self.passed = ""
        self._checker, self._case_of = checker, case_of
        self._is_open = bool(checker.sampling.rate) and not checker.policy.always_samples

    def advance(self, text: str) -> str:
        """Take all that has been written so far, and return what has newly passed."""
        complete = self._complete(text)
        return complete and self._check(complete)

    async def aadvance(self, text: str) -> str:
        complete = self._complete(text)
        return complete and await off_loop(self._check, complete)

    def _complete(self, text: str) -> str:
        """The text up to its unfinished sentence, if that is more than has passed."""
        if not (self._is_open and text.startswith(self.passed)):
            return ""
        new = text[len(self.passed) :]
        spans = sentence_spans(new + _NEXT_SENTENCE)
        end = max((end for _, end in spans if end < len(new)), default=0)
        return text[: len(text) - len(new[end:].lstrip())] if end else ""

    def _check(self, text: str) -> str:
        answer = text.strip()
        self._is_open = without_reasoning(text) == answer and not answer.startswith(_DATA)
        try:
            with Deadline(self._checker.sampling.max_seconds, len(answer)).applied():
                self._is_open = self._is_open and self._is_settled(self._case_of(answer))
        except Exception as error:  # the verdict will meet it again, and report it
            logger.debug("A sentence could not be checked early", exc_info=error)
            self._is_open = False
        if not self._is_open:
            return ""
        new, self.passed = text[len(self.passed) :], text
        return new

    def _is_settled(self, case: Case | Verdict) -> bool:
        if isinstance(case, Verdict):
            return case.status == Status.DECLINED
        inquiry = Inquiry(case, self._checker.rule)
        if not inquiry.open(self._checker.scoring):
            return inquiry.verdict().status == Status.DECLINED
        inquiry.close()
        return inquiry.passes and not self._checker.policy.next_round(0, inquiry.risk)


@dataclass(frozen=True, kw_only=True)
class Unrecorded(Checker):
    """For rules that are applied to an unfinished answer."""

    def record(self, verdict: Verdict, case: Case | None = None) -> Verdict:
        return verdict


def continued(sent: str, text: str) -> str:
    """All that the user sees, where `text` is delivered after `sent` has gone out."""
    return sent + remainder(sent, text)


def remainder(sent: str, text: str) -> str:
    """What is left to send of the delivered text. A reply shares nothing with what went out."""
    if text.startswith(sent):
        return text[len(sent) :]
    rest = text.lstrip().removeprefix(sent.strip())
    return text if rest == text.lstrip() else rest.lstrip()
