"""`seguard calibrate`."""

import sys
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
    out: Annotated[Path, typer.Option(dir_okay=False, help="Where to write the calibration.")],
    max_error: Annotated[
        float | None,
        typer.Option(help="The highest share of wrong answers among passed ones, as 0.1."),
    ] = None,
    max_withheld: Annotated[
        float | None,
        typer.Option(help="Or else, the highest share of right answers withheld, as 0.1."),
    ] = None,
    confidence: Annotated[float, typer.Option(help="How sure that share must be.")] = 0.9,
    strict: Annotated[
        bool, typer.Option("--strict", help="Write nothing unless --max-error is guaranteed.")
    ] = False,
    labels: options.Labels = None,
    column: options.Column = None,
    nli: options.Nli = None,
    embedder: options.Embedder = None,
    verifier: options.Verifier = None,
    max_samples: options.MaxSamples = None,
    temperatures: options.Temperatures = None,
    mean_logprobs: options.MeanLogprobs = False,
) -> None:
    """Fit risk and threshold to labelled answers."""
    if (max_error is None) == (max_withheld is None):
        raise typer.BadParameter("Give either --max-error or --max-withheld.")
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
        max_withheld=max_withheld,
        confidence=confidence,
        strict=strict,
        labels=labels,
        columns=options.columns(column),
        mean_logprobs=mean_logprobs,
        progress=display.tracked,
        **settings,
    )
    calibration.save(out)
    _show(calibration)
    if max_error is not None and calibration.caveat:
        print("The threshold is the best for these labels, with no guarantee.", file=sys.stderr)
    display.show(f"Saved to {out}.")


def _show(calibration: Calibration) -> None:
    from semantic_entropy_guard.calibration.threshold import promise
    from semantic_entropy_guard.cli import display

    report, chosen = calibration.report, calibration.report.chosen
    promised = ""
    if calibration.max_error and not calibration.caveat:
        promised = f"{promise(calibration.max_error, calibration.confidence)}, among passed answers"
    ranking = "as shipped"
    if report.shipped_auroc is not None:
        ranking = f"adapted, from an AUROC of {report.shipped_auroc:.3f}; figures are out of fold"
    samples = f"{report.mean_samples:.1f} an answer"
    if calibration.setup.policy.max_calls == 0:
        samples = "none: a guard with this calibration judges answers by their evidence alone"
    short = f"{report.short_of_samples} answers have fewer than it would draw; see --max-samples"
    facts = {
        "Promise": promised,
        "No guarantee": calibration.caveat or "",
        "Threshold": f"risk {chosen.max_risk:.3f}, which passes {chosen.coverage:.0%} of these "
        f"answers, with {chosen.error:.1%} wrong",
        "Right answers withheld": str(report.right_withheld or ""),
        "Wrong answers caught": str(report.wrong_caught or ""),
        "Answers": f"{report.answers}, of which {report.wrong} are wrong",
        "Left out": display.tally(report.left_out),
        "Samples": samples,
        "Short of samples": short if report.short_of_samples else "",
        "Risk model": ranking,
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
