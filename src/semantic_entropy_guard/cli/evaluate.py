"""`seguard evaluate`."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semantic_entropy_guard.cli import options
from semantic_entropy_guard.cli.report import require_page_name
from semantic_entropy_guard.files.out import require_safe_out

if TYPE_CHECKING:
    from semantic_entropy_guard.calibration.evaluation import Evaluation
    from semantic_entropy_guard.calibration.labelled import Labelled
    from semantic_entropy_guard.offline.job import Job

_BAR_WIDTH = 20


def evaluate(
    file: Annotated[
        Path, typer.Argument(help="Recorded answers with `correct`, or a log with --labels.")
    ],
    labels: options.Labels = None,
    max_withheld: Annotated[
        float | None, typer.Option(help="Fail above this share of right answers withheld, as 0.1.")
    ] = None,
    min_caught: Annotated[
        float | None, typer.Option(help="Fail below this share of wrong answers caught, as 0.5.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write the report's page.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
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
) -> None:
    """Measure the guard on labelled answers; with limits, gate a release."""
    from semantic_entropy_guard.calibration.evaluation import Evaluation, Judged
    from semantic_entropy_guard.calibration.labelled import hints, read_labelled
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.errors import require_number
    from semantic_entropy_guard.files.row import Row
    from semantic_entropy_guard.offline.job import Job
    from semantic_entropy_guard.verdict import Status

    for name, limit in (("--max-withheld", max_withheld), ("--min-caught", min_caught)):
        if limit is not None:
            require_number(name, limit, 0, 1)
    traffic = None
    if out:
        require_page_name(out)
        require_safe_out(out, "a report", [file, labels])
        from semantic_entropy_guard.report import listing, page
        from semantic_entropy_guard.report.traffic import Traffic

        traffic = Traffic(listing.Listing(), None)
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
    fitted = settings.get("calibration")
    labelled, left_out = read_labelled(
        file, labels, mean_logprobs=mean_logprobs, columns=options.columns(column)
    )
    if not labelled:
        raise ValueError(" ".join([f"{file} has no labelled answers.", *hints(left_out)]))
    for correct, limit, kind in ((True, max_withheld, "right"), (False, min_caught, "wrong")):
        if limit is not None and all(row.correct != correct for row in labelled):
            raise ValueError(f"No answer is labelled {kind}, so the limit can't be checked.")

    found = Evaluation()
    for row, verdict in _verdicts(Job(file, settings), labelled):
        texts = (verdict[name] for name in ("question", "answer", "reason"))
        found.add(
            Judged(str(verdict["id"]), Status(verdict["status"]), verdict["risk"], *texts),
            row.correct,
        )
        if traffic:
            traffic.read([Row(0, verdict | {"correct": row.correct})])
    if found.statuses.keys() == {Status.UNVERIFIED}:
        raise ValueError(f"No answer could be checked. The last one's reason: {verdict['reason']}")
    if out and traffic:
        page.write_page(traffic, out, name=file.name)

    broken = list(_broken(found, max_withheld, min_caught))
    is_gate = (max_withheld, min_caught) != (None, None)
    if is_gate and left_out["unreadable"]:
        broken.append(f"{left_out['unreadable']} of the rows could not be read")
    seen = set(fitted.fitted_on if fitted else ())
    reused = sum(row.digest in seen for row in labelled)
    if as_json:
        extras = {"left_out": left_out, "calibrated_on": reused, "broken_limits": broken}
        print(json.dumps(_figures(found) | extras, indent=2))
    else:
        _show(found, left_out, reused)
        if is_gate:
            display.show(f"Gate failed: {'; '.join(broken)}." if broken else "Gate passed.")
    if broken:
        raise typer.Exit(1)


def _verdicts(job: Job, labelled: list[Labelled]) -> Iterator[tuple[Labelled, dict[str, Any]]]:
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.offline.job import Scored

    with closing(job.scored(row.answer for row in labelled)) as outcomes:
        for row, scored in zip(display.tracked(labelled), outcomes, strict=True):
            assert isinstance(scored, Scored)
            yield row, json.loads(scored.line)


def _broken(
    found: Evaluation, max_withheld: float | None, min_caught: float | None
) -> Iterator[str]:
    withheld, caught = found.right_withheld, found.wrong_caught
    if withheld and max_withheld is not None and withheld.value > max_withheld:
        yield f"{withheld.value:.1%} of right answers are withheld, over {max_withheld * 100:g}%"
    if caught and min_caught is not None and caught.value < min_caught:
        yield f"{caught.value:.1%} of wrong answers are caught, under {min_caught * 100:g}%"


def _figures(found: Evaluation) -> dict[str, Any]:
    rates = {n: getattr(found, n) for n in ("right_withheld", "wrong_caught", "wrong_delivered")}
    return {name: rate and rate.model_dump() for name, rate in rates.items()} | {
        "auroc": found.auroc,
        "statuses": found.statuses,
        "trade_off": [point._asdict() for point in found.trade_off()],
        "worst_delivered": list(map(vars, found.worst(correct=False))),
        "worst_withheld": list(map(vars, found.worst(correct=True))),
    }


def _show(found: Evaluation, left_out: Counter[str], reused: int) -> None:
    from semantic_entropy_guard.cli import display

    for correct, title in ((False, "Wrong, but delivered"), (True, "Right, but withheld")):
        rows = [
            (
                one.id,
                one.status if one.risk is None else f"{one.risk:.2f}",
                one.question,
                one.reason if correct else one.answer,
            )
            for one in found.worst(correct=correct)
        ]
        if rows:
            last = "Reason" if correct else "Answer"
            display.show(
                f"{title}: the worst", display.table(("Id", "Risk", "Question", last), rows)
            )
    if points := found.trade_off():
        plot = [
            (f"{limit:.3f}", _bar(withheld), _bar(caught)) for limit, withheld, caught in points
        ]
        display.show(
            "The trade-off", display.table(("max_risk", "Right withheld", "Wrong caught"), plot)
        )
    auroc = found.auroc
    facts = {
        "Answers": f"{found.statuses.total():,}: {display.tally(found.statuses)}",
        "Left out": display.tally(left_out),
        "Right answers withheld": str(found.right_withheld or "none is labelled right"),
        "Wrong answers caught": str(found.wrong_caught or "none is labelled wrong"),
        "Wrong among delivered": str(found.wrong_delivered or ""),
        "AUROC": "" if auroc is None else f"{auroc:.3f}",
        "Warning": f"The calibration was fitted on {reused:,} of these answers, which flatters it."
        * bool(reused),
    }
    display.show(display.facts({name: text for name, text in facts.items() if text}))


def _bar(share: float) -> str:
    filled = round(share * _BAR_WIDTH)
    return f"{'#' * filled}{'.' * (_BAR_WIDTH - filled)} {share:.0%}"
