"""Checks of a command's --out, made before any work is paid for."""

from collections.abc import Iterable
from pathlib import Path


def require_not_input(out: Path | None, inputs: Iterable[Path | None]) -> None:
    if out and out.exists() and any(source and out.samefile(source) for source in inputs):
        raise ValueError(f"--out would overwrite the input {out}: name another file.")


def require_writable(out: Path | None) -> None:
    if out:
        from tempfile import TemporaryFile

        out.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out.parent).close()
