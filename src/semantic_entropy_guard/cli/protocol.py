"""`seguard protocol`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option, Typer

from semantic_entropy_guard.cli import options
from semantic_entropy_guard.cli.importing import imported
from semantic_entropy_guard.files.out import require_safe_out

app = Typer(help="Test the bounds in controlled experiments.", rich_markup_mode=None)

_TINY = "By default a tiny transformer is trained."
AnyModel = Annotated[
    str | None,
    Option("--model", metavar="MODEL", help=f"A Hugging Face model, or provider:model. {_TINY}"),
]
Local = Annotated[
    str | None,
    Option("--model", metavar="MODEL", help=f"A Hugging Face model's name or folder. {_TINY}"),
]
Facts = Annotated[
    int | None, Option(help="M, from 2 to 128. Default 16, or 4 with a model of your own.")
]
Bits = Annotated[list[int] | None, Option(help="A precision. Repeatable. Default 16, 8 and 4.")]
Count = Annotated[int | None, Option(help="At least 8·M², the default for your own model.")]
Seed = Annotated[int, Option(help="For the questions, the training and the resampling.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
Out = Annotated[Path | None, Option(dir_okay=False, help="Save it, for `seguard report`.")]


@app.command()
def closed_world(
    model: AnyModel = None,
    llm: Annotated[
        str | None, Option(metavar="MODULE:OBJECT", help="A LangChain or LlamaIndex model.")
    ] = None,
    facts: Facts = None,
    questions: Count = None,
    seed: Seed = 0,
    nli: options.Nli = None,
    as_json: Json = False,
    out: Out = None,
) -> None:
    """A: error, information and the floor, for any model."""
    if model and llm:
        raise BadParameter("Give --model or --llm, not both.")
    with redirect_stdout(sys.stderr):
        subject = imported(llm) if llm else model
    settings = {"facts": facts, "questions": questions, "seed": seed, "nli": nli}
    _run("closed_world", subject, settings, as_json, out)


@app.command()
def stress(
    model: Local = None,
    facts: Facts = None,
    bits: Bits = None,
    questions: Count = None,
    seed: Seed = 0,
    as_json: Json = False,
    out: Out = None,
) -> None:
    """B: quantise, prune, cut the context, and fit the capacity."""
    settings = {"facts": facts, "bits": bits, "questions": questions, "seed": seed}
    _run("stress", model, settings, as_json, out)


@app.command()
def layers(
    model: Local = None,
    facts: Facts = None,
    questions: Count = None,
    seed: Seed = 0,
    nli: options.Nli = None,
    as_json: Json = False,
    out: Out = None,
) -> None:
    """C: probe the hidden states, block by block."""
    settings = {"facts": facts, "questions": questions, "seed": seed, "nli": nli}
    _run("layers", model, settings, as_json, out)


@app.command()
def pilot(
    model: Local = None,
    facts: Annotated[
        list[int] | None,
        Option(help="M. Repeatable. Default 16, 32, 64 and 128, or 4 and 8 with --model."),
    ] = None,
    bits: Bits = None,
    questions: Count = None,
    seed: Seed = 0,
    as_json: Json = False,
    out: Out = None,
) -> None:
    """A on a grid of facts and precisions, with B's fit."""
    settings = {"facts": facts, "bits": bits, "questions": questions, "seed": seed}
    _run("pilot", model, settings, as_json, out)


def _run(name: str, model: Any, settings: dict[str, Any], as_json: bool, out: Path | None) -> None:
    require_safe_out(out, "an experiment")
    from rich.text import Text

    from semantic_entropy_guard import protocols
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.cli.escaping import one_line
    from semantic_entropy_guard.protocols.tables import headline, tables_of

    given = {key: value for key, value in settings.items() if value is not None}
    with redirect_stdout(sys.stderr):  # whatever a model prints must not spoil the JSON
        experiment = getattr(protocols, name)(model, **given)
    if out is not None:
        experiment.save(out)
        print(f"Saved. For a page: seguard report {out} --out protocol.html", file=sys.stderr)
    if as_json:
        if experiment.notice:
            print(one_line(experiment.notice), file=sys.stderr)
        print(experiment.model_dump_json(indent=2))
        return
    display.show(Text(one_line(headline(experiment)), style="bold"))
    for table in tables_of(experiment):
        display.show("", Text(table.title, style="bold"), display.table(table.headings, table.rows))
        display.show(*filter(None, [table.note]))
