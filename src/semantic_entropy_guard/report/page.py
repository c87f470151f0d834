"""Fills the templates, and writes the page."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from semantic_entropy_guard.files.saving import save_text
from semantic_entropy_guard.protocols.figures import Experiment
from semantic_entropy_guard.rag.present.tables import table_of
from semantic_entropy_guard.rag.stored import Audit
from semantic_entropy_guard.report.audited import Audited
from semantic_entropy_guard.report.charts import Line, chart
from semantic_entropy_guard.report.experiment import shown
from semantic_entropy_guard.report.filters import FILTERS
from semantic_entropy_guard.report.traffic import Traffic

_TEMPLATES = Path(__file__).with_name("templates")


def write_page(
    source: Audit | Experiment | Traffic, out: Path, *, name: str, find: str | None = None
) -> None:
    """A page that was there before stays whole until the new one is."""
    environment = _environment()
    if isinstance(source, Traffic):
        page = environment.get_template("log.html").render(name=name, traffic=source)
    elif isinstance(source, Experiment):
        page = environment.get_template("experiment.html").render(name=name, **shown(source))
    else:
        audited = [Audited.of(pipeline, find) for pipeline in source.pipelines]
        template = environment.get_template("audit.html")
        page = template.render(name=name, audit=source, audited=audited)
    save_text(out, page, private=True)


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
    )
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "page.js"))
    environment.filters |= FILTERS
    environment.globals |= {
        "style": Markup(style),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "Line": Line,
        "chart": chart,
        "table_of": table_of,
    }
    return environment
