"""The result types."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NoReturn
from uuid import uuid4


class Status(StrEnum):
    PASSED = "passed"
    DECLINED = "declined"
    SKIPPED = "skipped"
    FLAGGED = "flagged"
    UNVERIFIED = "unverified"


WITHHELD = (Status.FLAGGED, Status.UNVERIFIED)


@dataclass(frozen=True)
class Cluster:
    """Answers that mean the same."""

    texts: tuple[str, ...]
    probability: float
    weighted_probability: float | None = None


@dataclass(frozen=True)
class Claim:
    """One sentence (with a `span`) or one field (with a `path`) of an answer."""

    text: str
    risk: float
    span: tuple[int, int] | None = None
    path: str | None = None
    support: float | None = None
    grounding: float | None = None
    alternatives: tuple[str, ...] = ()  # what the samples said instead
    evidence: str | None = None  # the part of it that bears on the claim
    words: tuple[str, ...] = ()  # those that the verifier doubts
    word_spans: tuple[tuple[int, int], ...] = ()
    flagged: bool = False  # whether its own risk is over the limit


@dataclass(frozen=True)
class Ranked:
    """One retrieved passage, without its text."""

    id: str | None
    source: str | None
    score: float | None
    kept: float  # the share of its characters that reached the prompt
    gold: bool | None = None


@dataclass(frozen=True)
class Retrieval:
    """What was retrieved, best first. Recall needs gold ids or references in the request."""

    passages: tuple[Ranked, ...]
    recall: float | None = None
    recall_in_prompt: float | None = None


@dataclass(frozen=True)
class Usage:
    """What the check cost, beyond the user's own call."""

    llm_calls: int = 0
    tokens: int = 0
    nli_pairs: int = 0
    pruned_pairs: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict:
    """Everything that the guard found out about one answer."""

    id: str = field(default_factory=lambda: uuid4().hex)
    run_id: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    status: Status
    reason: str
    risk: float | None = None
    entropy: float | None = None
    weighted_entropy: float | None = None
    naive_entropy: float | None = None
    support: float | None = None
    grounding: float | None = None
    question: str
    answer: str
    answer_logprob: float | None = None
    samples: tuple[str, ...] = ()
    temperatures: tuple[float, ...] = ()  # those really sent
    temperature_control: str | None = None  # whether the model honoured them
    clusters: tuple[Cluster, ...] = ()
    claims: tuple[Claim, ...] = ()
    evidence: tuple[str, ...] = ()
    prompt_text: tuple[str, ...] = ()
    retrieval: Retrieval | None = None
    usage: Usage = Usage()

    def __post_init__(self) -> None:
        object.__setattr__(self, "metadata", _snapshot(dict(self.metadata)))

    @property
    def withheld(self) -> bool:
        return self.status in WITHHELD

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. Metadata that JSON can't hold becomes its `str`."""
        text = json.dumps(vars(self), default=_as_json, skipkeys=True)
        plain: dict[str, Any] = json.loads(text, parse_constant=lambda _: None)
        return plain

    def summary(self) -> dict[str, Any]:
        """The id, the status and the figures: safe to show, since it holds no answer text."""
        figures = ("risk", "entropy", "support", "grounding")
        return {"id": self.id, "status": str(self.status)} | {n: getattr(self, n) for n in figures}

    def __repr__(self) -> str:
        figures = [f"{k}={v:.2f}" for k, v in self.summary().items() if isinstance(v, float)]
        return f"Verdict({', '.join([str(self.status), *figures])})"

    def __str__(self) -> str:
        # `!r` keeps a model's control characters from reaching the terminal.
        lines = [repr(self), f"  {self.reason}"]
        lines += [f"  {c.probability:4.0%}  {c.texts[0]!r}" for c in self.clusters]
        worst = max((claim.risk for claim in self.claims), default=0)
        for claim in self.claims:
            lines.append(f"  risk {claim.risk:.2f}  {claim.path or claim.span}  {claim.text!r}")
            if claim.words and self.withheld and claim.risk in (max(claim.risk, 0.5), worst):
                lines.append(f"    doubted: {', '.join(map(repr, claim.words))}")
                lines.append(f"    evidence: {claim.evidence!r}")
        return "\n".join(lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How a notebook shows it."""
        printer.text(str(self))


@dataclass(frozen=True)
class Guarded[Output]:
    """What `include_verdict=True` returns."""

    output: Output
    verdict: Verdict


class _FrozenDict(dict[Any, Any]):
    """Unlike a mapping proxy, it can be pickled, copied and written as JSON."""

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise TypeError("A verdict's metadata can't be changed: change a dict(...) of it.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def _snapshot(value: Any, around: tuple[int, ...] = ()) -> Any:
    """A copy of the containers, since an application may reuse its own for the next request."""
    if id(value) in around:
        return "..."
    if isinstance(value, dict):
        return _FrozenDict({k: _snapshot(v, (*around, id(value))) for k, v in value.items()})
    if type(value) in (list, tuple, set):
        return type(value)(_snapshot(item, (*around, id(value))) for item in value)
    return value


def _as_json(value: object) -> object:
    is_own = isinstance(value, Cluster | Claim | Ranked | Retrieval | Usage)
    return vars(value) if is_own else str(value)
