"""The report: one self-contained HTML page from a log or an audit."""

from semantic_entropy_guard.errors import require_extra

require_extra("report", "jinja2", "matplotlib")
