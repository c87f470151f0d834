"""Replaces a file in one step, so that nobody reads half of one and a failure loses nothing."""

from os import PathLike
from pathlib import Path
from uuid import uuid4


def save_text(path: str | PathLike[str], text: str, *, private: bool) -> None:
    """A `private` file, for one that holds users' text, is readable only by its owner."""
    target = Path(path).expanduser().resolve()  # a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is not an ordinary file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}.draft")
    try:
        draft.touch(0o600 if private else 0o666)
        draft.write_bytes(text.encode(errors="backslashreplace"))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
