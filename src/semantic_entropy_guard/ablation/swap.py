"""Rewrites a prompt so that it holds other evidence, and is otherwise the same."""

import re
from collections.abc import Collection, Sequence

from semantic_entropy_guard.capture.prompts import as_written

# Between two passages, this much text is a separator and a label. More may be an instruction.
_MAX_GLUE_CHARS = 200


class NothingRemoved(ValueError):
    def __init__(self) -> None:
        super().__init__("the evidence was not found in the prompt, so none could be removed")


def swapped(
    prompt: Sequence[str], question: str, evidence: Sequence[str], remove: Collection[str], put: str
) -> list[str]:
    """The parts of a prompt, with `put` where the first of the passages to `remove` stood.

    With none to remove, `put` goes before the last part. Raises `NothingRemoved`.
    """
    if not remove:
        return [*prompt[:-1], f"{put}\n\n{prompt[-1] if prompt else ''}"]
    written = {text: spelling for text, (_, spelling) in as_written(prompt, evidence).items()}
    going = {written[text] for text in map(str.strip, remove) if text in written}
    # The question is matched too, so that a short passage isn't cut out of it.
    known = {*written.values(), question} - {""}
    split = [_split(part, known) for part in prompt]
    if not any(going.intersection(pieces[1::2]) for pieces in split):
        raise NothingRemoved
    parts = []
    for pieces in split:
        gone = [index for index in range(1, len(pieces), 2) if pieces[index] in going]
        parts.append(_without(pieces, gone, put, written.values()))
        put = "" if gone else put
    return parts


def _split(text: str, known: Collection[str]) -> list[str]:
    """As `re.split` with the longest first, whose pattern would take a second to compile."""
    spans = []
    for one in known:
        start = -1
        while (start := text.find(one, start + 1)) >= 0:
            spans.append((start, start + len(one)))
    pieces, done = list[str](), 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            pieces += text[done:start], text[start:end]
            done = end
    return [*pieces, text[done:]]


def _without(pieces: list[str], gone: list[int], put: str, passages: Collection[str]) -> str:
    """Passages are the odd pieces. Their separators go too, so that pipelines can share runs."""
    kept = list(pieces)
    for index in gone:
        kept[index] = put if index == gone[0] else ""
        kept[index + 1] = re.sub(r"^ +(?=\n)", "", kept[index + 1])  # it was cut after a space
        if index + 2 in gone:
            if len(pieces[index + 1]) <= _MAX_GLUE_CHARS:
                kept[index + 1] = ""
        elif not put:
            for glue, neighbour in ((index + 1, index + 2), (index - 1, index - 2)):
                is_between = 0 < neighbour < len(pieces) and pieces[neighbour] in passages
                if is_between and not any(map(str.isalnum, pieces[glue])):
                    kept[glue] = ""
                    break
    return "".join(kept)
