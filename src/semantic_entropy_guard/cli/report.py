"""`seguard report`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from semantic_entropy_guard.cli import options
from semantic_entropy_guard.files.out import require_safe_out

logger = logging.getLogger(__name__)


def report(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A log, or a saved audit or experiment.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="Where to write the page.")],
    labels: options.Labels = None,
    find: Annotated[
        str | None, typer.Option(metavar="TEXT", help="List only the answers that hold this text.")
    ] = None,
) -> None:
    """Write one self-contained HTML page from a log, audit or experiment."""
    require_page_name(out)
    require_safe_out(out, "a report", [file, labels])
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.report.page import write_page
    from semantic_entropy_guard.report.source import read
    from semantic_entropy_guard.report.traffic import Traffic

    with display.working(f"Reading {file}"):
        source = read(file, labels, find)
        write_page(source, out, name=file.name, find=find)
    if isinstance(source, Traffic):
        for bad in source.bad_rows:
            logger.warning("%s: left out %s", file, bad)
        if more := source.left_out["unreadable"] - len(source.bad_rows):
            logger.warning("%s: left out %d more unreadable lines.", file, more)
    display.show(f"Wrote {out}.")


def require_page_name(out: Path) -> None:
    """Keeps a slip from writing over a log or an audit."""
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise ValueError(f"The page must be a file whose name ends in .html, not {out}.")
