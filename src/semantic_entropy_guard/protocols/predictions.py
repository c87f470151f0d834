"""What the capacity picture predicts, and whether the figures bear it out."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from semantic_entropy_guard.protocols.figures import Cell, Interval, Layers, Prediction, Stress
from semantic_entropy_guard.protocols.fits import RESOLUTION_BITS

_CLOSE_ERROR = 0.05
_CLOSE_BITS = 2 * RESOLUTION_BITS  # between two estimates


def of_cells(cells: Sequence[Cell]) -> Iterator[Prediction]:
    yield _each("The floor holds on held-out questions", [c.floor_held_out for c in cells], "cells")
    yield _within(
        "The error is within 5 points of the floor",
        [100 * (cell.error - cell.floor) for cell in cells],
        100 * _CLOSE_ERROR,
        "points",
    )
    if bounds := [
        [one.bound_bits for one in c.recalibrated.values()] for c in cells if c.recalibrated
    ]:
        spreads = [max(cell) - min(cell) for cell in bounds]
        yield _within("Recalibration leaves H(F) - CE as it is", spreads, _CLOSE_BITS)


def of_grid(cells: Sequence[Cell]) -> Iterator[Prediction]:
    """The cells come by rising M, and for each by falling precision."""
    precisions = list(dict.fromkeys(cell.bits for cell in cells))
    columns = [[cell for cell in cells if cell.bits == bits] for bits in precisions]
    steps = [(a.error_interval, b.error_interval) for one in columns for a, b in pairwise(one)]
    yield _rises("Error rises with the number of facts", steps)
    for fine, coarse in pairwise(columns):
        step, pairs = (
            f"from {fine[0].bits}-bit to {coarse[0].bits}-bit weights",
            list(zip(fine, coarse, strict=True)),
        )
        yield _rises(
            f"Error rises {step}", [(a.error_interval, b.error_interval) for a, b in pairs]
        )
        yield _rises(
            f"Calibration error rises {step}",
            [(a.calibration_interval, b.calibration_interval) for a, b in pairs],
        )


def of_stress(stress: Stress) -> Iterator[Prediction]:
    found = {(one.bits, one.notes): one.information_interval for one in stress.settings}
    precisions, contexts = (
        sorted(set(values), reverse=True) for values in zip(*found, strict=True)
    )
    for fine, coarse in pairwise(precisions):
        steps = [(found[coarse, notes], found[fine, notes]) for notes in contexts]
        yield _rises(f"Information falls from {fine}-bit to {coarse}-bit weights", steps)
    steps = [(found[bits, contexts[-1]], found[bits, contexts[0]]) for bits in precisions]
    yield _rises(f"Information falls from {contexts[0]} to {contexts[-1]} notes of context", steps)
    fit, returns = stress.fit, stress.returns
    yield Prediction(
        claim="The fitted capacity predicts the held-out settings",
        held=fit.held_out_miss_bits <= min(_CLOSE_BITS, fit.mean_miss_bits / 2),
        evidence=f"it misses by {fit.held_out_miss_bits:.2f} bits, and a constant by "
        f"{fit.mean_miss_bits:.2f}",
    )
    delta = returns.delta
    yield Prediction(
        claim="More weights bring diminishing returns",
        held=returns.supported if delta else None,
        evidence=f"δ = {delta.value:.2f} ({delta.low:.2f} to {delta.high:.2f})"
        if delta
        else "the information does not rise with the weights kept",
    )


def of_layers(layers: Layers) -> Iterator[Prediction]:
    pairs = list(zip(layers.blocks, layers.noisy_blocks, strict=True))
    for family, field in (("classifier", "classifier_bits"), ("Rényi estimate", "renyi_bits")):
        misses = [abs(getattr(one, field) - one.known_bits) for one in layers.controls.values()]
        yield _within(f"The {family} recovers the controls", misses, _CLOSE_BITS)
        gains = [getattr(noisy, field) - getattr(clean, field) for clean, noisy in pairs]
        yield _within(f"Noise does not raise the {family}", gains, _CLOSE_BITS)
    gaps = [abs(one.classifier_bits - one.renyi_bits) for one in layers.blocks]
    yield _within("The two families agree", gaps, _CLOSE_BITS)
    rises = [b.classifier_bits - a.classifier_bits for a, b in pairwise(layers.blocks)]
    yield _within("The classifier's reading does not rise from block to block", rises, _CLOSE_BITS)


def _each(claim: str, outcomes: Sequence[bool], noun: str) -> Prediction:
    evidence = f"seen in {sum(outcomes)} of {len(outcomes)} {noun}"
    return Prediction(claim=claim, held=all(outcomes) if outcomes else None, evidence=evidence)


def _rises(claim: str, steps: Sequence[tuple[Interval, Interval]]) -> Prediction:
    """A step counts where the second interval lies wholly above the first."""
    return _each(claim, [after[0] > before[1] for before, after in steps], "comparisons")


def _within(claim: str, gaps: Sequence[float], limit: float, unit: str = "bits") -> Prediction:
    worst = max(0, *gaps)
    return Prediction(claim=claim, held=worst <= limit, evidence=f"at worst {worst:.2f} {unit}")
