"""Reads back a file that this project saved with a format version."""

import json
from os import PathLike
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

Stored = TypeVar("Stored", bound=BaseModel)


def read_versioned(
    model: type[Stored],
    path: str | PathLike[str],
    version: int,
    *,
    if_foreign: str,
    kind: str | None = None,
) -> Stored:
    """Raises `ValueError` with the cause as a clause: `if_foreign`, for some other file."""
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
        found = content["format_version"]
        if kind is not None and content["kind"] != kind:
            raise KeyError
        if found == version:
            return model.model_validate(content)
        cause = f"it has format {found!r}, and this version reads format {version}"
    except OSError as error:
        cause = str(error.strerror)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    except (ValueError, KeyError, TypeError, RecursionError):
        cause = if_foreign
    raise ValueError(cause)
