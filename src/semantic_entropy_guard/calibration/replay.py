"""Replays the guard's sampling policy over recorded samples."""

from dataclasses import dataclass, field, replace

from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.files.answers import RecordedAnswer
from semantic_entropy_guard.nli.protocol import ServerUnavailable
from semantic_entropy_guard.sampling.policy import Policy
from semantic_entropy_guard.verdict import Verdict


@dataclass(frozen=True)
class _WatchedPolicy(Policy):
    """Notes how many samples in all the policy has asked for."""

    totals: list[int] = field(default_factory=list)

    def next_round(self, asked: int, risk: float | None, **known: bool) -> tuple[float, ...]:
        wanted = super().next_round(asked, risk, **known)
        self.totals.append(asked + len(wanted))
        return wanted


def stopping_on_outage(checker: Checker) -> Checker:
    """For a whole file: going on would turn the rest into `unverified` rows that look done."""
    return replace(checker, stops_on=(*checker.stops_on, ServerUnavailable))


def replay(checker: Checker, answer: RecordedAnswer) -> tuple[Verdict, bool]:
    """The verdict of the guard as deployed, and whether it wanted more samples than there are."""
    policy = _WatchedPolicy(**vars(checker.policy))
    verdict = replace(checker, policy=policy, follows_policy=True).score(
        answer.case, answer.samples
    )
    return verdict, max(policy.totals, default=0) > len(answer.samples)
