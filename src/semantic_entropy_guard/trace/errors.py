"""Keeps a model's unchecked text out of the message of an error that leaves a request.

Applications show such messages, and graphs stream and save them.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.errors import HallucinationError, SetupError
from semantic_entropy_guard.trace.events import ModelRun
from semantic_entropy_guard.trace.wording import Wording, is_telling, spaced, split
from semantic_entropy_guard.verdict import Status

_HIDDEN = "The message quoted a model's unchecked text. It is in this error's traceback."


def hide_unchecked_text(error: BaseException, runs: Iterable[ModelRun]) -> None:
    """Move a message that quotes one of the runs into a note, which only a traceback shows.

    Raises:
        HallucinationError: In the place of an error whose message can't be changed.
    """
    if not isinstance(error, Exception) or isinstance(error, SetupError | HallucinationError):
        return
    unchecked = (run for run in runs if run.is_finished and not run.verdict)
    if (quoted := next((run for run in unchecked if _quotes(error, run)), None)) is None:
        return
    message, arguments = str(error), error.args
    error.args = (_HIDDEN,)
    if not _quotes(error, quoted):
        error.add_note(message)
        return
    error.args = arguments
    reason = f"Could not be checked: the request failed with {type(error).__name__}."
    verdict = unscored(Case(quoted.query, Generation(quoted.text)), Status.UNVERIFIED, reason)
    raise HallucinationError(verdict) from error


def _quotes(error: Exception, run: ModelRun) -> bool:
    message = spaced(f"{error} {error!r}".replace(_HIDDEN, ""))
    return any(f" {phrase} " in message for phrase in _phrases(Wording(run)))


def _phrases(wording: Wording) -> Iterator[str]:
    """Pairs of words, since any message may share one word with a paragraph by chance."""
    for line in map(split, wording.said.splitlines()):
        for phrase in pairwise(line) if len(line) > 1 else [line]:
            if any(is_telling(word) and word in wording.novel for word in phrase):
                yield " ".join(phrase)
