"""Tells an audit, an experiment and a log apart, and reads each."""

import re
from itertools import chain
from pathlib import Path

from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.labels import Labels
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import Row
from semantic_entropy_guard.protocols.figures import Experiment
from semantic_entropy_guard.rag.stored import Audit
from semantic_entropy_guard.report.listing import Listing
from semantic_entropy_guard.report.traffic import Traffic

_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"kind"\s*:\s*"(audit|protocol)"')
_SAVED: dict[str, type[Audit | Experiment]] = {"audit": Audit, "protocol": Experiment}


def read(path: Path, labels: Path | None, find: str | None) -> Audit | Experiment | Traffic:
    """Raises `ValueError` or `OSError` where there is nothing to report."""
    if kind := _opening_kind(path):
        return _saved(kind, path, labels)
    rows = read_rows(path)
    if (first := next(rows, None)) is None:
        raise ValueError(f"{path} is empty: there is nothing to report.")
    if isinstance(first, Row) and log_rows.kind(first) in _SAVED:  # its fields were reordered
        return _saved(log_rows.kind(first), path, labels)
    traffic = Traffic(Listing(find), None if labels is None else Labels(labels))
    traffic.read(log_rows.known_versions(chain([first], rows), path))
    if not traffic.answers.total:
        cause = "".join(f" On {bad}" for bad in traffic.bad_rows[:1])
        raise ValueError(
            f"{path} has no verdicts.{cause} Give a log of the guard's, an audit, or the output "
            "of `seguard score`, which reads other tools' exports."
        )
    if labels is not None and not traffic.labels_used:
        raise ValueError(f"No label in {labels} has the id of a verdict in {path}.")
    return traffic


def _opening_kind(path: Path) -> str | None:
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open("rb") as file:
        found = _OPENING.match(file.read(200))
    return found[2].decode() if found else None


def _saved(kind: str, path: Path, labels: Path | None) -> Audit | Experiment:
    if labels is not None:
        what = "an audit" if kind == "audit" else "an experiment"
        raise ValueError(f"{path} is {what}, which has its own labels: leave out --labels.")
    return _SAVED[kind].load(path)
