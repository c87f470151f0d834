"""Finds what a step's answer was meant to follow from."""

from collections.abc import Sequence

from semantic_entropy_guard.capture.prompts import find_question, other_text, take_passages
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step
from semantic_entropy_guard.trace import Lineage


def retrieved(
    lineage: Lineage[Step], steps: Sequence[Step], own_evidence: Sequence[str] | None = None
) -> tuple[Passage, ...] | None:
    """What the request retrieved, and what these steps and their drafts were shown of it."""
    prompt = "\n".join(  # every passage is looked for in every text, so one text is quicker
        text
        for step in dict.fromkeys(s for step in steps for s in (*lineage.drafts(step), step))
        # Packing splits passages between calls and changes their spaces, but loses nothing.
        for text in (step.passages if _shows_all(step) else step.supplied)
    )
    return lineage.trace.retrieved([prompt], own_evidence)


def question_of(lineage: Lineage[Step], step: Step, message: str | None) -> str:
    """A step that answers a chat's `message` is taken to answer it as a model rewrote it."""
    earlier = (other.text.strip() for other in lineage.earlier(step))  # a memory's too
    rewritten = next((text for text in earlier if text in lineage.queries), None)
    return rewritten if rewritten and step.query == message else find_question(step.query)


def prompt_text(lineage: Lineage[Step], step: Step, evidence: Sequence[str]) -> tuple[str, ...]:
    """The rest of the step's first prompt, without what models wrote."""
    texts = take_passages(step.supplied, [*step.passages, *evidence])[1]
    for reply in _earlier_replies(step):
        texts = ["\n".join(text.rsplit(reply, 1)) for text in texts]
    return other_text(lineage.without_drafts(texts, step), find_question(step.query))


def replies(step: Step) -> list[str]:
    """What the assistant said in the earlier turns of a chat."""
    said = (message.content for message in step.calls[0].messages if message.role == "assistant")
    return [*filter(None, said), *_earlier_replies(step)]


def _shows_all(step: Step) -> bool:
    if not step.passages or not step.calls:
        return False
    return len(step.calls) > 1 or step.fits_in(step.calls[0])


def _earlier_replies(step: Step) -> set[str]:
    """Those that a completion model got, in one text with the rest of a chat's history."""
    if not step.synthesizer or step.calls[0].method != "complete":
        return set()
    templates = step.synthesizer.get_prompts().values()
    messages = [m for template in templates for m in getattr(template, "message_templates", ())]
    return {m.content for m in messages if m.role == "assistant" and m.content}
