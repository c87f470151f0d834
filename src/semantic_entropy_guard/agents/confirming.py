"""Asks the judge whether an action worked, where its tool's words don't plainly say so."""

from dataclasses import replace

from semantic_entropy_guard.agents.outcome import Outcome
from semantic_entropy_guard.agents.outputs import label, statements
from semantic_entropy_guard.agents.transcript import Result, Transcript
from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT
from semantic_entropy_guard.scoring.comparer import Comparer

_MAX_JUDGED = 8  # the latest of a turn
_REFUTES, _CONFIRMS = 0.5, 0.9


def with_outcomes(transcript: Transcript, comparer: Comparer) -> Transcript:
    results = (r for r in transcript.results if r.is_trusted and not r.failed)
    doubtful = [result for result in results if result.outcome != "done"][-_MAX_JUDGED:]
    if not doubtful:
        return transcript
    rows = comparer.judge(list(map(_pair, doubtful)))
    judged = {
        id(result): replace(result, judged=_outcome(result, row[ENTAILMENT], row[CONTRADICTION]))
        for result, row in zip(doubtful, rows, strict=True)
    }
    return Transcript([judged.get(id(entry), entry) for entry in transcript.entries])


def _pair(result: Result) -> tuple[str, str]:
    """Without the call's arguments, which the judge would take for what happened."""
    said = " ".join(statements(result.text))
    return said, f"The request to {label(result.call.name)} succeeded."


def _outcome(result: Result, entailment: float, contradiction: float) -> Outcome:
    if contradiction > _REFUTES:
        return "refused"
    return "done" if entailment > _CONFIRMS else result.outcome
