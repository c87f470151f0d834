"""The plots that go with an experiment's tables."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby
from operator import attrgetter
from typing import Any

from semantic_entropy_guard import bounds
from semantic_entropy_guard.protocols.figures import Cell, Experiment, Layers, Probe, Stress
from semantic_entropy_guard.protocols.tables import headline, tables_of
from semantic_entropy_guard.report.charts import Line

_COLOURS = ("blue", "green", "red", "grey")
_SHARES = [step / 50 for step in range(51)]
_INFORMATION = "Information, as a share of H(F)"


@dataclass(frozen=True)
class Plot:
    table: str  # the title of the table that has its figures
    title: str
    lines: Sequence[Line]
    x_label: str
    x_kind: str


def shown(experiment: Experiment) -> dict[str, Any]:
    """What the template needs."""
    plots = [
        *(_cells(experiment.cells) if experiment.cells else ()),
        *(_stress(experiment.stress) if experiment.stress else ()),
        *(_layers(experiment.layers) if experiment.layers else ()),
    ]
    tables = [(t, [p for p in plots if p.table == t.title]) for t in tables_of(experiment)]
    return {"experiment": experiment, "headline": headline(experiment), "tables": tables}


def _cells(cells: Sequence[Cell]) -> Iterator[Plot]:
    floors, errors = [], []
    for (facts, group), colour in zip(groupby(cells, attrgetter("facts")), cycle(_COLOURS)):
        row, entropy, label = list(group), math.log2(facts), f"{facts} facts"
        error = [cell.error for cell in row]
        floor = [bounds.fano_error(share * entropy, facts) for share in _SHARES]
        floors += [
            Line(label, colour, [cell.information_bits / entropy for cell in row], error),
            Line("", colour, _SHARES, floor, dashed=True),
        ]
        errors.append(Line(label, colour, [cell.bits or 0 for cell in row], error))
    yield Plot("Closed world", "Error, and its floor (dashed)", floors, _INFORMATION, "share")
    if cells[0].bits:
        yield Plot("Closed world", "Error", errors, "Bits of each weight", "rank")


def _stress(stress: Stress) -> Iterator[Plot]:
    entropy, lines = math.log2(stress.settings[0].facts), []
    pairs = zip(stress.settings, stress.fit.predicted_bits, strict=True)
    for (bits, group), colour in zip(groupby(pairs, lambda pair: pair[0].bits), cycle(_COLOURS)):
        settings, fitted = zip(*group, strict=True)
        notes = [one.notes for one in settings]
        lines += [
            Line(f"{bits} bits", colour, notes, [s.information_bits / entropy for s in settings]),
            Line("", colour, notes, [one / entropy for one in fitted], dashed=True),
        ]
    title = f"{_INFORMATION}, and the fit (dashed)"
    yield Plot("Precision and context", title, lines, "Notes in the context", "rank")
    kept, measured = zip(*stress.returns.curve, strict=True)
    line = Line("", "blue", kept, [one / entropy for one in measured])
    yield Plot("Pruning", _INFORMATION, [line], "Weights kept", "share")


def _layers(layers: Layers) -> Iterator[Plot]:
    def families(probes: Sequence[Probe]) -> list[Line]:
        blocks, entropy = range(len(probes)), math.log2(layers.facts)
        renyi = [min(1, probe.renyi_bits / entropy) for probe in probes]
        classifier = [probe.classifier_bits / entropy for probe in probes]
        return [
            Line("Classifier", "blue", blocks, classifier, shaded_to=renyi),
            Line("Rényi", "green", blocks, renyi),
        ]

    for title, probes in ((_INFORMATION, layers.blocks), ("With noise", layers.noisy_blocks)):
        yield Plot("Layer probes", title, families(probes), "Block", "rank")
    curves = [
        Line(
            name.capitalize(), colour, [p.coverage for p in one.curve], [p.error for p in one.curve]
        )
        for (name, one), colour in zip(layers.signals.items(), cycle(_COLOURS))
    ]
    yield Plot("Risk and coverage", "Error among those answered", curves, "Answered", "share")
