"""Finds the steps that an answer came from, and what each was meant to follow from."""

from collections.abc import Sequence

from llama_index.core.llms import LLM

from semantic_entropy_guard.capture.prompts import find_question, other_text, take_passages
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.integrations.grounds import ranked, without_drafts
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step, Trace
from semantic_entropy_guard.text.words import content_words

_MIN_SHARED_WORDS = 0.75


def answering(trace: Trace, text: str) -> list[Step]:
    """The step whose text is the answer, or else those that the answer was put together from."""
    text = text.strip()
    if same := [step for step in trace.steps if step.text.strip() == text]:
        return same[-1:]
    written = [step for step in trace.steps if step.text.strip()]
    if longer := [step for step in written if text and text in step.text]:
        return longer[-1:]
    parts = [s for s in written if s.text.strip() in text and s.text not in trace.queries]
    # A router's "1" or a grader's "yes" may be in any text.
    is_covered = any(s.passages for s in parts) or 2 * sum(len(s.text) for s in parts) >= len(text)
    if not is_covered:
        return []
    for part in parts:
        text = text.replace(part.text.strip(), " ")
    rest = content_words(text)
    others = (step for step in written if step not in parts and step.text not in trace.queries)
    changed = [step for step in others if _are_alike(rest, content_words(step.text))]
    return [step for step in written if step in parts or step in changed]


def by_model(trace: Trace, model: LLM | None) -> list[Step]:
    return [step for step in trace.steps if any(call.model is model for call in step.calls)]


def with_sources(trace: Trace, steps: Sequence[Step]) -> list[Step]:
    """These steps, after the earlier answers that they build on.

    A model that is handed a guess repeats it every time, so each such answer is checked too.
    """
    needed = set(steps)
    for index, step in reversed(list(enumerate(trace.steps))):
        if step in needed:
            needed.update(s for s in trace.steps[:index] if _builds_on(step, s, trace))
    return [step for step in trace.steps if step in needed]


def real_passages(trace: Trace, step: Step) -> list[str]:
    """The passages behind a step. A model's own words are no evidence for it."""
    steps = with_sources(trace, [step])
    found = [
        passage
        for index, each in enumerate(steps)
        for passage in each.passages or take_passages(_supplied(each), trace.retrieved)[0]
        if passage.strip() and not any(_quotes(passage, s, trace) for s in steps[:index])
    ]
    return list(dict.fromkeys(found))


def retrieved(
    trace: Trace, steps: Sequence[Step], own_evidence: Sequence[str] | None = None
) -> tuple[Passage, ...] | None:
    """What the request retrieved, and what these steps and their sources were shown of it."""
    prompt = "\n".join(  # every passage is looked for in every text, so one text is quicker
        text
        for step in with_sources(trace, steps)
        # Packing splits passages between calls and changes their spaces, but loses nothing.
        for text in (step.passages if _shows_all(step) else _supplied(step))
    )
    return ranked([trace.ranking], [prompt], own_evidence, searched=bool(trace.queries))


def question_of(trace: Trace, step: Step, message: str | None) -> str:
    """A step that answers a chat's `message` is taken to answer it as a model rewrote it."""
    earlier = trace.steps[: trace.steps.index(step)]  # a memory may have called a model too
    if step.query == message and (texts := [s.text for s in earlier if s.text in trace.queries]):
        return texts[0].strip()
    return find_question(step.query)


def prompt_text(trace: Trace, step: Step, evidence: Sequence[str]) -> tuple[str, ...]:
    """The rest of the step's first prompt, without what models wrote."""
    drafts = [earlier.text for earlier in trace.steps[: trace.steps.index(step)]]
    texts = take_passages(_supplied(step), [*step.passages, *evidence])[1]
    for reply in _earlier_replies(step):
        texts = ["\n".join(text.rsplit(reply, 1)) for text in texts]
    return other_text(without_drafts(texts, drafts), find_question(step.query))


def _shows_all(step: Step) -> bool:
    if not step.passages or not step.calls:
        return False
    return len(step.calls) > 1 or step.fits_in(step.calls[0])


def _supplied(step: Step) -> list[str]:
    messages = step.calls[0].messages if step.calls else []
    return [message.content or "" for message in messages if message.role != "assistant"]


def _earlier_replies(step: Step) -> set[str]:
    """Those that a completion model got, in one text with the rest of a chat's history."""
    if not step.synthesizer or step.calls[0].method != "complete":
        return set()
    templates = step.synthesizer.get_prompts().values()
    messages = [m for template in templates for m in getattr(template, "message_templates", ())]
    return {m.content for m in messages if m.role == "assistant" and m.content}


def _builds_on(step: Step, earlier: Step, trace: Trace) -> bool:
    if earlier.text in trace.queries and not earlier.passages:
        return False
    if any(_quotes(passage, earlier, trace) for passage in step.passages):
        return True
    text, prompt = earlier.text.strip(), "\n".join(_supplied(step))
    if not text or text not in prompt:
        return False
    if not step.passages and (earlier.passages or text == step.text.strip()):
        return True
    # A draft, as against a plan or a label: the answer says what only this text told it.
    new = content_words(step.text) - content_words(prompt.replace(text, "\n", 1))
    taken = new & content_words(text)
    return any(word[0].isdigit() for word in taken) or 0 < len(new) <= 2 * len(taken)


def _are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return len(one & other) >= max(1, _MIN_SHARED_WORDS * min(len(one), len(other)))


def _quotes(passage: str, earlier: Step, trace: Trace) -> bool:
    """Whether the passage was made from the step's text, and doesn't merely say the same."""
    text = earlier.text.strip()
    if not text or text not in passage or passage in earlier.passages:
        return False
    # A retriever may hand on another engine's answer, but then names the query beside it.
    return passage not in trace.retrieved or bool(earlier.passages and earlier.query in passage)
