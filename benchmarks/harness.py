"""What the benchmarks share: timing, AUROC and tables."""

import time
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

OWN_DATA = Path(__file__).with_name("data")


def spread(rows, count):
    """Evenly spaced, because some files are sorted by label."""
    return [rows[index] for index in np.unique(np.linspace(0, len(rows) - 1, count).astype(int))]


def auroc(rows, risks):
    return float(roc_auc_score([not row["correct"] for row in rows], risks))


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def print_table(title, header, rows):
    """As Markdown, ready for the docs."""
    print(f"\n## {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print("|", " | ".join(texts), "|", flush=True)
