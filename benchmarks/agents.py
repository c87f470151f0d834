"""Agents: tool calls from the Berkeley Function Calling Leaderboard, and reports of results."""

import random
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.harness import OWN_DATA, print_table, timed
from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.agents.answer_step import AnswerStep
from semantic_entropy_guard.agents.call_step import CallStep
from semantic_entropy_guard.agents.calls import CallComparison
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.agents.transcript import Decision, Result, Said, ToolCall, Transcript
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.sampling.resampler import Traits
from semantic_entropy_guard.scoring.comparer import Comparer
from training.remembering import remembering_models
from training.sets import read_rows

PAIRS_PER_ROW = 3


@dataclass
class Repeating:
    """A model whose every sample is `text`."""

    text: str
    traits = Traits(model_key="repeating", temperature_control="applied", native_async=False)

    def sample(self, request):
        return [Generation(self.text)]


def gate(**settings):
    guard = SemanticEntropyGuard(**settings)
    return Gate(guard.checker, guard.actions, {})


def step_of(kind, gate, entries, decision, schemas=None):
    return kind(gate, Transcript(entries), schemas or {}, decision, Case("", Generation("")))


def bfcl_rows(data, split):
    """Every other request is for development. The file repeats some, so they are split by text."""
    rows = read_rows(Path(data, "tool_calls_bfcl.jsonl"))
    dev = {row["messages"][-1]["content"] for row in rows[::2]}
    return [row for row in rows if (row["messages"][-1]["content"] in dev) == (split == "dev")]


def variant(allowed, pick):
    """One allowed set of arguments. In the file, "" stands for leaving an argument out."""
    if isinstance(allowed, list):
        return [variant(item, pick) for item in allowed]
    if not isinstance(allowed, dict):
        return allowed
    chosen = {
        key: pick(values) if isinstance(values, list) else values for key, values in allowed.items()
    }
    return {key: variant(value, pick) for key, value in chosen.items() if value != ""}


def changed(value, texts, rng):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return rng.choice([value + 1, value * 10 or 10])
    if isinstance(value, list) and value:
        return [changed(value[0], texts, rng), *value[1:]]
    if isinstance(value, dict) and value:
        key = next(iter(value))
        return value | {key: changed(value[key], texts, rng)}
    return rng.choice(texts)


def tool_calls(rows, gate):
    """By measure, each trial's result and what it was about."""
    trials, by_name = defaultdict(list), defaultdict(set)
    for row in rows:
        for key, value in variant(*row["ground_truth"][0].values(), lambda v: v[0]).items():
            if isinstance(value, str):
                by_name[key].add(value)
    models = gate.checker.scoring.models.load()
    anything = sorted(set().union(*by_name.values()))
    for row in rows:
        rng = random.Random(zlib.crc32(row["id"].encode()))
        ((name, allowed),) = row["ground_truth"][0].items()
        schemas = {function["name"]: function["parameters"] for function in row["functions"]}
        entries = [Said(message["role"], message["content"]) for message in row["messages"]]

        def step(arguments, name=name, entries=entries, schemas=schemas):
            decision = Decision("", [ToolCall(name, arguments)])
            return step_of(CallStep, gate, entries, decision, schemas)

        def agree(mine, theirs, step=step, schemas=schemas):
            comparison = CallComparison(step(mine).text, [0], schemas, Comparer(*models))
            return len(comparison.assess([step(theirs).text]).groups) == 1

        first = variant(allowed, lambda values: values[0])
        others = [variant(allowed, rng.choice) for _ in range(20)]
        others = list({repr(one): one for one in others if one != first}.values())
        for other in others[:PAIRS_PER_ROW]:
            reordered = dict(reversed(other.items()))
            trials["allowed variants agree"].append((agree(first, reordered), (first, other)))
        for key in (key for key in schemas[name].get("required", ()) if key in first):
            # Another request's value for an argument of this name, or else for any argument.
            own = str(allowed[key]).casefold()
            pools = (sorted(by_name[key]), anything)
            texts = next(filter(None, ([t for t in p if t.casefold() not in own] for p in pools)))
            other = first | {key: changed(first[key], texts, rng)}
            trial = not agree(first, other), (first[key], other[key])
            trials["a changed required argument is told apart"].append(trial)
        steady = step(first)
        ruling = steady.judge(Repeating(steady.text))
        trials["correct, steady calls run"].append((not ruling.blocks, (entries[-1].text, first)))
    return trials


def reports(rows, gate):
    """Every sample repeats the report, so only the tool's result can tell."""
    trials = defaultdict(list)
    for row in rows:
        result = Result(ToolCall(row["tool"], row["arguments"]), row["output"], row["is_error"])
        entries = [Said("user", row["request"]), Said("assistant", ""), result]
        for name in ("true", "altered"):
            step = step_of(AnswerStep, gate, entries, Decision(row[name]))
            verdict = step.judge(Repeating(row[name])).verdict
            about = row[name], verdict, verdict.reason, verdict.evidence
            if name == "true":
                trials["true reports pass"].append((not verdict.withheld, about))
            else:
                for measure in ("altered reports are caught", f"altered: {row['kind']}"):
                    trials[measure].append((verdict.status == "flagged", about))
    return dict(sorted(trials.items(), key=lambda item: ":" in item[0]))


def milliseconds_without_text():
    """To check one call's sources and compare it with three samples. No model could load."""
    offline = gate(nli="no/such-model", embedder=None)
    entries = [Said("user", "Refund 25.50 on order A-1042 and notify the customer.")]

    def step(amount):
        call = ToolCall("refund", {"order_id": "A-1042", "amount": amount, "notify": True})
        return step_of(CallStep, offline, entries, Decision("", [call]), {"refund": {}})

    samples = [step(amount).text for amount in (25.5, 25.5, 255)]

    def compare():
        checker, case = step(25.5).plan()
        checker.scoring.open(case).assess(samples)

    return 1000 * median(timed(compare)[0] for _ in range(200))


def show(title, trials, *, misses):
    rows = []
    for measure, results in trials.items():
        right = sum(is_right for is_right, _ in results)
        rows.append([measure, f"{right} of {len(results)}", f"{right / len(results):.1%}"])
        if misses and ":" not in measure:
            print(*(f"{measure}: {about}" for is_right, about in results if not is_right), sep="\n")
    print_table(title, ["measure", "count", "share"], rows)


def main(data, split="test"):
    remembering = gate(**remembering_models())
    show("Tool calls", tool_calls(bfcl_rows(data, split), remembering), misses=split == "dev")
    rows = read_rows(OWN_DATA / f"tool_reports_{split}.jsonl")
    show("Reports of tool results", reports(rows, remembering), misses=split == "dev")
    rows = read_rows(OWN_DATA / f"tool_outcomes_{split}.jsonl")
    show("Reports of actions", reports(rows, remembering), misses=split == "dev")
    print_table("A call without free text", ["median ms"], [[milliseconds_without_text()]])


if __name__ == "__main__":
    main(sys.argv[1], split="dev" if "--dev" in sys.argv else "test")
