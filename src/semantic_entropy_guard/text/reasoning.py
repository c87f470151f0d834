"""Separates an answer from the reasoning that some models write before it."""

import re

_TAG = r"(?:think|thinking|reasoning)"
_CLOSED = re.compile(rf"\A.*</{_TAG}>", re.DOTALL | re.IGNORECASE)
_AFTERWARDS = re.compile(
    rf"\A(\s*+(?!<{_TAG}>).+?)<{_TAG}>.*</{_TAG}>\s*\Z", re.DOTALL | re.IGNORECASE
)
_NEVER_CLOSED = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)


def without_reasoning(text: str) -> str:
    """A closing tag is enough, since chat templates often swallow the opening one."""
    answer = _CLOSED.sub("", _AFTERWARDS.sub(r"\1", text) if text.rstrip().endswith(">") else text)
    return "" if _NEVER_CLOSED.match(answer) else answer.strip()
