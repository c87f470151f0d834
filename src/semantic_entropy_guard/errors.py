"""The errors that users catch, and the checks of settings and of extras."""

import inspect
import math
import re
import sys
from importlib.util import find_spec
from numbers import Real

from semantic_entropy_guard.verdict import Verdict


class SetupError(ValueError):
    """A set-up that can never work. The message names the fix."""


class HallucinationError(Exception):
    """An answer was withheld. The message holds none of its text; `verdict` holds all of it."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)  # as the only argument, so that the error can be pickled
        self.verdict = verdict
        self.results: list[object] | None = None  # of its whole batch, with errors in their places

    def __str__(self) -> str:
        return f"The answer was withheld as {self.verdict.status} (verdict {self.verdict.id})."

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


def require_number(name: str, value: object, low: float, high: float = math.inf) -> None:
    """Raise `SetupError` unless the setting is a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise SetupError(f"{name} must be a number {span}, not {value!r}.")


def is_plain_function(value: object) -> bool:
    """Whether calling it runs it. An async one would only return a coroutine that nobody awaits."""
    return callable(value) and not any(
        map(inspect.iscoroutinefunction, (value, type(value).__call__))
    )


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise SetupError(missing_extra(extra))


def missing_extra(extra: str) -> str:
    """Names the extra's packages, so that the command works however this one was installed."""
    from importlib.metadata import requires  # slow to import

    lines = [line.partition(";") for line in requires("semantic-entropy-guard") or ()]
    markers = {
        name: marker for name, _, marker in lines if re.search(rf"['\"]{extra}['\"]", marker)
    }
    command = "pip install " + " ".join(f'"{name}"' for name in markers)
    unbuilt = [name for name, marker in markers.items() if "python_version" in marker]
    if unbuilt and sys.version_info >= (3, 15):
        return (
            f"This needs {' and '.join(unbuilt)}, which the {extra} extra leaves out after Python "
            f"3.14 for lack of a build. Use Python 3.14 or, once there is a build, run: {command}"
        )
    return f"This needs the {extra} extra. Run: {command}"
