"""Takes the answers of one output to their verdicts."""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from typing import NamedTuple

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import Checker, HeadStart
from semantic_entropy_guard.decision.actions import Actions
from semantic_entropy_guard.sampling.resampler import Resampler
from semantic_entropy_guard.text.assertions import asserts_nothing
from semantic_entropy_guard.trace.events import ModelRun
from semantic_entropy_guard.trace.provenance import Answer
from semantic_entropy_guard.verdict import Status, Verdict

UNTRACED = (
    "the output matches no model call's text; if the application transforms the answer, pass "
    "extract= to guard.wrap"
)


class Check(NamedTuple):
    """The arguments of `Checker.check`."""

    case: Case
    resampler: Resampler
    head_start: HeadStart | None = None


type Plan[Run: ModelRun] = Sequence[tuple[Answer[Run], Verdict | Check]]
type Judged[Run: ModelRun] = list[tuple[Answer[Run], Verdict]]


def judge[Run: ModelRun](plan: Plan[Run], checker: Checker, actions: Actions) -> Judged[Run]:
    judged: Judged[Run] = []
    for answer, step in _still_open(plan, judged, actions.delivers):
        judged.append((answer, checker.check(*step) if isinstance(step, Check) else step))
    return judged


async def ajudge[Run: ModelRun](plan: Plan[Run], checker: Checker, actions: Actions) -> Judged[Run]:
    judged: Judged[Run] = []
    for answer, step in _still_open(plan, judged, actions.delivers):
        judged.append((answer, await checker.acheck(*step) if isinstance(step, Check) else step))
    return judged


def untraced(checker: Checker, case: Case, cause: str = UNTRACED) -> Verdict:
    """The verdict on a text that no model is known to have written."""
    if asserts_nothing(case.answer.text, case.question):
        return checker.declined(case, "The answer asserts nothing to check.")
    return checker.unverified(case, cause)


def overall(judged: Iterable[tuple[object, Verdict]]) -> Verdict:
    """The verdict that speaks for an output: the worst, and of equals the last."""
    verdicts = [verdict for _, verdict in judged][::-1]
    return max(verdicts, key=lambda v: (v.withheld, v.status == Status.SKIPPED, v.risk or 0))


def _still_open[Run: ModelRun](
    plan: Plan[Run], judged: Judged[Run], delivers: Callable[[Verdict], bool]
) -> Generator[tuple[Answer[Run], Verdict | Check]]:
    """Samples are not spent on a text that is withheld already."""
    withheld: set[Hashable] = set()
    for answer, step in plan:
        if not (isinstance(step, Check) and answer.reach and answer.reach <= withheld):
            yield answer, step
            if not delivers(judged[-1][1]):
                withheld |= answer.reach
