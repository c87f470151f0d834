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
        found = [key for key, value in vars(loaded).items() if _can_be_asked(value)]
        hint = f" It has {', '.join(found):.300}." if found else ""
        raise ValueError(f"{module} has no {name!r}.{hint}") from None


def _can_be_asked(value: object) -> bool:
    """A chain, model, graph or engine. The frameworks are too slow to import for this."""
    kinds = {cls.__name__ for cls in type(value).__mro__}
    is_part = kinds & {"BasePromptTemplate", "BaseOutputParser", "BaseRetriever", "GuardStep"}
    return bool(kinds & {"Runnable", "BaseQueryEngine", "BaseChatEngine"}) and not is_part


def module_name(spec: str) -> str:
    module = spec.rpartition(":")[0]
    return Path(module).stem if module.endswith(".py") else module
