"""A calibration: what it promises, which guard it is for, and its file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from os import PathLike

from pydantic import BaseModel, Field

from semantic_entropy_guard.calibration.adaptation import Adaptation
from semantic_entropy_guard.calibration.platt import PlattMap
from semantic_entropy_guard.calibration.rates import Rate
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.decision.rule import DEFAULT_MAX_RISK, Rule
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.files.saving import save_text
from semantic_entropy_guard.files.versioned import read_versioned
from semantic_entropy_guard.sampling.policy import Policy

FORMAT_VERSION = 1
_MAX_BYTES = 1_000_000  # one has up to 40,000


class PolicyRecord(BaseModel, frozen=True):
    """The settings are for people to read. The fingerprint of its behaviour is what must match."""

    temperatures: Sequence[float] | None
    max_calls: int | None
    min_calls: int = 0
    fingerprint: str

    @classmethod
    def of(cls, policy: Policy) -> PolicyRecord:
        risks = [None, *((step + 0.5) / 200 for step in range(200))]
        rounds = [
            policy.next_round(asked, risk, rests_on_evidence=rests)
            for asked, risk, rests in product(range(20), risks, (False, True))
        ]
        return cls(
            temperatures=policy.temperatures,
            max_calls=policy.max_calls,
            min_calls=policy.min_calls,
            fingerprint=hashlib.sha256(json.dumps(rounds).encode()).hexdigest()[:12],
        )

    def __str__(self) -> str:
        temperatures = self.temperatures and list(self.temperatures)
        least = f"min_calls={self.min_calls}, " if self.min_calls else ""
        return f"{least}max_calls={self.max_calls} and temperatures={temperatures}"


class Setup(BaseModel, frozen=True):
    """Everything that decides the risk of an answer, given its samples."""

    models: dict[str, str | None]
    risk_model: str
    policy: PolicyRecord

    @classmethod
    def of(cls, checker: Checker) -> Setup:
        return cls(
            models=checker.scoring.models.names,
            risk_model=checker.scoring.fingerprint,
            policy=PolicyRecord.of(checker.policy),
        )

    def differences(self, guard: Setup) -> list[str]:
        found = [
            f"{name}={self.models.get(name)!r}, not {model!r}"
            for name, model in guard.models.items()
            if self.models.get(name) != model
        ]
        if self.risk_model != guard.risk_model:
            found.append(f"the risk model {self.risk_model}, not {guard.risk_model}")
        if self.policy.fingerprint != guard.policy.fingerprint:
            mine, theirs = str(self.policy), str(guard.policy)
            found.append(
                "another release's sampling policy"
                if mine == theirs
                else f"a sampling policy with {mine}, not {theirs}"
            )
        return found


class CoveragePoint(BaseModel, frozen=True):
    """Under a limit on calibrated risk: the share of answers passed, and the error among them."""

    max_risk: float
    coverage: float
    error: float


class Report(BaseModel, frozen=True):
    """Measured on the labelled answers."""

    answers: int
    wrong: int
    short_of_samples: int  # the policy wanted more samples than these answers had
    left_out: dict[str, int]  # rows by cause
    mean_samples: float
    auroc: float | None  # `None` where all labels are the same
    calibration_error: float
    chosen: CoveragePoint
    risk_coverage: tuple[CoveragePoint, ...]
    right_withheld: Rate | None = None
    wrong_caught: Rate | None = None
    shipped_auroc: float | None = None  # before the adaptation, where there is one


class Calibration(BaseModel, frozen=True):
    """What `calibrate` returns, and `SemanticEntropyGuard(calibration=...)` takes."""

    format_version: int = FORMAT_VERSION
    max_error: float | None
    max_withheld: float | None = None
    confidence: float
    threshold: float = Field(ge=0, le=1)  # the highest risk that passes, before the map
    to_probability: PlattMap
    adaptation: Adaptation | None = None
    caveat: str | None = None  # what it can't promise; `None` where `max_error` is guaranteed
    setup: Setup
    report: Report
    fitted_on: tuple[str, ...] = Field((), repr=False)  # digests, to notice a test on these answers

    @property
    def max_risk(self) -> float:
        """The threshold on the scale of a calibrated `verdict.risk`."""
        return self.to_probability(self.threshold)

    def save(self, path: str | PathLike[str]) -> None:
        """Replaces the file in one step, so that a guard never reads half of one."""
        save_text(path, self.model_dump_json(indent=2) + "\n", private=False)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Calibration:
        foreign = "it is not a file that `seguard calibrate` wrote"
        try:
            return read_versioned(
                cls,
                path,
                FORMAT_VERSION,
                called="calibration",
                if_foreign=foreign,
                max_bytes=_MAX_BYTES,
            )
        except ValueError as error:
            raise SetupError(str(error)) from None

    def applied_to(self, checker: Checker) -> Checker:
        """The checker with this map and threshold. Raises `SetupError` if it is another guard's."""
        models = checker.scoring.models.calibrated_for(self.setup.models)
        checker = replace(checker, scoring=replace(checker.scoring, models=models))
        if self.setup.policy.max_calls == 0 and has_default_policy(checker):
            # It was made without samples, and the guard's settings don't ask for any.
            checker = evidence_only(checker)
        if differences := self.setup.differences(Setup.of(checker)):
            raise SetupError(
                f"The calibration was made for {'; and for '.join(differences)}. Use the settings "
                "that it was made for, or calibrate again."
            )
        rule = Rule(self.max_risk, calibrate=self.to_probability, adapt=self.adaptation)
        return replace(checker, rule=rule, follows_policy=True)


def has_default_policy(checker: Checker) -> bool:
    return checker.policy == Policy(DEFAULT_MAX_RISK)


def evidence_only(checker: Checker) -> Checker:
    """As under `Sampling(max_calls=0)`."""
    return replace(
        checker,
        policy=replace(checker.policy, max_calls=0),
        sampling=replace(checker.sampling, max_calls=0),
    )


def loaded(calibration: str | PathLike[str] | Calibration | None) -> Calibration | None:
    """What a guard's `calibration` argument stands for."""
    if isinstance(calibration, str | PathLike):
        return Calibration.load(calibration)
    if not isinstance(calibration, Calibration | None):
        raise SetupError(f"calibration must be a path or a Calibration, not {calibration!r:.80}.")
    return calibration
