"""An experiment's figures, and its file. A figure that can't be had is `None`."""

from os import PathLike
from typing import Literal

from pydantic import BaseModel

from semantic_entropy_guard.calibration.stored import CoveragePoint
from semantic_entropy_guard.files.saving import save_text
from semantic_entropy_guard.files.versioned import read_versioned
from semantic_entropy_guard.rag.figures import Estimate
from semantic_entropy_guard.rag.judge_error import JudgeError

FORMAT_VERSION = 1
Interval = tuple[float, float]  # two-sided, 95%


class Recalibrated(BaseModel, frozen=True):
    calibration_error: float
    bound_bits: float  # H(F) - CE, a lower bound on the information in the model's scores


class Cell(BaseModel, frozen=True):
    """The closed world's figures, for one number of facts at one precision."""

    facts: int
    bits: int | None  # `None` where the weights were left as they are
    questions: int
    error: float
    error_interval: Interval
    information_bits: float  # I(F; F̂), by plug-in
    information_interval: Interval
    permuted_bits: float  # the same estimate with the answers shuffled
    calibration_error: float
    calibration_interval: Interval
    floor: float
    floor_interval: Interval
    floor_held_out: bool  # whether one half's floor was not significantly above the other's error
    recalibrated: dict[str, Recalibrated] = {}  # by method; it takes the model's scores
    judged: float = 0.0  # the share of answers that the answer judge had to read
    unreadable: float = 0.0  # the share that gave no one fact


class Setting(Cell, frozen=True):
    bits: int
    notes: int  # how many are left in the context
    held_out: bool  # both factors were varied, and the fit did not see it
    effective_weights: int  # P_eff
    effective_tokens: float  # L_eff
    attention_rank: float  # r_attn


class Constant(BaseModel, frozen=True):
    value: float | None
    unidentified: str | None  # why there is no value
    inflation: float | None  # its term's variance inflation factor; `None` is unbounded


class CapacityFit(BaseModel, frozen=True):
    constants: dict[str, Constant]  # alpha, beta and gamma
    predicted_bits: tuple[float, ...]  # for each setting
    fit_miss_bits: float  # all three are root mean squares
    held_out_miss_bits: float
    mean_miss_bits: float  # on the held-out settings, of the others' mean as a prediction


class Returns(BaseModel, frozen=True):
    """The fit of ∂I/∂C ∝ C^(-δ), where C is the bits of the weights that pruning has kept."""

    curve: tuple[tuple[float, float], ...]  # (share of weights kept, information in bits)
    delta: Estimate | None
    supported: bool


class Stress(BaseModel, frozen=True):
    settings: tuple[Setting, ...]
    fit: CapacityFit
    returns: Returns


class Probe(BaseModel, frozen=True):
    """Both families' readings of one set of vectors."""

    classifier_bits: float
    renyi_bits: float
    known_bits: float | None = None  # of a control


class Signal(BaseModel, frozen=True):
    """How well one signal ranks wrong answers above right ones."""

    auroc: float | None
    curve: tuple[CoveragePoint, ...]


class Layers(BaseModel, frozen=True):
    facts: int
    questions: int
    blocks: tuple[Probe, ...]  # the embedding, then each block
    noisy_blocks: tuple[Probe, ...]
    controls: dict[str, Probe]
    signals: dict[str, Signal]


class Prediction(BaseModel, frozen=True):
    claim: str
    held: bool | None  # `None` where the data can't tell
    evidence: str


class Experiment(BaseModel, frozen=True):
    """What each protocol returns."""

    kind: Literal["protocol"] = "protocol"
    format_version: int = FORMAT_VERSION
    protocol: str
    subject: str
    seed: int
    notice: str | None = None
    predictions: tuple[Prediction, ...] = ()
    cells: tuple[Cell, ...] = ()
    stress: Stress | None = None
    layers: Layers | None = None
    judge_error: JudgeError | None = None  # against people's labels, where the judge was used

    def save(self, path: str | PathLike[str]) -> None:
        save_text(path, self.model_dump_json(indent=2) + "\n", private=False)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Experiment:
        foreign = "it is not a whole file that `seguard protocol` wrote"
        return read_versioned(
            cls, path, FORMAT_VERSION, called="experiment", if_foreign=foreign, kind="protocol"
        )
