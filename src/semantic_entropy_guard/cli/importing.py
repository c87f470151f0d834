"""Finds the user's own objects, which a command takes as module:object."""

import sys
from contextlib import redirect_stdout
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from typer import BadParameter


def imported(spec: Any) -> Any:
    """The object that `package.module:name` or `path/file.py:name` stands for."""
    module, _, name = spec.rpartition(":")
    if not module or not name:
        raise BadParameter(f"{spec!r} must be module:object, such as app:chain.")
    folder = Path(module).parent if module.endswith(".py") else Path()
    sys.path.insert(0, str(folder.absolute()))
    with redirect_stdout(sys.stderr):
        loaded = import_module(module_name(spec))
    try:
        return reduce(getattr, name.split("."), loaded)
    except AttributeError:
        raise ValueError(f"{module} has no {name!r}.") from None


def module_name(spec: str) -> str:
    module = spec.rpartition(":")[0]
    return Path(module).stem if module.endswith(".py") else module
