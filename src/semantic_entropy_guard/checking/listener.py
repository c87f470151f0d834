"""Lets an audit hear a pipeline's answers from every guard in it, which then checks nothing."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import cast

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import Checker, HeadStart
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.sampling.resampler import Replayable, Resampler
from semantic_entropy_guard.verdict import Status, Verdict


@dataclass(frozen=True)
class Heard:
    """An answer, and the model call that gave it, if one did."""

    case: Case
    call: Replayable | None
    problem: str | None = None  # why a guard would have called it unverified


_heard: ContextVar[list[Heard] | None] = ContextVar("semantic_entropy_heard", default=None)


def listening(ask: Callable[[], object]) -> Heard:
    """Run a guarded pipeline, and return its answer with the call that gave it."""
    heard: list[Heard] = []
    token = _heard.set(heard)
    try:
        ask()
    finally:
        _heard.reset(token)
    if not heard:
        raise ValueError("the pipeline gave no answer that a guard could see")
    calls = [(one, one.call.identity) for one in heard if one.call]
    # The last answer, from the innermost guard that heard it: that one has the user's hints.
    return next((one for one, identity in calls if identity == calls[-1][1]), heard[-1])


def is_audit() -> bool:
    return _heard.get() is not None


def checker_for(checker: Checker) -> Checker:
    """What a request that starts here is to use."""
    heard = _heard.get()
    return checker if heard is None else _Listener(**vars(checker), heard=heard)


@dataclass(frozen=True, kw_only=True)
class _Listener(Checker):
    """Draws no samples, withholds nothing and logs nothing."""

    heard: list[Heard]

    def check(
        self, case: Case, resampler: Resampler, head_start: HeadStart | None = None
    ) -> Verdict:
        return self._note(Heard(case, cast(Replayable, resampler)))

    async def acheck(
        self, case: Case, resampler: Resampler, head_start: HeadStart | None = None
    ) -> Verdict:
        return self.check(case, resampler)

    def unverified(self, case: Case, cause: str) -> Verdict:
        return self._note(Heard(case, None, cause))

    def declined(self, case: Case, reason: str) -> Verdict:
        return self._note(Heard(case, None))

    def head_start(self, *_: object, **__: object) -> None:
        return None

    def _note(self, heard: Heard) -> Verdict:
        self.heard.append(heard)
        return unscored(heard.case, Status.SKIPPED, "Not checked: it was asked by an audit.")
