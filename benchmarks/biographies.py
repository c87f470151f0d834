"""WikiBio's sentences, with no evidence, on the half that was kept out of fitting."""

import sys

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.harness import print_table
from training.risk import by_sentence, default_scoring
from training.sets import biographies


def main(data):
    scoring = default_scoring()
    found = [one for row in biographies(data)[1] for one in by_sentence(scoring, row)]
    risks = np.array([scoring.risk_model.risk(signals) for signals, _ in found])
    false = np.array([is_false for _, is_false in found])
    areas = average_precision_score(false, risks), average_precision_score(~false, -risks)
    print_table(f"WikiBio, {len(risks)} sentences", ["AUC-PR, false", "AUC-PR, true"], [areas])


if __name__ == "__main__":
    main(sys.argv[1])
