"""The `seguard` command. Each command imports its own work, so that `--help` stays quick."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from semantic_entropy_guard.cli import (
    ask,
    audit,
    calibrate,
    demo,
    evaluate,
    prepare,
    protocol,
    report,
    score,
    serve,
)
from semantic_entropy_guard.cli.escaping import one_line

app = typer.Typer(
    help="Withholds a language model's guesses before they reach a user.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    ask.ask,
    score.score,
    evaluate.evaluate,
    calibrate.calibrate,
    audit.audit,
    report.report,
    prepare.prepare,
    serve.serve,
):
    app.command()(command)
app.add_typer(protocol.app, name="protocol")


def _show_version(asked: bool) -> None:
    if asked:
        from semantic_entropy_guard import __version__

        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status. An error is one line on stderr."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # The model libraries' own bars and notes would break into the command's display.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    warnings, logger = _OneLineHandler(logging.WARNING), logging.getLogger("semantic_entropy_guard")
    logger.addHandler(warnings)
    try:
        return app(list(arguments) or ["--help"], "seguard", standalone_mode=False) or 0
    except Exception as error:
        print(f"seguard: {one_line(_cause(error))}", file=sys.stderr)
        return 2
    finally:
        logger.removeHandler(warnings)


def _cause(error: BaseException) -> str:
    if hasattr(error, "format_message"):  # a wrong use of the command line
        return f"{error.format_message().rstrip('.')}. See --help."
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


class _OneLineHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        message = record.getMessage() + (f": {_cause(error)}" if error else "")
        print(one_line(message), file=sys.stderr)
