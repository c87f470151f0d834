"""Agents: recorded runs, calls from the Berkeley Function Calling Leaderboard, and reports."""

import random
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass

from benchmarks.agent_replay import replayed
from benchmarks.harness import OWN_DATA, print_table
from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.agents.answer_step import AnswerStep
from semantic_entropy_guard.agents.call_step import CallStep
from semantic_entropy_guard.agents.calls import CallComparison
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.agents.transcript import Decision, Result, Said, ToolCall, Transcript
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.sampling.resampler import Traits
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.risk import RiskModel
from training.agent_runs import allowed_arguments, bfcl_rows, successful_runs
from training.remembering import remembering_models, remembering_verifier
from training.sets import checksum, read_rows

PAIRS_PER_ROW = 3
RECORDED_RUNS = 14  # each costs about half a minute on one core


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
        for key, value in allowed_arguments(
            *row["ground_truth"][0].values(), lambda v: v[0]
        ).items():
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
            job = Job(Case("", Generation(step(mine).text)), Comparer(*models), RiskModel())
            comparison = CallComparison(job, [0], schemas)
            return len(comparison.assess([step(theirs).text]).groups) == 1

        first = allowed_arguments(allowed, lambda values: values[0])
        others = [allowed_arguments(allowed, rng.choice) for _ in range(20)]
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


def show(title, trials, *, misses):
    rows = []
    for measure, results in trials.items():
        right = sum(is_right for is_right, _ in results)
        rows.append([measure, f"{right} of {len(results)}", f"{right / len(results):.1%}"])
        if misses and ":" not in measure:
            print(*(f"{measure}: {about}" for is_right, about in results if not is_right), sep="\n")
    print_table(title, ["measure", "count", "share"], rows)


def main(data, split="test"):
    """`dev` shows the misses, on rows that the verifier or its author has seen."""
    settings = remembering_models() | {"verifier": remembering_verifier()}
    is_dev = split == "dev"
    runs = successful_runs(data, held_out=not is_dev)
    runs = sorted(runs, key=lambda run: checksum(run["id"]))[:RECORDED_RUNS]
    show("Recorded runs", replayed(runs, settings), misses=is_dev)
    guarded = gate(**settings)
    show("Tool calls", tool_calls(bfcl_rows(data, held_out=not is_dev), guarded), misses=is_dev)
    for title, name in (("tool results", "tool_reports"), ("actions", "tool_outcomes")):
        rows = read_rows(OWN_DATA / f"{name}_{split}.jsonl")
        show(f"Reports of {title}", reports(rows, guarded), misses=is_dev)


if __name__ == "__main__":
    main(sys.argv[1], split="dev" if "--dev" in sys.argv else "test")
