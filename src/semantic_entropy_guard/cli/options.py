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


def guard_settings(
    *,
    embedder: str | None = None,
    max_samples: int | None = None,
    temperatures: str | None = None,
    **others: Any,
) -> dict[str, Any]:
    """The guard's keyword arguments. An option that wasn't given keeps the guard's default."""
    from semantic_entropy_guard.sampling.policy import Sampling

    settings = {name: value for name, value in others.items() if value is not None}
    if embedder is not None:
        settings["embedder"] = None if embedder.lower() == "none" else embedder
    if temperatures is not None:
        try:
            settings["temperatures"] = [float(value) for value in temperatures.split(",")]
        except ValueError:
            raise BadParameter("--temperatures takes numbers, such as 0.5,0.7,1.") from None
    return settings | {"sampling": Sampling(max_calls=max_samples, max_seconds=_MAX_SECONDS)}
