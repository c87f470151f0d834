"""A guard's settings, from a TOML file and the environment."""

import os
import tomllib
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, field_validator

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.sampling.policy import Sampling

FILE_VARIABLE, _PREFIX = "SEGUARD_SETTINGS", "SEGUARD_"
_THRESHOLDS = {"max_risk", "max_entropy", "calibration"}
_SAMPLING = ("max_calls", "min_calls", "max_seconds", "rate")


class _Settings(BaseModel, extra="forbid"):
    """Only their types. The guard checks their values."""

    nli: str | None = None
    embedder: str | None = None
    verifier: str | None = None
    temperatures: list[float] | None = None
    max_risk: float | None = None
    max_entropy: float | None = None
    calibration: Path | None = None
    on_flag: str | None = None
    on_unverified: str | None = None
    reply: str | None = None
    log: Path | None = None
    log_text: bool | None = None
    max_calls: int | None = None
    min_calls: int | None = None
    max_seconds: float | None = None
    rate: float | None = None

    @field_validator("temperatures", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value


def load_settings(path: str | PathLike[str] | None = None) -> dict[str, Any]:
    """Arguments for a guard: `SemanticEntropyGuard(**load_settings())`.

    Variables such as `SEGUARD_MAX_RISK` override the file.

    Args:
        path: A TOML file. By default the one that `SEGUARD_SETTINGS` names, if any.

    Raises:
        SetupError: The file can't be read, or a setting has a wrong name or type.
    """
    return as_arguments(read_settings(path))


def read_settings(path: str | PathLike[str] | None = None) -> dict[str, Any]:
    """Under the names that the file has."""
    path = path or os.environ.get(FILE_VARIABLE)
    return overridden(_from_file(Path(path).expanduser()) if path else {}, _from_environment())


def overridden(settings: dict[str, Any], by: dict[str, Any]) -> dict[str, Any]:
    """One way to set the threshold replaces the others."""
    replaced = _THRESHOLDS if _THRESHOLDS & by.keys() else set()
    return {name: value for name, value in settings.items() if name not in replaced} | by


def as_arguments(settings: dict[str, Any]) -> dict[str, Any]:
    arguments = dict(settings)
    if limits := {name: arguments.pop(name) for name in _SAMPLING if name in arguments}:
        arguments["sampling"] = Sampling(**limits)
    if arguments.get("embedder", "").lower() == "none":
        arguments["embedder"] = None
    text = arguments.pop("log_text", True)
    if "log" in arguments:
        arguments["log"] = Log(arguments["log"], text=text)
    return arguments


def _from_file(path: Path) -> dict[str, Any]:
    try:
        found = _typed(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
        raise SetupError(f"Could not read the settings {path}: {cause}.") from None
    return {n: path.parent / v.expanduser() if isinstance(v, Path) else v for n, v in found.items()}


def _from_environment() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for variable, value in os.environ.items():
        name = variable.removeprefix(_PREFIX).lower()
        # Other variables share the prefix, so only a near miss counts as a misspelling.
        if variable.startswith(_PREFIX) and value and _nearest(name):
            try:
                found |= _typed({name: value})
            except ValueError as error:
                raise SetupError(f"In the variable {variable}: {error}") from None
    return found


def _typed(given: dict[str, Any]) -> dict[str, Any]:
    """Its errors quote no value, since a server's URL may hold its token."""
    try:
        return _Settings.model_validate(given).model_dump(exclude_unset=True)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        if fault["type"] != "extra_forbidden":
            raise ValueError(f"{name}: {fault['msg']}.") from None
        known = _nearest(name) or _Settings.model_fields
        raise ValueError(f"there is no setting {name!r:.40}; use {', '.join(known)}.") from None


def _nearest(name: str) -> list[str]:
    return get_close_matches(name, _Settings.model_fields, n=1, cutoff=0.85)
