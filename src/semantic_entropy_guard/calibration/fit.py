"""From labelled answers to a calibration."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from semantic_entropy_guard.calibration import quality
from semantic_entropy_guard.calibration.adaptation import (
    Adaptation,
    Floats,
    Signals,
    adapted,
    signals_of,
)
from semantic_entropy_guard.calibration.labelled import Answers, Labelled, hints, read_labelled
from semantic_entropy_guard.calibration.platt import PlattMap
from semantic_entropy_guard.calibration.rates import Rate
from semantic_entropy_guard.calibration.replay import replay, stopping_on_outage
from semantic_entropy_guard.calibration.stored import (
    Calibration,
    Report,
    Setup,
    evidence_only,
    has_default_policy,
)
from semantic_entropy_guard.calibration.threshold import (
    NotEnoughData,
    best_threshold,
    choose_threshold,
    most_withheld,
    require_enough,
)
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.errors import SetupError, require_number
from semantic_entropy_guard.files.answers import UNUSED_LOGPROBS, Unscorable
from semantic_entropy_guard.files.labels import LabelSource
from semantic_entropy_guard.verdict import WITHHELD, Status

logger = logging.getLogger(__name__)
SETTINGS = ("nli", "embedder", "verifier", "temperatures", "sampling", "factoids")
_FEWEST = 10  # labelled answers, for a threshold without a guarantee
_MOST_DIGESTS = 2000


class Outcome(NamedTuple):
    """A labelled answer that has a risk."""

    risk: float
    correct: bool
    signals: Signals
    samples: int = 0  # that the policy read
    short: bool = False  # it wanted more


class Goal(NamedTuple):
    """The arguments of `calibrate` that say what the threshold is for."""

    max_error: float | None = None
    max_withheld: float | None = None
    confidence: float = 0.9
    strict: bool = True


class Choice(NamedTuple):
    threshold: float
    risks: Floats  # of the outcomes, on the threshold's scale
    adaptation: Adaptation | None = None
    caveat: str | None = None


def calibrate(
    answers: Answers,
    *,
    max_error: float | None = None,
    max_withheld: float | None = None,
    confidence: float = 0.9,
    strict: bool = True,
    labels: LabelSource | None = None,
    columns: Mapping[str, str] | None = None,
    mean_logprobs: bool = False,
    progress: Callable[[Sequence[Labelled]], Iterable[Labelled]] = iter,
    **settings: Any,
) -> Calibration:
    """Fit risk to labelled answers, and choose a threshold for `max_error` or `max_withheld`.

    Args:
        answers: Recorded answers, as a file or as dicts, or the guard's own log or verdicts.
        max_error: The highest share of wrong answers among those that pass.
        max_withheld: Or else, the highest share of right answers that are withheld.
        confidence: How sure it must be that new answers keep to that share.
        strict: False gives the best threshold where `max_error` can't be guaranteed. The
            calibration's `caveat` then says so.
        labels: Whether each `id` is `correct`, as a file or a mapping. By default, the answers'
            own `correct` field.
        columns: The column for a role, where it has no known name: `{"evidence": "kb_text"}`.
        mean_logprobs: The recorded log-probabilities are means per token, and not totals.
        progress: Wraps the answers while they are scored, as `tqdm` does.
        **settings: The `nli`, `embedder`, `verifier`, `temperatures`, `sampling` and `factoids`
            of the guard that the calibration is for.

    Raises:
        NotEnoughData: No threshold can be shown to keep the promise, or there are under 10 labels.
    """
    if unknown := [name for name in settings if name not in SETTINGS]:
        raise SetupError(f"calibrate takes the settings {', '.join(SETTINGS)}, not {unknown[0]}.")
    goal = _checked(Goal(max_error, max_withheld, confidence, strict))
    checker = stopping_on_outage(build_checker(**settings))
    labelled, left_out = read_labelled(
        answers, labels, mean_logprobs=mean_logprobs, columns=columns
    )
    if any(row.answer.unused_logprobs for row in labelled):
        logger.warning(UNUSED_LOGPROBS)
    if has_default_policy(checker) and not any(row.answer.samples for row in labelled):
        checker = evidence_only(checker)
    outcomes: list[Outcome] = []
    fixed: Counter[tuple[bool, bool]] = Counter()  # answers with no risk, by (correct, withheld)
    try:
        _require_enough(len(labelled), goal)  # before the slow part
        for row in progress(labelled):
            if isinstance(row.answer, Unscorable):
                status: Status = row.answer.status
            else:
                verdict, short = replay(checker, row.answer)
                if (risk := verdict.risk) is not None:
                    signals, samples = signals_of(verdict.claims), len(verdict.samples)
                    outcomes.append(Outcome(risk, row.correct, signals, samples, short))
                    continue
                status = verdict.status
            left_out[str(status)] += 1
            fixed[row.correct, status in WITHHELD] += 1
        choice = choose(outcomes, goal, fixed)
    except NotEnoughData as error:
        message = " ".join([str(error), *hints(left_out), *_about_samples(outcomes)])
        raise NotEnoughData(message, error.needed) from None

    to_probability = PlattMap.fit(choice.risks, np.array([not one.correct for one in outcomes]))
    return Calibration(
        max_error=max_error,
        max_withheld=max_withheld,
        confidence=confidence,
        threshold=choice.threshold,
        to_probability=to_probability,
        adaptation=choice.adaptation,
        caveat=choice.caveat,
        setup=Setup.of(checker),
        report=_report(outcomes, choice, to_probability, fixed, left_out),
        fitted_on=tuple(sorted({row.digest for row in labelled})[:_MOST_DIGESTS]),
    )


def choose(outcomes: list[Outcome], goal: Goal, fixed: Counter[tuple[bool, bool]]) -> Choice:
    """A guarantee needs an order of risks that the labels didn't shape, so it has no adaptation."""
    risks, correct = np.array([o.risk for o in outcomes]), np.array([o.correct for o in outcomes])
    if goal.max_error is not None:
        try:
            return Choice(_guaranteed(outcomes, goal.max_error, goal.confidence), risks)
        except NotEnoughData as error:
            if goal.strict or len(outcomes) < _FEWEST:
                raise
            caveat = " ".join([str(error), *_about_samples(outcomes)])
    _require_enough(len(outcomes), goal)
    adaptation, risks = adapted(risks, [one.signals for one in outcomes], ~correct)
    if goal.max_error is not None:
        threshold = best_threshold(risks, correct, max_error=goal.max_error)
    else:
        threshold, caveat = _sparing(risks[correct], goal, fixed)
    return Choice(threshold, risks, adaptation, caveat)


