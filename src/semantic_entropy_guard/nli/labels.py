"""Reads what a classifier's outputs mean from its config."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT, NEUTRAL

_MEANINGS = {
    r"entail(ment|s|ed)?|supports": ENTAILMENT,
    r"neutral|no[nt].?entail(ment|ed)|not.enough.info": NEUTRAL,
    r"contradict(ion|s|ory)?|refutes": CONTRADICTION,
}


def label_matrix(model_name: str, labels: Mapping[int, str]) -> NDArray[np.float32]:
    """Maps the model's probabilities to (entailment, neutral, contradiction), by multiplication."""
    matrix = np.zeros((len(labels), 3), dtype=np.float32)
    for index, label in labels.items():
        for pattern, meaning in _MEANINGS.items():
            matrix[int(index), meaning] = bool(re.fullmatch(pattern, label, re.IGNORECASE))
    if len(labels) < 2 or not matrix[:, ENTAILMENT].any() or not matrix.any(axis=1).all():
        raise SetupError(
            f"{model_name!r} is not usable as an NLI model: its labels are "
            f"{list(labels.values())[:6]}. Choose a model whose config names them in id2label: "
            "entailment, and neutral, contradiction or not_entailment."
        )
    return matrix
