"""`seguard calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from semantic_entropy_guard.cli import options
from semantic_entropy_guard.files.out import require_safe_out

if TYPE_CHECKING:
    from semantic_entropy_guard.calibration.stored import Calibration


def calibrate(
    file: Annotated[
        Path, typer.Argument(help="Recorded answers with `correct`, or a log with --labels.")
    ],
    max_error: Annotated[
        float, typer.Option(help="The highest share of wrong answers among passed ones, as 0.1.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="Where to write the calibration.")],
    confidence: Annotated[float, typer.Option(help="How sure the promise must be.")] = 0.9,
    labels: Annotated[Path | None, typer.Option(help="A file of `id` and `correct`.")] = None,
    nli: options.Nli = None,
    embedder: options.Embedder = None,
    verifier: options.Verifier = None,
    max_samples: options.MaxSamples = None,
    temperatures: options.Temperatures = None,
    mean_logprobs: options.MeanLogprobs = False,
) -> None:
    """Fit risk and threshold to labelled answers, with a guarantee."""
    require_safe_out(out, "a calibration", [file, labels])
    from semantic_entropy_guard.calibration import fit
    from semantic_entropy_guard.cli import display

    settings = options.guard_settings(
        nli=nli,
        embedder=embedder,
        verifier=verifier,
        max_samples=max_samples,
        temperatures=temperatures,
    )
    calibration = fit.calibrate(
        file,
        max_error=max_error,
        confidence=confidence,
        labels=labels,
        mean_logprobs=mean_logprobs,
        progress=display.tracked,
        **settings,
    )
    calibration.save(out)
    _show(calibration)
    display.show(f"Saved to {out}.")


def _show(calibration: Calibration) -> None:
    from semantic_entropy_guard.calibration.threshold import promise
    from semantic_entropy_guard.cli import display

    report, chosen = calibration.report, calibration.report.chosen
    promised = promise(calibration.max_error, calibration.confidence)
    short = f"{report.short_of_samples} answers, counted at their worst; see --max-samples"
    facts = {
        "Promise": f"{promised}, among passed answers",
        "Threshold": f"risk {chosen.max_risk:.3f}, which passes {chosen.coverage:.0%} of these "
        f"answers, with {chosen.error:.1%} wrong",
        "Answers": f"{report.answers}, of which {report.wrong} are wrong",
        "Left out": display.tally(report.left_out),
        "Samples": f"{report.mean_samples:.1f} an answer",
        "Short of samples": short if report.short_of_samples else "",
        "AUROC": "none: all labels are the same" if report.auroc is None else f"{report.auroc:.3f}",
        "Calibration error": f"{report.calibration_error:.3f}, out of fold",
    }
    curve = [
        (f"{point.max_risk:.3f}", f"{point.coverage:.0%}", f"{point.error:.1%}")
        for point in report.risk_coverage
    ]
    display.show(
        display.facts({name: text for name, text in facts.items() if text}),
        display.table(("Risk up to", "Coverage", "Error"), curve),
    )
