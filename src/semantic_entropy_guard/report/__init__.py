"""The report: one self-contained HTML page from a log or an audit."""

from importlib.util import find_spec

from semantic_entropy_guard.errors import SetupError

if not (find_spec("jinja2") and find_spec("matplotlib")):
    raise SetupError('The report needs an extra: run pip install ".[report]" in a clone.')
