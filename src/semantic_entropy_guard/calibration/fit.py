"""From labelled answers to a calibration."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from semantic_entropy_guard.calibration import quality
from semantic_entropy_guard.calibration.labelled import Answers, Labelled, Labels, read_labelled
from semantic_entropy_guard.calibration.platt import PlattMap
from semantic_entropy_guard.calibration.replay import replay, stopping_on_outage
from semantic_entropy_guard.calibration.stored import Calibration, Report, Setup
from semantic_entropy_guard.calibration.threshold import (
    NotEnoughData,
    choose_threshold,
    require_enough,
)
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.files.answers import UNUSED_LOGPROBS

logger = logging.getLogger(__name__)
_SETTINGS = ("nli", "embedder", "verifier", "temperatures", "sampling", "factoids")


class _Outcome(NamedTuple):
    risk: float
    correct: bool
    samples: int  # that the policy read
    short: bool  # it wanted more


def calibrate(
    answers: Answers,
    *,
    max_error: float,
    confidence: float = 0.9,
    labels: Labels | None = None,
    mean_logprobs: bool = False,
    progress: Callable[[Sequence[Labelled]], Iterable[Labelled]] = iter,
    **settings: Any,
) -> Calibration:
    """Fit risk to labelled answers, and choose a threshold that keeps to `max_error`.

    Args:
        answers: Recorded answers, as a file or as dicts, or the guard's own log or verdicts.
        max_error: The highest share of wrong answers among those that pass.
        confidence: How sure that promise must be.
        labels: Whether each `id` is `correct`, as a file or a mapping. By default, the answers'
            own `correct` field.
        mean_logprobs: The recorded log-probabilities are means per token, and not totals.
        progress: Wraps the answers while they are scored, as `tqdm` does.
        **settings: The `nli`, `embedder`, `verifier`, `temperatures`, `sampling` and
            `factoids` of the guard
            that the calibration is for.

    Raises:
        NotEnoughData: No threshold can be shown to keep the promise.
    """
    if unknown := [name for name in settings if name not in _SETTINGS]:
        raise SetupError(f"calibrate takes the settings {', '.join(_SETTINGS)}, not {unknown[0]}.")
    checker = stopping_on_outage(build_checker(**settings))
    labelled, left_out = read_labelled(answers, labels, mean_logprobs=mean_logprobs)
    if any(row.answer.unused_logprobs for row in labelled):
        logger.warning(UNUSED_LOGPROBS)
    outcomes: list[_Outcome] = []
    try:
        require_enough(len(labelled), max_error, confidence)  # before the slow part
        for row in progress(labelled):
            verdict, short = replay(checker, row.answer)
            if verdict.risk is None:  # no threshold can make this one pass
                left_out[str(verdict.status)] += 1
            else:
                outcomes.append(_Outcome(verdict.risk, row.correct, len(verdict.samples), short))
        threshold = _threshold(outcomes, max_error, confidence)
    except NotEnoughData as error:
        message = " ".join([str(error), *_hints(outcomes, left_out)])
        raise NotEnoughData(message, error.needed) from None

    risks = np.array([outcome.risk for outcome in outcomes])
    wrong = np.array([not outcome.correct for outcome in outcomes])
    to_probability = PlattMap.fit(risks, wrong)
    probabilities = np.array([to_probability(risk) for risk in risks])
    return Calibration(
        max_error=max_error,
        confidence=confidence,
        threshold=threshold,
        to_probability=to_probability,
        setup=Setup.of(checker),
        report=Report(
            answers=len(outcomes),
            wrong=int(wrong.sum()),
            short_of_samples=sum(outcome.short for outcome in outcomes),
            left_out=dict(left_out),
            mean_samples=sum(outcome.samples for outcome in outcomes) / len(outcomes),
            auroc=quality.auroc(risks, wrong),
            calibration_error=quality.calibration_error(risks, wrong),
            chosen=quality.coverage_at(to_probability(threshold), probabilities, wrong),
            risk_coverage=quality.risk_coverage(probabilities, wrong),
        ),
    )


def _threshold(outcomes: list[_Outcome], max_error: float, confidence: float) -> float:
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


def _hints(outcomes: list[_Outcome], left_out: Counter[str]) -> Iterable[str]:
    if left_out:
        yield f"Left out: {', '.join(f'{n} {cause}' for cause, n in left_out.items())}."
    if left_out["unlabelled"]:
        yield "A label is the row's `correct` field, or comes from --labels by the row's id."
    if short := [outcome.samples for outcome in outcomes if outcome.short]:
        yield (
            f"{len(short)} answers have fewer samples than the guard would draw, and count at "
            f"their worst: record more, or calibrate with --max-samples {min(short)} for a guard "
            f"with Sampling(max_calls={min(short)})."
        )
