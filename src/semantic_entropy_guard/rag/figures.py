"""The figures of an audit. Shares run from 0 to 1, and a figure that can't be had is `None`."""

from typing import Literal

from pydantic import BaseModel

DEFAULT_CARDINALITY = 16  # M: how many answers a question could have
Part = Literal["retrieval", "context", "generator"]


class Estimate(BaseModel, frozen=True, allow_inf_nan=False):
    """With its two-sided 95% interval."""

    value: float
    low: float
    high: float

    def times(self, factor: float) -> Estimate:
        low, high = sorted((self.low * factor, self.high * factor))
        return Estimate(value=self.value * factor, low=low, high=high)


class Retrieval(BaseModel, frozen=True):
    """At the depth `k` to which the pipeline retrieves."""

    k: int
    recall: float
    precision: float
    ndcg: float
    mrr: float  # over the whole ranking, as trec_eval has it
    mrr_at_k: float
    evidence_coverage: float  # the share of questions with sufficient evidence retrieved
    score_auroc: float | None = None  # how well scores tell relevant passages from the others
    score_calibration_error: float | None = None  # only where scores lie from 0 to 1


class Attention(BaseModel, frozen=True):
    mass: Estimate  # the evidence's share of the attention that answers paid to their prompts
    token_share: float  # what even attention would give
    questions: int


class ContextUse(BaseModel, frozen=True):
    """None of these needs gold labels."""

    sensitivity: Estimate | None  # to removing all evidence
    sensitivity_by_rank: tuple[float | None, ...]  # to leaving out the passage at each rank
    truncation_loss: float | None  # the mean share of a retrieved passage not in the prompt
    citation_faithfulness: float | None
    self_disagreement: float | None  # the chance that two samples differ in meaning
    grounding: float | None  # the mean share of an answer's claims that its evidence backs
    attention: Attention | None = None


class Envelope(BaseModel, frozen=True):
    """Upper estimates, as shares of H(F). Times `entropy_bits`, they are bits."""

    entropy_bits: float  # H(F)
    retrieved: Estimate  # I(F;R)
    added_by_model: float  # C_tr|R
    in_context: float  # C_ctx
    known: float  # C_known
    effective: float  # C_eff
    information_bits: float  # I(F;R)
    effective_bits: float
    fano_error: float  # these two floors take all facts to be equally likely
    uniform_fano_error: float


class Floor(BaseModel, frozen=True):
    unanswerable: Estimate  # no evidence in the prompt, and never right from memory
    unanswerable_at_least: float  # its one-sided 95% limit
    error: Estimate  # the floor: `unanswerable`, less lucky guesses
    at_least: float  # its one-sided 95% limit
    effective_questions: float
    by_coverage: tuple[tuple[float, float], ...]  # (share answered, least error among those)


class Repairs(BaseModel, frozen=True):
    """The accuracy that each repair would win."""

    retrieval: Estimate
    context: Estimate
    generator: Estimate
    needs_two: float
    upper_limits: bool  # some questions had no gold passages
    bottleneck: Part | Literal["undecided"]


class Leak(BaseModel, frozen=True):
    """Whether the model does better with supposedly useless evidence than with none."""

    questions: int
    gain: float
    p_value: float
    found: bool


class AtDepth(BaseModel, frozen=True):
    """If the best `k` passages, and no others, reached the prompt whole."""

    k: int
    recall: float
    evidence_coverage: float
    floor: Estimate | None
    at_least: float | None


class ProxyReading(BaseModel, frozen=True):
    """I(F;R) read from the measured curve at this recall, if a miss brings each kind of passage."""

    dropped_bits: Estimate
    swapped_bits: Estimate
    conflicting_bits: Estimate | None


class Findings(BaseModel, frozen=True):
    questions: int
    labelled: int  # how many of them the figures that need labels come from
    cardinality: int  # M
    assumed_known: float | None = None  # where no model was run: the share taken to be known
    sentences: tuple[str, ...] = ()  # the finding in plain words; the first is the headline
    absent: dict[str, str] = {}  # for each figure that is `None`, by its name here: why

    error: Estimate | None = None  # observed, over the samples with the real evidence
    closed_book_error: Estimate | None = None
    gold_error: Estimate | None = None
    floor: Floor | None = None
    envelope: Envelope | None = None
    repairs: Repairs | None = None
    leak: Leak | None = None
    information: Estimate | None = None  # I(F;R), as a share of H(F)
    information_bits: float | None = None
    retrieval: Retrieval | None = None
    by_depth: tuple[AtDepth, ...] = ()
    proxy: ProxyReading | None = None
    context_use: ContextUse | None = None
    effective_cardinality: Estimate | None = None  # M_eff: describes the task, bounds nothing

    @property
    def bottleneck(self) -> str | None:
        return self.repairs.bottleneck if self.repairs else None


class Comparison(BaseModel, frozen=True):
    """Two pipelines or runs on the questions that both have. `difference` is first less second."""

    first: str
    second: str
    measure: str
    questions: int
    difference: Estimate
    better: str | None  # `None` where the interval holds 0
    sentence: str