def _checked(goal: Goal) -> Goal:
    limits = {"max_error": goal.max_error, "max_withheld": goal.max_withheld}
    given = [(name, limit) for name, limit in limits.items() if limit is not None]
    if len(given) != 1:
        raise SetupError("A threshold has one goal: give either max_error or max_withheld.")
    require_number(*given[0], 0.0001, 0.9999)
    require_number("confidence", goal.confidence, 0.5, 0.9999)
    return goal


def _require_enough(answers: int, goal: Goal) -> None:
    if goal.max_error is not None and (goal.strict or answers < _FEWEST):
        require_enough(answers, goal.max_error, goal.confidence)
    elif answers < _FEWEST:
        message = f"A threshold needs at least {_FEWEST} labelled answers. There are {answers}."
        raise NotEnoughData(message, _FEWEST)


def _guaranteed(outcomes: list[Outcome], max_error: float, confidence: float) -> float:
    """An answer that ran short of samples has an unknown final risk, so it counts at its worst.

    If wrong it passes every threshold, and if right, none. Leaving such answers out would hide the
    hardest cases, which are the very ones that need more samples.
    """
    counted = [outcome for outcome in outcomes if not (outcome.short and outcome.correct)]
    lowest = min((outcome.risk for outcome in counted), default=0.0)
    return choose_threshold(
        [lowest if outcome.short else outcome.risk for outcome in counted],
        [outcome.correct for outcome in counted],
        max_error=max_error,
        confidence=confidence,
    )


def _sparing(risks: Floats, goal: Goal, fixed: Counter[tuple[bool, bool]]) -> tuple[float, str]:
    """The strictest threshold that spares enough of the right answers, and its caveat."""
    assert goal.max_withheld is not None
    if not risks.size:
        raise NotEnoughData("max_withheld needs answers that are labelled right, and none is.")
    unverified = fixed[True, True]
    right = len(risks) + unverified + fixed[True, False]
    allowed = most_withheld(right, goal.max_withheld, goal.confidence) - unverified
    threshold = np.sort(risks)[::-1][np.clip(allowed, 0, len(risks) - 1)]
    caveat = "Nothing is promised about the error among passed answers."
    if allowed < 0:
        among = f", of which {unverified} could not be checked," if unverified else ""
        caveat += (
            f" {right} right answers{among} are too few to show that at most "
            f"{goal.max_withheld * 100:g}% of new ones will be withheld."
        )
    return float(threshold), caveat


def _report(
    outcomes: list[Outcome],
    choice: Choice,
    to_probability: PlattMap,
    fixed: Counter[tuple[bool, bool]],
    left_out: Counter[str],
) -> Report:
    risks, wrong = choice.risks, np.array([not outcome.correct for outcome in outcomes])
    probabilities = np.array([to_probability(risk) for risk in risks])
    counts = fixed + Counter(zip(~wrong, risks > choice.threshold, strict=True))
    right_withheld, wrong_caught = (
        Rate.of(counts[correct, True], counts[correct, True] + counts[correct, False])
        for correct in (True, False)
    )
    shipped = np.array([outcome.risk for outcome in outcomes])
    return Report(
        answers=len(outcomes),
        wrong=int(wrong.sum()),
        short_of_samples=sum(outcome.short for outcome in outcomes),
        left_out=dict(left_out),
        mean_samples=sum(outcome.samples for outcome in outcomes) / len(outcomes),
        auroc=quality.auroc(risks, wrong),
        shipped_auroc=quality.auroc(shipped, wrong) if choice.adaptation else None,
        calibration_error=quality.calibration_error(risks, wrong),
        chosen=quality.coverage_at(to_probability(choice.threshold), probabilities, wrong),
        risk_coverage=quality.risk_coverage(probabilities, wrong),
        right_withheld=right_withheld,
        wrong_caught=wrong_caught,
    )


def _about_samples(outcomes: list[Outcome]) -> Iterator[str]:
    if short := [outcome.samples for outcome in outcomes if outcome.short]:
        yield (
            f"{len(short)} answers have fewer samples than the guard would draw, and count at "
            f"their worst: record more, or calibrate with --max-samples {min(short)} for a guard "
            f"with Sampling(max_calls={min(short)})."
        )
