"""Which answers are checked and how many samples each gets. No I/O happens here."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.errors import SetupError, is_plain_function, require_number

logger = logging.getLogger(__name__)

MAX_SAMPLES = 1000  # for one answer
# Cold samples repeat the answer and add little; several providers refuse anything above 1.
HOT_TEMPERATURES = (1.0, 0.9, 1.0, 0.95, 1.0)
# Samples in hand after each round.
ROUNDS = (3, 6, 10)
# After that many samples, the decision is open while the odds of a wrong answer are within this
# factor of the threshold's odds. With none, the odds are those of the evidence alone.
_OPEN_ODDS_RATIO = {0: 2.6, 3: 2.6, 6: 1.4}


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Limits on what checking may cost.

    Args:
        max_calls: The most extra LLM calls for one answer, retries included. With 0, answers are
            judged by their evidence alone.
        min_calls: The fewest samples for one answer, even where its evidence settles it.
        max_seconds: The deadline for one verdict: its samples, and its waits for the guard's
            models. Waiting for a turn under `max_concurrency` or a rate limiter doesn't count.
        rate: The share of answers to check, chosen at random.
        when: Checks only the answers for whose `Case` this returns true.
        skip_above_logprob: Skips answers whose mean token log-probability is above this.
    """

    max_calls: int | None = None
    min_calls: int = 0
    max_seconds: float = 60.0
    rate: float = 1.0
    when: Callable[[Case], bool] | None = None
    skip_above_logprob: float | None = None

    def __post_init__(self) -> None:
        require_number("max_seconds", self.max_seconds, 0.001, 86_400)
        require_number("rate", self.rate, 0, 1)
        if self.max_calls is not None and (type(self.max_calls) is not int or self.max_calls < 0):
            raise SetupError(f"max_calls must be a whole number from 0, not {self.max_calls!r}.")
        most = MAX_SAMPLES if self.max_calls is None else min(self.max_calls, MAX_SAMPLES)
        if type(self.min_calls) is not int or not 0 <= self.min_calls <= most:
            raise SetupError(
                f"min_calls must be a whole number from 0 to {most}, not {self.min_calls!r}."
            )
        if self.skip_above_logprob is not None:
            require_number("skip_above_logprob", self.skip_above_logprob, -1000, 0)
        if self.when is not None and not is_plain_function(self.when):
            raise SetupError(f"when must be a plain function of a Case, not {self.when!r}.")

    def reason_to_skip(self, case: Case) -> str | None:
        if not self._is_wanted(case):
            return "Not checked: the `when` rule left it out."
        limit, logprob = self.skip_above_logprob, case.answer.logprob
        if limit is not None and logprob is not None and logprob > limit:
            return "Not checked: its log-probability is above `skip_above_logprob`."
        if self.rate < 1 and random.SystemRandom().random() >= self.rate:
            return f"Not checked: only {self.rate * 100:g}% of answers are."
        return None

    def _is_wanted(self, case: Case) -> bool:
        try:
            return self.when is None or bool(self.when(case))
        except Exception:
            logger.exception("The `when` rule failed, so the answer is checked")
            return True


@dataclass(frozen=True)
class Policy:
    """Rounds of samples, drawn until the risk is clearly on one side of `threshold`."""

    threshold: float
    temperatures: Sequence[float] | None = None  # exactly these, in one round
    max_calls: int | None = None
    min_calls: int = 0

    @property
    def always_samples(self) -> bool:
        return self.temperatures is not None or self.min_calls > 0

    def next_round(
        self, asked: int, risk: float | None, *, rests_on_evidence: bool = False
    ) -> tuple[float, ...]:
        """The temperatures to draw at next, or none to stop.

        Args:
            risk: `None` until known.
            rests_on_evidence: Whether the risk is mostly the verifier's. Further rounds would not
                lessen its doubt, so one is enough.
        """
        if self.temperatures is not None:
            return () if asked else tuple(self.temperatures)
        is_open = risk is None or (self._is_open(asked, risk) and not (asked and rests_on_evidence))
        total = next((total for total in ROUNDS if total > asked), asked)
        total = max(total if is_open or (self.min_calls and not asked) else asked, self.min_calls)
        limit = total if self.max_calls is None else min(total, self.max_calls)
        return tuple(islice(cycle(HOT_TEMPERATURES), asked, limit))

    def _is_open(self, asked: int, risk: float) -> bool:
        ratio = _OPEN_ODDS_RATIO[max(count for count in _OPEN_ODDS_RATIO if count <= asked)]
        odds, limit = risk * (1 - self.threshold), self.threshold * (1 - risk)
        return limit / ratio < odds < limit * ratio


def enough_samples(usable: int, asked: int) -> bool:
    """Three samples are enough, and so is a majority of those asked for."""
    return usable >= min(3, asked // 2 + 1)
