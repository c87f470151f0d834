"""The verdict log: JSON Lines that several processes can share."""

import json
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from semantic_entropy_guard.errors import SetupError, require_number
from semantic_entropy_guard.record.appending import append_line
from semantic_entropy_guard.verdict import Verdict

FORMAT_VERSION = 1
# All that a log without text keeps, so that a field added later stays out until it is named here.
_NO_TEXT = {
    *("id", "run_id", "status", "risk", "entropy", "weighted_entropy", "naive_entropy", "support"),
    *("grounding", "answer_logprob", "temperatures", "temperature_control", "retrieval", "usage"),
    *("probability", "weighted_probability", "span", "flagged"),
    *("verdict_id", "sensitivity", "passages", "llm_calls", "tokens", "error"),
}


@dataclass(frozen=True)
class Log:
    """A log's file and what goes into it: `SemanticEntropyGuard(log=Log(path, ablate=0.05))`.

    Args:
        text: False keeps questions, answers and evidence out, and leaves figures and ids.
        ablate: The share of checked answers that are answered again without their evidence, in
            the background. Each costs 8 samples a passage, and 16 more.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    text: bool = True
    ablate: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise SetupError(f"log must be a path or a Log(...), not {self.path!r:.80}.")
        if not isinstance(self.text, bool):
            raise SetupError(f"text must be True or False, not {self.text!r}.")
        require_number("ablate", self.ablate, 0, 1)
        path = Path(self.path).expanduser().absolute()
        if path.is_dir():
            raise SetupError(f"log must name a file, but {self.path} is a folder.")
        object.__setattr__(self, "path", path)

    def add_verdict(self, verdict: Verdict, schema: Mapping[str, Any] | None = None) -> None:
        """With a structured answer's `schema`, it can be scored again as it was the first time."""
        entry = verdict.to_dict()
        if schema is not None:
            entry["schema"] = schema
        if not self.text:
            entry = _figures(entry) | {
                "text": False,
                "metadata": {k: v for k, v in entry["metadata"].items() if k != "references"},
                "clusters": [_figures(c) | {"size": len(c["texts"])} for c in entry["clusters"]],
                "claims": [_figures(claim) for claim in entry["claims"]],
            }
        _append(Path(self.path), "verdict", entry)

    def add_ablation(self, entry: dict[str, Any]) -> None:
        if not self.text:
            entry = _figures(entry) | {"text": False, "samples": entry["samples"]}
        _append(Path(self.path), "ablation", entry)


def _figures(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in _NO_TEXT}


def _append(path: Path, kind: str, entry: dict[str, Any]) -> None:
    stamp = {"format_version": FORMAT_VERSION, "time": datetime.now(UTC).isoformat(), "kind": kind}
    append_line(path, json.dumps(stamp | entry, default=str, skipkeys=True).encode() + b"\n")
