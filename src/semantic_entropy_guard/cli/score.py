"""`seguard score`."""

import json
import logging
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from semantic_entropy_guard.cli import options

logger = logging.getLogger(__name__)
_UNREADABLE = "unreadable"


def score(
    file: Annotated[
        Path, typer.Argument(help="JSON Lines, JSON or CSV with question, answer and samples.")
    ],
    nli: options.Nli = None,
    embedder: options.Embedder = None,
    max_risk: options.MaxRisk = None,
    max_entropy: options.MaxEntropy = None,
    calibration: options.CalibrationFile = None,
    max_samples: options.MaxSamples = None,
    temperatures: options.Temperatures = None,
    mean_logprobs: options.MeanLogprobs = False,
) -> None:
    """Score recorded answers: one JSON verdict a row on stdout."""
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.files.answers import UNUSED_LOGPROBS, answer_rows, recorded_answer
    from semantic_entropy_guard.files.row import BadRow, parse_rows
    from semantic_entropy_guard.settings import build_checker

    settings = options.guard_settings(
        nli=nli,
        embedder=embedder,
        max_risk=max_risk,
        max_entropy=max_entropy,
        calibration=calibration,
        max_samples=max_samples,
        temperatures=temperatures,
    )
    checker = build_checker(**settings)
    limit = len(settings["temperatures"]) if temperatures else max_samples
    answers = parse_rows(answer_rows(file), partial(recorded_answer, mean_logprobs=mean_logprobs))
    counts: Counter[str] = Counter()
    unused_logprobs, started = False, time.perf_counter()
    for answer in display.tracked(answers):
        if isinstance(answer, BadRow):
            logger.error("%s: %s", file, answer)
            counts[_UNREADABLE] += 1
            continue
        verdict = checker.score(answer.case, answer.samples[:limit])
        print(json.dumps(verdict.to_dict() | {"id": answer.id}), flush=True)
        counts[verdict.status] += 1
        unused_logprobs |= answer.unused_logprobs
    if not counts:
        raise ValueError(f"{file} has no rows.")
    if unused_logprobs:
        logger.warning(UNUSED_LOGPROBS)
    seconds = time.perf_counter() - started
    print(f"{counts.total()} rows in {seconds:.1f} s: {display.tally(counts)}.", file=sys.stderr)
    if counts[_UNREADABLE]:
        raise typer.Exit(1)
