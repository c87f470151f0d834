"""Applies verdicts to a chain's output."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage

from semantic_entropy_guard.integrations.langchain.capture.matching import Answer
from semantic_entropy_guard.integrations.langchain.capture.output_parts import (
    Path,
    exchanged,
    parts,
)
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import StandIns
from semantic_entropy_guard.integrations.langchain.deliver.messages import (
    stand_in,
    with_summary,
    without_text,
)
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.verdict import Guarded, Status, Verdict

Judged = Sequence[tuple[Answer, Verdict]]


def deliver(
    options: Options, recorder: Recorder, output: Any, judged: Judged
) -> tuple[Any, StandIns]:
    """What the user gets, and what streams get in place of the withheld calls."""
    summaries: dict[Path, Any] = {}
    changes: dict[Path, Any] = {}
    stand_ins: dict[UUID | None, AIMessage | str] = {}
    for answer, verdict in judged:
        call = answer.call
        if call is not None and call.shown is not None:
            continue  # a guard further in has replaced it
        # The tool calls are unchecked whatever is said beside them, so they get no summary.
        acts = call is not None and call.calls_tools and not answer.structured
        if call is not None and (call.text or not acts):
            call.verdict, call.checked_by = verdict, options.checker
        if options.actions.delivers(verdict):
            messages = {p: m for p, m in answer.places.items() if isinstance(m, AIMessage)}
            summaries |= {} if acts else {p: with_summary(m, verdict) for p, m in messages.items()}
            continue
        value = "" if acts else _substitute(options, answer, verdict)
        text = str(
            value.text if isinstance(value, AIMessage) else value if isinstance(value, str) else ""
        )
        source = call or next(reversed(recorder.calls), None)
        shown = _shown(source.output if source else None, text, verdict, acts=acts)
        stand_ins = recorder.blanks() | stand_ins  # a draft would give it away as well
        if source is not None:
            stand_ins[source.run_id], source.shown = shown, text
            source.verdict = verdict
        for path, part in (answer.echoes | answer.places).items():
            if isinstance(part, AIMessage) and isinstance(value, str):
                is_call = isinstance(shown, AIMessage) and path in answer.places
                changes[path] = shown if is_call else _shown(part, text, verdict, acts=False)
            else:
                changes[path] = value if path in answer.places else text
        if isinstance(value, dict) and isinstance(output, dict):  # the user built a whole output
            changes[()] = value
    output = exchanged(output, summaries | changes)
    return Guarded(output, worst(judged)) if options.include_verdict else output, stand_ins


def undelivered(recorder: Recorder, output: Any) -> StandIns:
    """Blanks for the calls whose text was neither checked nor delivered, such as a first try."""
    unchecked = [call for call in recorder.calls if call.verdict is None and call.text]
    if not unchecked:
        return {}
    texts = (p.text if isinstance(p, BaseMessage) else p for _, p in parts(output))
    delivered, blanks = "\n".join(t for t in texts if isinstance(t, str)), recorder.blanks()
    hidden = (call.run_id for call in unchecked if call.text not in delivered)
    return {run_id: blanks[run_id] for run_id in hidden if run_id in blanks}


def worst(judged: Judged) -> Verdict:
    """The verdict that speaks for an output with several answers."""
    verdicts = (verdict for _, verdict in reversed(judged))
    return max(verdicts, key=lambda v: (v.withheld, v.status != Status.SKIPPED, v.risk or 0))


def _substitute(options: Options, answer: Answer, verdict: Verdict) -> Any:
    # A message that holds JSON is on its way to a parser, which a reply would break.
    is_data = answer.call is not None and answer.call.data is not None
    text_fits = all(
        isinstance(part, str) or (isinstance(part, AIMessage) and not is_data)
        for part in answer.places.values()
    )
    return options.actions.substitute(verdict, text_fits=text_fits, may_raise=options.may_raise)


def _shown(
    original: AIMessage | str | None, text: str, verdict: Verdict, *, acts: bool
) -> AIMessage | str:
    if isinstance(original, str):
        return text
    original = original or AIMessage("")
    return without_text(original) if acts else with_summary(stand_in(original, text), verdict)
