"""The options that several commands share, and the guard's settings that they stand for."""

from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

Model = Annotated[
    str, Option("--model", metavar="MODEL", help="A Hugging Face model, or provider:model.")
]
Nli = Annotated[
    str | None, Option(metavar="MODEL", help="The NLI model's name or folder, or its server's URL.")
]
Embedder = Annotated[
    str | None, Option(metavar="MODEL", help="The embedder's name, folder or URL, or 'none'.")
]
Verifier = Annotated[
    str | None,
    Option(metavar="MODEL", help="What checks the evidence: an NLI model's name, folder or URL."),
]
MaxRisk = Annotated[float | None, Option(help="Flag above this risk, from 0 to 1.")]
MaxEntropy = Annotated[float | None, Option(help="Flag on entropy alone, from this many nats.")]
CalibrationFile = Annotated[Path | None, Option(help="A file that `seguard calibrate` wrote.")]
MaxSamples = Annotated[int | None, Option(min=0, help="The most samples to use for one answer.")]
Temperatures = Annotated[
    str | None, Option(metavar="T,T,...", help="Exactly one sample at each, with no early stop.")
]
MeanLogprobs = Annotated[
    bool,
    Option("--mean-logprobs", help="The file's log-probabilities are means per token, not totals."),
]
Labels = Annotated[
    Path | None, Option(help="A file of `correct`, with `id` or your own `request_id`.")
]
Column = Annotated[
    list[str] | None,
    Option(
        metavar="ROLE=NAME",
        help="The column of the question, answer, evidence, samples, id or correct. Repeatable.",
    ),
]

# Samples of a local model take turns on the processor, and nobody is waiting on a request here.
_MAX_SECONDS = 600


def columns(given: list[str] | None) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for role, _, name in (one.partition("=") for one in given or ()):
        if not name.strip() or role in chosen:
            raise BadParameter("--column takes each role once, with its name: evidence=kb_text.")
        chosen[role] = name
    return chosen


def guard_settings(*, temperatures: str | None = None, **given: Any) -> dict[str, Any]:
    """The guard's keyword arguments: the options, over the settings' file and variables.

    Of those, a command takes only the ones that it has an option for.
    """
    from semantic_entropy_guard.calibration.stored import loaded
    from semantic_entropy_guard.files.settings import as_arguments, overridden, read_settings

    if "max_samples" in given:
        given |= {"max_calls": given.pop("max_samples"), "min_calls": None, "temperatures": None}
    if temperatures is not None:
        try:
            given["temperatures"] = [float(value) for value in temperatures.split(",")]
        except ValueError:
            raise BadParameter("--temperatures takes numbers, such as 0.5,0.7,1.") from None
    stored = {name: value for name, value in read_settings().items() if name in given}
    settings = overridden(stored, {name: x for name, x in given.items() if x is not None})
    if "calibration" in settings:  # Ray's nodes lack the file
        settings["calibration"] = loaded(settings["calibration"])
    return as_arguments(settings | {"max_seconds": _MAX_SECONDS})
