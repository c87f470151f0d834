"""The check behind everything that needs an optional dependency."""

from importlib.util import find_spec

from semantic_entropy_guard.errors import SetupError


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise SetupError(f'This needs an extra: run pip install ".[{extra}]" in a clone.')
