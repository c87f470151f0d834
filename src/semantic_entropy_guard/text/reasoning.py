"""Separates an answer from the reasoning that some models write before it."""

import re

_TAG = r"(?:think|thinking|reasoning)"
_CLOSED = re.compile(rf"\A.*</{_TAG}>", re.DOTALL | re.IGNORECASE)
_NEVER_CLOSED = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)


def without_reasoning(text: str) -> str:
    """What follows the last closing tag. Chat templates often swallow the opening one."""
    answer = _CLOSED.sub("", text)
    return "" if _NEVER_CLOSED.match(answer) else answer.strip()
