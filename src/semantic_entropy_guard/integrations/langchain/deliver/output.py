"""Applies verdicts to what a request delivers."""

from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage

from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.checking.sentences import continued
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.output import RETURNED, STREAMED, Output
from semantic_entropy_guard.integrations.langchain.capture.output_parts import (
    Path,
    exchanged,
    texts_in,
)
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Release, StandIns
from semantic_entropy_guard.integrations.langchain.deliver.messages import (
    stand_in,
    with_summary,
    without_text,
)
from semantic_entropy_guard.trace import Answer
from semantic_entropy_guard.trace.verdicts import Judged, overall
from semantic_entropy_guard.trace.wording import split
from semantic_entropy_guard.verdict import Guarded, Verdict


def deliver(output: Output, judged: Judged[Call]) -> tuple[Any, StandIns]:
    """What the user gets, and what streams get in place of the withheld calls."""
    options = output.options
    summaries: dict[Path, Any] = {}
    changes: dict[Path, Any] = {}
    stand_ins: dict[UUID | None, AIMessage | str] = {}
    for answer, verdict in judged:
        call = answer.run
        if call is not None and call.shown is not None:
            continue  # a guard further in has replaced it
        # Tool calls have a verdict of their own, so the text's is not shown as the message's.
        acts = call is not None and call.calls_tools and not output.is_structured(answer)
        if call is not None and (call.text or not acts):
            call.verdict, call.checked_by = verdict, options.checker
        if options.actions.delivers(verdict):
            for path in () if acts else answer.places:
                if isinstance(message := output.values[path], AIMessage):
                    summaries[path] = with_summary(message, verdict)  # type: ignore[index]
            continue
        value = "" if acts else _substitute(output, answer, verdict, judged)
        if call is not None and call.sent and isinstance(value, str) and not acts:
            value = continued(call.sent, value)
        source = call or next(reversed(output.calls), None)
        shown = _shown(source.output if source else None, _text(value), verdict, acts=acts)
        changes = _changes(output, answer, verdict, value, shown) | changes
        stand_ins = output.recorder.blanks() | stand_ins  # a draft would give it away as well
        if source is not None and source.shown is None:
            stand_ins[source.run_id], source.shown, source.verdict = shown, _text(value), verdict
    payloads = [write.payload for write in output.writes]
    value, payloads = exchanged((output.value, payloads), summaries | changes)
    for write, payload in zip(output.writes, payloads, strict=True):
        write.payload = payload
    return Guarded(value, overall(judged)) if options.include_verdict else value, stand_ins


def release(output: Output, judged: Judged[Call], withheld: StandIns) -> Release:
    """Streams show no call that wasn't checked, such as a first try, but for a search query."""
    if output.recorder.hold is None or output.recorder.hold.is_empty:
        return Release(withheld)
    shown = {answer.run for answer, _ in judged}
    unchecked = [c for c in output.calls if not (c.verdict or c.ruling or c in shown)]
    if not unchecked:
        return Release(withheld)
    delivered, blanks = "\n".join(texts_in(output.value)), output.recorder.blanks()
    hidden = [c for c in unchecked if c.run_id in blanks and not (c.text and c.text in delivered)]
    secrets = {word for call in hidden for word in output.lineage.wording(call).novel}
    secrets.difference_update(split(delivered))

    def quotes(data: Any) -> bool:
        return bool(secrets) and any(not secrets.isdisjoint(split(t)) for t in texts_in(data))

    return Release(withheld, {call.run_id: blanks[call.run_id] for call in hidden}, quotes)


def _substitute(
    output: Output, answer: Answer[Call], verdict: Verdict, judged: Judged[Call]
) -> Any:
    options = output.options
    places: list[Any] = [*answer.places, *answer.rewrites]
    returned = [path for path in places if path[0] == RETURNED]
    readers = [_is_for_agent(output, path) for path in returned]
    if readers and all(readers):
        return notices.WITHHELD
    text_fits = all(_takes_text(output, answer.run, path) for path in returned)
    may_raise = options.may_raise and not answer.is_aside
    return options.actions.substitute(
        verdict,
        text_fits=text_fits,
        may_raise=may_raise,
        text=_editable(output, answer, judged),
        repair=answer.run.repair if answer.run else None,
    )


def _editable(output: Output, answer: Answer[Call], judged: Judged[Call]) -> str | None:
    """The one text that all its places hold, if any other call with a part in it has passed."""
    passed = [one for one, verdict in judged if not verdict.withheld]
    if any(a is not answer and a.reach & answer.reach and a not in passed for a in output.found):
        return None
    texts = {_text(output.values[path]) for path in answer.reach - {STREAMED}}
    return texts.pop() if len(texts) == 1 else None


def _takes_text(output: Output, call: Call | None, path: Path) -> bool:
    part = output.values[path]
    if isinstance(part, BaseMessage):  # with JSON, it is on its way to a parser
        return call is None or call.data is None or part.text not in (call.text, "")
    return isinstance(part, str) or (path in output.copies and len(path) > 1)  # or is left out


def _is_for_agent(output: Output, path: Path) -> bool:
    """Whether it is a tool's result that an agent reads before any user does."""
    result = output.tool_results.get(path)
    is_direct = result is not None and result.name in output.recorder.direct_tools
    return output.options.scope == "result" or (result is not None and not is_direct)


def _changes(
    output: Output, answer: Answer[Call], verdict: Verdict, value: Any, shown: AIMessage | str
) -> dict[Path, Any]:
    if isinstance(value, dict) and isinstance(output.value, dict):  # the user built a whole output
        return _changes(output, answer, verdict, "", shown) | {(RETURNED,): value}
    changes: dict[Any, Any] = {}
    text, own = _text(value), {*answer.places, *answer.rewrites}
    for path in answer.reach - {STREAMED}:
        part = output.values[path]
        if path in own and not isinstance(value, str):
            changes[path] = value
        elif isinstance(part, AIMessage):
            is_call = isinstance(shown, AIMessage) and path in own
            changes[path] = shown if is_call else _shown(part, text, verdict, acts=False)
        elif isinstance(part, BaseMessage):
            changes[path] = part.model_copy(
                update={"content": text, "additional_kwargs": {}, "response_metadata": {}}
            )
        else:
            changes[path] = text if path in own - output.copies or isinstance(part, str) else None
    return changes


def _text(value: Any) -> str:
    text = value.text if isinstance(value, AIMessage) else value
    return str(text) if isinstance(text, str) else ""


def _shown(
    original: AIMessage | str | None, text: str, verdict: Verdict, *, acts: bool
) -> AIMessage | str:
    if isinstance(original, str):
        return text
    original = original or AIMessage("")
    return without_text(original) if acts else with_summary(stand_in(original, text), verdict)
