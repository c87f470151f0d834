"""A verdict's time through each interface, at each size: python -m benchmarks.width DATA_FOLDER

The base case is a one-word answer with 5 samples and 1 passage, and each column raises one of the
three. A cell is the median over different answers, with an LLM that answers at once, and includes
the framework's own work. A cold start runs from launching Python to the first verdict, with the
models already on disk. The scripted judge costs next to nothing, and so shows the overhead.
"""

import argparse
import json
import subprocess
import sys
import time
from statistics import median

from benchmarks.harness import print_table
from benchmarks.width_inputs import long_answers, short_answers
from benchmarks.width_interfaces import INTERFACES

COLD, MANY_SAMPLES, LONG = "cold start", "100 samples", "1,000 words"
# With the real models these take many seconds, and the same seconds through every interface.
_COSTLY, _COSTLY_REPEATS = (MANY_SAMPLES, LONG), {MANY_SAMPLES: 3, LONG: 1}
_RUN_COSTLY = ("python", "server")


def shapes(data, repeats):
    return {
        COLD: short_answers(data, 1, samples=5, passages=1, seed=0),
        "base": short_answers(data, repeats, samples=5, passages=1, seed=1),
        "50 passages": short_answers(data, repeats, samples=5, passages=50, seed=2),
        MANY_SAMPLES: short_answers(data, repeats, samples=100, passages=1, seed=3),
        LONG: long_answers(data, repeats, samples=5, words=1000),
    }


def measure(interface, judge, inputs):
    """For each shape, the result of each of its rows."""
    line = [sys.executable, "-m", "benchmarks.width_interfaces", interface, judge]
    rows = json.dumps([row for some in inputs.values() for row in some])
    output = subprocess.check_output([*line, str(time.time())], input=rows, text=True)
    results = map(json.loads, output.splitlines())
    return {shape: [next(results) for _ in some] for shape, some in inputs.items()}


def _affordable(inputs, interface, with_costly):
    runs_costly = with_costly and interface in _RUN_COSTLY
    return {
        shape: rows[: _COSTLY_REPEATS.get(shape)]
        for shape, rows in inputs.items()
        if runs_costly or shape not in _COSTLY
    }


def _cell(results, where):
    """Only answers that were scored on all their samples count."""
    for fault in filter(None, (result["fault"] for result in results)):
        print(f"Left out, {where}: {fault}", file=sys.stderr)
    seconds = [result["seconds"] for result in results if not result["fault"]]
    if not seconds:
        return "not scored" if results else ""
    typical = median(seconds)
    return f"{typical:.1f} s" if typical >= 1 else f"{typical * 1000:.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds squad/ and the WikiBio file")
    parser.add_argument("--repeats", type=int, choices=range(1, 8), default=7)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--judges", nargs="+", choices=["real", "scripted"])
    parser.add_argument("--no-costly", action="store_true", help="with the real models")
    options = parser.parse_args()
    inputs, table, pairs = shapes(options.data, options.repeats), [], {}
    for judge in options.judges or ["real", "scripted"]:
        for interface in options.interfaces:
            affordable = _affordable(inputs, interface, not options.no_costly)
            found = measure(interface, judge, affordable if judge == "real" else inputs)
            cells = [_cell(found.get(shape, []), f"{interface}, {shape}") for shape in inputs]
            table.append([judge, interface, *cells])
            if (judge, interface) == ("real", "python"):
                pairs = {shape: median(r["pairs"] for r in some) for shape, some in found.items()}
    if pairs:
        table.append(["real", "NLI pairs", *(f"{pairs.get(shape, '')}" for shape in inputs)])
    print_table("A verdict through each interface", ["judge", "interface", *inputs], table)


if __name__ == "__main__":
    main()
