"""`seguard score`."""

import logging
import sys
import time
from collections import Counter
from contextlib import nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from semantic_entropy_guard.cli import options, ray_options

logger = logging.getLogger(__name__)
_UNREADABLE = "unreadable"


def score(
    file: Annotated[
        Path,
        typer.Argument(
            help="JSON Lines, JSON, CSV or Parquet of answers, with evidence or samples."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(help="Write to this file, continuing it if a run was cut short.")
    ] = None,
    column: options.Column = None,
    nli: options.Nli = None,
    embedder: options.Embedder = None,
    verifier: options.Verifier = None,
    max_risk: options.MaxRisk = None,
    max_entropy: options.MaxEntropy = None,
    calibration: options.CalibrationFile = None,
    max_samples: options.MaxSamples = None,
    temperatures: options.Temperatures = None,
    mean_logprobs: options.MeanLogprobs = False,
    ray: ray_options.Ray = False,
    replicas: ray_options.Replicas = None,
    gpus: ray_options.Gpus = None,
) -> None:
    """Score recorded answers: one JSON verdict a row on stdout."""
    on_ray = ray_options.resources(ray, replicas, gpus)
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.files.answers import UNUSED_LOGPROBS
    from semantic_entropy_guard.files.row import BadRow, telling_faults
    from semantic_entropy_guard.offline.job import Job
    from semantic_entropy_guard.offline.run import outcomes

    settings = options.guard_settings(
        nli=nli,
        embedder=embedder,
        verifier=verifier,
        max_risk=max_risk,
        max_entropy=max_entropy,
        calibration=calibration,
        max_samples=max_samples,
        temperatures=temperatures,
    )
    job = Job(file, settings, mean_logprobs, keyed=out is not None, columns=options.columns(column))
    counts: Counter[str] = Counter()
    earlier = without_evidence = 0
    unused_logprobs, started = False, time.perf_counter()
    stdout = sys.stdout if ray else None  # Ray prints its news there, such as a worker's death
    with redirect_stdout(sys.stderr) if ray else nullcontext(), outcomes(job, out, on_ray) as rows:
        for row in telling_faults(display.tracked(rows), partial(logger.error, "%s: %s", file)):
            if isinstance(row, BadRow):
                counts[_UNREADABLE] += 1
                continue
            if out is None:
                print(row.line, file=stdout, flush=True)
            counts[row.status] += 1
            earlier += row.earlier
            without_evidence += not row.has_evidence
            unused_logprobs |= row.unused_logprobs
    if unused_logprobs:
        logger.warning(UNUSED_LOGPROBS)
    total = counts.total()
    summary = f"{total} row{'s' * (total != 1)} in {time.perf_counter() - started:.1f} s"
    summary += f", {earlier} of them from an earlier run" if earlier else ""
    note = f" {without_evidence} had no `evidence` to check." if without_evidence else ""
    print(f"{summary}: {display.tally(counts)}.{note}", file=sys.stderr)
    if counts[_UNREADABLE]:
        raise typer.Exit(1)
