"""Do the protocols' estimators and fits recover what was planted?"""

import math

import numpy as np

from semantic_entropy_guard import bounds
from semantic_entropy_guard.bounds.information import confusion, plug_in_bits, questions_advised
from semantic_entropy_guard.protocols import probes
from semantic_entropy_guard.protocols.fits import fit_capacity, fit_returns
from semantic_entropy_guard.protocols.recalibration import cross_entropy_bits

PLANTED = {"alpha": 2e-4, "beta": 0.02, "gamma": 0.06}
NOISE_BITS = 0.03
SEEDS, FITS = 5, 40


def answer_misses(facts, accuracy, seed):
    """Estimate less truth, on a channel whose wrong answers are spread evenly."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(questions_advised(facts)) % facts
    wrong = (truth + rng.integers(1, facts, len(truth))) % facts
    answers = np.where(rng.random(len(truth)) < accuracy, truth, wrong)
    known = bounds.binary_divergence_bits(accuracy, 1 / facts)
    overconfident = 9 * np.eye(facts, dtype=np.float32)[answers]
    return {
        "plug-in": plug_in_bits(confusion(truth, answers)) - known,
        "cross-entropy": cross_entropy_bits(overconfident, truth) - known,
    }


def probe_misses(facts, width, questions, share, seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(questions) % facts
    states, known = probes.known_channel(truth, width, share, rng)
    return {
        "classifier": probes.classifier_bits(states, truth) - known,
        "Rényi": probes.renyi_bits(states, truth) - known,
    }


def planted_fit(seed, noise_bits=NOISE_BITS, **changed):
    """Twelve settings, half of them held out as in protocol B. Each term binds at two of each."""
    rng, constants = np.random.default_rng(seed), np.array(list(PLANTED.values()))
    capacities = rng.uniform(1, 3.8, (12, 1)) * np.where(
        np.tile(np.eye(3), (4, 1)), 1, rng.uniform(1.3, 2, (12, 3))
    )
    terms = capacities / constants
    true_bits = np.minimum((terms * list((PLANTED | changed).values())).min(1), 4)
    return fit_capacity(terms, true_bits + rng.normal(0, noise_bits, 12), 4, np.arange(12) >= 6)


def planted_returns(delta, seed):
    kept = np.arange(1, 11) / 10
    shape = np.log(kept) if delta == 1 else kept ** (1 - delta) / (1 - delta)
    bits = 0.5 + 3 * (shape - shape.min()) / np.ptp(shape)
    return fit_returns(kept, bits + np.random.default_rng(seed).normal(0, NOISE_BITS, 10))


def print_misses(title, columns, settings, misses_of):
    from benchmarks.harness import print_table

    table = []
    for setting in settings:
        runs = [
            [misses_of(setting, column, seed) for seed in range(SEEDS)]
            for column in columns.values()
        ]
        for name in runs[0][0]:
            misses = np.array([[run[name] for run in column] for column in runs])
            means = (f"{mean:+.2f}" for mean in misses.mean(1))
            table.append([name, setting, *means, f"{np.abs(misses).max():.2f}"])
    header = ["estimator", "setting", *columns, "worst run"]
    print_table(f"{title}: mean miss in bits over {SEEDS} seeds", header, sorted(table))


def main():
    from benchmarks.harness import print_table

    print_misses(
        "Answers, at the advised number of questions, by M",
        {"independent": 0, "right half the time": 0.5, "right 90%": 0.9},
        (4, 16, 128),
        lambda facts, accuracy, seed: answer_misses(facts, accuracy or 1 / facts, seed),
    )
    print_misses(
        "Vectors, by (M, width, questions)",
        {"independent": 0, "half of H(F)": 0.5, "90% of H(F)": 0.9},
        ((16, 6, 8192), (16, 64, 8192), (4, 768, 128)),
        lambda setting, share, seed: probe_misses(*setting, share, seed),
    )
    table = []
    fits = [planted_fit(seed) for seed in range(FITS)]
    for name, planted in PLANTED.items():
        values = [fit.constants[name].value for fit in fits]
        misses = [abs(value / planted - 1) for value in values if value is not None]
        idle = [planted_fit(seed, **{name: math.inf}).constants[name] for seed in range(FITS)]
        table.append([name, len(misses), f"{max(misses):.1%}", sum(not c.value for c in idle)])
    header = ["constant", "identified", "worst miss", "called unidentified where it never binds"]
    print_table(f"Planted constants: {FITS} fits each", header, table)
    table = []
    for delta in (0, 0.5, 1):
        fits = [planted_returns(delta, seed) for seed in range(200)]
        covered = np.mean([fit.delta.low - 1e-9 <= delta <= fit.delta.high + 1e-9 for fit in fits])
        table.append([delta, f"{covered:.1%}", f"{np.mean([fit.supported for fit in fits]):.1%}"])
    print_table("Planted returns: 200 fits each", ["δ", "interval holds it", "supported"], table)


if __name__ == "__main__":
    main()
