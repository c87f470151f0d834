"""An audit, and its file."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from pydantic import BaseModel, Field

from semantic_entropy_guard.files.saving import save_text
from semantic_entropy_guard.files.versioned import read_versioned
from semantic_entropy_guard.rag.estimate.comparison import compare_pipelines
from semantic_entropy_guard.rag.estimate.findings import findings_of
from semantic_entropy_guard.rag.figures import DEFAULT_CARDINALITY, Comparison, Findings
from semantic_entropy_guard.rag.judge_error import JudgeError, measured_error
from semantic_entropy_guard.rag.observations import Observation
from semantic_entropy_guard.rag.present.tables import table_of

FORMAT_VERSION = 1


class Cost(BaseModel, frozen=True):
    llm_calls: int = 0
    tokens: int = 0


class PipelineAudit(BaseModel, frozen=True):
    name: str
    findings: Findings
    left_out: dict[str, str] = {}  # question id: cause
    observations: tuple[Observation, ...] = ()  # none where retrieval was audited alone

    @property
    def sentences(self) -> tuple[str, ...]:
        """The finding, and what it doesn't cover."""
        causes = Counter(self.left_out.values()).most_common(3)
        notes = (f"Questions left out: {count}, because {cause}." for cause, count in causes)
        others = len(self.left_out) - sum(count for _, count in causes)
        rest = [f"Left out for other causes: {others}."] if others else []
        return (*self.findings.sentences, *notes, *rest)


class Audit(BaseModel, frozen=True):
    """What `guard.audit` returns."""

    kind: Literal["audit"] = "audit"
    format_version: int = FORMAT_VERSION
    pipelines: tuple[PipelineAudit, ...] = Field(min_length=1)
    comparisons: tuple[Comparison, ...] = ()
    judge_error: JudgeError
    cost: Cost = Cost()

    @classmethod
    def of(
        cls,
        pipelines: Mapping[str, Sequence[Observation]],
        *,
        cardinality: int = DEFAULT_CARDINALITY,
        judge_error: JudgeError | None = None,
        cost: Cost | None = None,
        left_out: Mapping[str, Mapping[str, str]] | None = None,
    ) -> Audit:
        judge_error = judge_error or measured_error(
            [(one.answer, *one.references[:1]) for seen in pipelines.values() for one in seen]
        )
        audits = (
            PipelineAudit(
                name=name,
                findings=findings_of(observations, cardinality, judge_error),
                left_out=dict((left_out or {}).get(name, {})),
                observations=tuple(observations),
            )
            for name, observations in pipelines.items()
        )
        return cls(
            pipelines=tuple(audits),
            comparisons=tuple(compare_pipelines(pipelines, judge_error)),
            judge_error=judge_error,
            cost=cost or Cost(),
        )

    @property
    def findings(self) -> Findings:
        """Those of the first pipeline, which is often the only one."""
        return self.pipelines[0].findings

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. The first pipeline's `retrieval` is repeated at the top."""
        content = self.model_dump()
        content["retrieval"] = content["pipelines"][0]["findings"]["retrieval"]
        # Not pydantic's JSON, which refuses the half of a character that a cut-off text can end in.
        return {name: _plain(value) for name, value in content.items()}

    def save(self, path: str | PathLike[str]) -> None:
        """Replaces the file in one step. It holds questions and passages, so it is private."""
        save_text(path, json.dumps(self.to_dict()) + "\n", private=True)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Audit:
        foreign = "it is not a whole file that `seguard audit` wrote"
        return read_versioned(
            cls, path, FORMAT_VERSION, called="audit", if_foreign=foreign, kind="audit"
        )

    def __repr__(self) -> str:
        parts = (f"{one.name!r}: {one.findings.sentences[0]}" for one in self.pipelines)
        return f"Audit({' '.join(parts)})"

    def __str__(self) -> str:
        blocks = []
        for one in self.pipelines:
            rows = table_of(one.findings)
            width = max(map(len, rows))
            title = [f"{one.name!r}"] if len(self.pipelines) > 1 else []
            blocks.append([*title, *one.sentences])
            blocks.append(
                [
                    f"  {label:{width}}  {text}".replace("\n", "\n" + " " * (width + 4))
                    for label, text in rows.items()
                ]
            )
        blocks.append([comparison.sentence for comparison in self.comparisons])
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How a notebook shows it."""
        printer.text(str(self))


def _plain(value: Any) -> Any:
    """Unlike a round trip through JSON, it copies none of the passages."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
