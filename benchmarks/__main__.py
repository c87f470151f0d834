"""Runs the benchmarks: python3 run.py benchmark DATA_FOLDER [PART ...]"""

import subprocess
import sys

NEED_DATA = [
    *(
        "speed",
        "encoder_speed",
        "prefilter",
        "fidelity",
        "real_answers",
        "detection",
        "biographies",
        "agents",
        "command",
    ),
    *("serving", "trec", "judge", "calibration", "audit", "report", "width", "edits"),
]
PARTS = [
    *NEED_DATA,
    *("traps", "table_cells"),
    *("extractions", "latency", "log_cost", "audit_size", "planted", "estimators", "gpu", "soak"),
]


def main(data=None, *parts):
    if data is None or not set(parts) <= set(PARTS):
        sys.exit(f"{__doc__}\nThe parts are: {', '.join(PARTS)}.")
    for part in parts or PARTS:
        # Each in a process of its own, so that none inherits another's models or memory.
        command = [sys.executable, "-m", f"benchmarks.{part}", *[data] * (part in NEED_DATA)]
        subprocess.run(command, check=True)


main(*sys.argv[1:])
