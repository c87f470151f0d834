"""Turns a user's settings into a `Checker`, refusing those that can't work."""

from collections.abc import Callable, Iterable
from itertools import cycle, islice
from os import PathLike
from typing import Protocol

from semantic_entropy_guard.ablation.live import LiveAblation
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.decision.rule import DEFAULT_MAX_RISK, Rule
from semantic_entropy_guard.errors import SetupError, is_plain_function, require_number
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models
from semantic_entropy_guard.nli.protocol import Embedder, Judge
from semantic_entropy_guard.nli.writer import Writer
from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.sampling.policy import HOT_TEMPERATURES, MAX_SAMPLES, Policy, Sampling
from semantic_entropy_guard.scoring.scorer import Scoring
from semantic_entropy_guard.verdict import Verdict
from semantic_entropy_guard.verifier.choice import VerifierChoice
from semantic_entropy_guard.verifier.protocol import Verifier


class Calibrated(Protocol):
    def applied_to(self, checker: Checker) -> Checker: ...


def build_checker(
    *,
    nli: str | PathLike[str] | Judge = DEFAULT_NLI,
    embedder: str | PathLike[str] | Embedder | None = DEFAULT_EMBEDDER,
    verifier: str | PathLike[str] | Verifier | None = None,
    temperatures: Iterable[float] | None = None,
    max_risk: float | None = None,
    max_entropy: float | None = None,
    sampling: Sampling | None = None,
    on_verdict: Callable[[Verdict], object] | None = None,
    log: str | PathLike[str] | Log | None = None,
    calibration: Calibrated | None = None,
    factoids: Writer | None = None,
) -> Checker:
    """The arguments are those of `SemanticEntropyGuard`."""
    sampling = Sampling() if sampling is None else sampling
    if not isinstance(sampling, Sampling):
        raise SetupError(f"sampling must be a Sampling(...), not {sampling!r}.")
    if on_verdict is not None and not is_plain_function(on_verdict):
        raise SetupError(f"on_verdict must be a plain function of a verdict, not {on_verdict!r}.")
    if not isinstance(log, Log | None):
        log = Log(log)
    if calibration is not None and (max_risk is not None or max_entropy is not None):
        raise SetupError("calibration sets the threshold: leave out max_risk and max_entropy.")
    if factoids and sampling.max_calls is not None:
        raise SetupError(
            "factoids makes several calls for every fact, so it can't keep to max_calls: "
            "leave out one of the two."
        )
    if factoids and max_entropy is not None:
        raise SetupError("max_entropy judges answers whole: leave out factoids.")
    if max_risk is not None:
        require_number("max_risk", max_risk, 0, 1)
    if max_entropy is not None:
        require_number("max_entropy", max_entropy, 0)
        if sampling.max_calls == 0:
            raise SetupError("max_entropy needs samples: leave out max_calls=0.")
        if temperatures is None:  # entropy grows with the count, so the count must not vary
            count = max(len(HOT_TEMPERATURES[: sampling.max_calls]), sampling.min_calls)
            temperatures = islice(cycle(HOT_TEMPERATURES), count)
    elif max_risk is None:
        max_risk = DEFAULT_MAX_RISK
    models = Models(nli, embedder, sampling.max_seconds)
    checker = Checker(
        scoring=Scoring(
            models,
            VerifierChoice(verifier, sampling.max_seconds),
            whole_texts=max_entropy is not None,
            factoids=factoids,
            max_seconds=sampling.max_seconds,
        ),
        policy=Policy(
            threshold=DEFAULT_MAX_RISK if max_risk is None else max_risk,
            temperatures=None if temperatures is None else _checked(temperatures, sampling),
            max_calls=sampling.max_calls,
            min_calls=sampling.min_calls,
        ),
        sampling=sampling,
        rule=Rule(max_risk, max_entropy),
        on_verdict=on_verdict,
        log=log,
        ablation=LiveAblation(log, models, sampling.max_seconds) if log and log.ablate else None,
    )
    return checker if calibration is None else calibration.applied_to(checker)


def _checked(temperatures: Iterable[float], sampling: Sampling) -> tuple[float, ...]:
    values = (
        tuple(islice(temperatures, MAX_SAMPLES + 1)) if isinstance(temperatures, Iterable) else ()
    )
    if len(values) > MAX_SAMPLES:
        raise SetupError(f"temperatures may have {MAX_SAMPLES:,} numbers at most.")
    for value in values:
        require_number("Each of temperatures", value, 0, 2)
    if not any(values):
        raise SetupError(
            f"temperatures must be a list with at least one number above 0, not {temperatures!r}."
        )
    if sampling.max_calls is not None and len(values) > sampling.max_calls:
        raise SetupError(
            f"{len(values)} temperatures need more than max_calls={sampling.max_calls}."
        )
    if len(values) < sampling.min_calls:
        raise SetupError(
            f"{len(values)} temperatures are fewer than min_calls={sampling.min_calls}."
        )
    return tuple(map(float, values))
