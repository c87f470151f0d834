"""An experiment's figures as labelled text, for a terminal or a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from semantic_entropy_guard.protocols.figures import (
    Cell,
    Experiment,
    Interval,
    Layers,
    Probe,
    Stress,
)

_OUTCOMES = {True: "held", False: "not supported", None: "not tested"}
_TERMS = {"alpha": "α, on b·P_eff", "beta": "β, on b·L_eff", "gamma": "γ, on b·r_attn"}


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def headline(experiment: Experiment) -> str:
    tested = [one.held for one in experiment.predictions if one.held is not None]
    held = f"{sum(tested)} of {len(tested)} predictions held for {experiment.subject}."
    return experiment.notice or held


def tables_of(experiment: Experiment) -> Iterator[Table]:
    if experiment.predictions:
        rows = [(one.claim, _OUTCOMES[one.held], one.evidence) for one in experiment.predictions]
        yield Table("Predictions", ("Prediction", "Outcome", "Evidence"), rows)
    if experiment.cells:
        yield from _cells(experiment)
    if experiment.stress:
        yield from _stress(experiment.stress)
    if experiment.layers:
        yield from _layers(experiment.layers)


def _cells(experiment: Experiment) -> Iterator[Table]:
    cells = experiment.cells
    counts = ", ".join(dict.fromkeys(f"{one.questions:,} for {one.facts} facts" for one in cells))
    note = (
        f"Ranges are 95% intervals over the questions: {counts}. Shuffled answers "
        f"read as up to {max(cell.permuted_bits for cell in cells):.2f} bits."
    )
    if judge := experiment.judge_error:
        note += (
            f" The answer judge read {cells[0].judged:.0%} of the answers, and "
            f"{cells[0].unreadable:.0%} gave no one fact. Against people's labels it accepts up to "
            f"{judge.false_accept:.0%} of wrong answers and rejects up to {judge.false_reject:.0%} "
            "of right ones, which these ranges allow for."
        )
    rows = [
        (
            *_place(cell),
            _ranged(cell.error, cell.error_interval, percent=True),
            _ranged(cell.floor, cell.floor_interval, percent=True),
            _ranged(cell.information_bits, cell.information_interval),
        )
        for cell in cells
    ]
    yield Table("Closed world", ("Facts", "Bits", "Error, %", "Floor, %", "I, bits"), rows, note)

    headings = ["Facts", "Bits", "Calibration error, %"]
    rows_of_gaps = [
        [*_place(cell), _ranged(cell.calibration_error, cell.calibration_interval, percent=True)]
        for cell in cells
    ]
    if not cells[0].recalibrated:
        yield Table("Calibration", headings, rows_of_gaps, "Confidence is the samples' agreement.")
        return
    for row, cell in zip(rows_of_gaps, cells, strict=True):
        methods = list(cell.recalibrated.values())
        row.append(" / ".join(f"{100 * one.calibration_error:.1f}" for one in methods[1:]))
        row.append(" / ".join(f"{one.bound_bits:.2f}" for one in methods))
    note = "Recalibrated by temperature / isotonic regression. H(F) - CE: raw, then those two."
    yield Table("Calibration", [*headings, "Recalibrated", "H(F) - CE, bits"], rows_of_gaps, note)


def _stress(stress: Stress) -> Iterator[Table]:
    fit, first = stress.fit, stress.settings[0]
    yield Table(
        "Precision and context",
        ("Bits", "Notes", "Error", "I, bits", "Fitted", "P_eff", "L_eff", "r_attn"),
        [
            (
                str(one.bits),
                str(one.notes),
                f"{one.error:.1%}",
                _ranged(one.information_bits, one.information_interval),
                f"{predicted:.2f}{'*' * one.held_out}",
                f"{one.effective_weights:,}",
                f"{one.effective_tokens:.0f}",
                f"{one.attention_rank:.2f}",
            )
            for one, predicted in zip(stress.settings, fit.predicted_bits, strict=True)
        ],
        f"{first.questions:,} questions on {first.facts} facts in each row. * Held out.",
    )
    yield Table(
        "Capacity fit",
        ("Constant", "Value", "Variance inflation"),
        [
            (
                _TERMS[name],
                f"not identified: {one.unidentified}" if one.value is None else f"{one.value:.3g}",
                "unbounded" if one.inflation is None else f"{one.inflation:,.1f}",
            )
            for name, one in fit.constants.items()
        ],
        f"The fit misses its own settings by {fit.fit_miss_bits:.2f} bits, and the held-out ones "
        f"by {fit.held_out_miss_bits:.2f}. Above an inflation of 10, terms are hard to tell apart.",
    )
    rows = [(f"{kept:.0%}", f"{bits:.2f}") for kept, bits in stress.returns.curve]
    yield Table("Pruning", ("Weights kept", "I, bits"), rows)


def _layers(layers: Layers) -> Iterator[Table]:
    pairs = enumerate(zip(layers.blocks, layers.noisy_blocks, strict=True))
    yield Table(
        "Layer probes",
        ("Block", "Classifier", "Rényi", "Classifier, noisy", "Rényi, noisy"),
        [(str(n or "embedding"), *_both(clean), *_both(noisy)) for n, (clean, noisy) in pairs],
        f"Bits in the last token's state, from {layers.questions:,} questions on {layers.facts} "
        "facts. Probes may rise from block to block, and they give no floor.",
    )
    yield Table(
        "Controls",
        ("Control", "Known, bits", "Classifier", "Rényi"),
        [(name, f"{one.known_bits:.2f}", *_both(one)) for name, one in layers.controls.items()],
    )
    yield Table(
        "Risk and coverage",
        ("Signal", "AUROC"),
        [(k, "-" if v.auroc is None else f"{v.auroc:.3f}") for k, v in layers.signals.items()],
        "How well each ranks wrong answers above right ones, with the context cut to four notes.",
    )


def _place(cell: Cell) -> tuple[str, str]:
    return str(cell.facts), str(cell.bits or "-")


def _both(probe: Probe) -> tuple[str, str]:
    return f"{probe.classifier_bits:.2f}", f"{probe.renyi_bits:.2f}"


def _ranged(value: float, interval: Interval, *, percent: bool = False) -> str:
    texts = (f"{100 * one:.1f}" if percent else f"{one:.2f}" for one in (value, *interval))
    return "{} ({}–{})".format(*texts)
