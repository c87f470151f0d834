"""Checks of a command's --out, made before any work is paid for."""

import re
from collections.abc import Iterable
from pathlib import Path

# How each kind of file that a command writes begins.
_OPENINGS = {
    "a calibration": rb'"format_version":[^,]*,\s*"max_error"',
    "an audit": rb'"kind":\s*"audit"',
    "an experiment": rb'"kind":\s*"protocol"',
    "a report": rb"<title>seguard report",
}


def require_not_input(out: Path | None, inputs: Iterable[Path | None]) -> None:
    if out and out.exists() and any(source and out.samefile(source) for source in inputs):
        raise ValueError(f"--out would overwrite the input {out}: name another file.")


def require_safe_out(out: Path | None, kind: str, inputs: Iterable[Path | None] = ()) -> None:
    """It can be written, and replaces at most an earlier file of the same kind."""
    if out is None:
        return
    from tempfile import TemporaryFile

    out = out.expanduser()
    require_not_input(out, inputs)
    if out.exists() and not (out.is_file() and _is_empty_or(kind, out)):
        raise ValueError(
            f"{out} exists and is not {kind} of seguard's: name another file, or delete it."
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise ValueError(f"{out} can't be written: {error.strerror}.") from None


def _is_empty_or(kind: str, path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(1000)
    return not opening or bool(re.search(_OPENINGS[kind], opening))
