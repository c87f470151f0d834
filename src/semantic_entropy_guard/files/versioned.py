"""Reads back a file that this project saved with a format version."""

import json
from os import PathLike
from pathlib import Path

from pydantic import BaseModel, ValidationError


def is_version(found: object, version: int) -> bool:
    """Tools that pass a file through floats or a table spell 1 as 1.0 or "1"."""
    return str(found).strip().removesuffix(".0") == str(version)


def read_versioned[Stored: BaseModel](
    model: type[Stored],
    path: str | PathLike[str],
    version: int,
    *,
    called: str,
    if_foreign: str,
    kind: str | None = None,
    max_bytes: int = 1_000_000_000,
) -> Stored:
    """Raises `ValueError` with the cause, which is `if_foreign` for some other file."""
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > max_bytes:
            cause = f"it has over {max_bytes:,} bytes"
        else:
            content = json.loads(file.read_bytes())
            found = content["format_version"]
            if kind is not None and content["kind"] != kind:
                raise KeyError
            if is_version(found, version):
                return model.model_validate(content | {"format_version": version})
            cause = f"it has format {found!r:.40}, and this version reads format {version}"
    except OSError as error:
        cause = str(error.strerror)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    except json.JSONDecodeError as error:
        cause = f"{if_foreign}, or its JSON is damaged on line {error.lineno}"
    except ValueError, KeyError, TypeError, RecursionError:
        cause = if_foreign
    raise ValueError(f"Could not read the {called} {path}: {cause}.")
