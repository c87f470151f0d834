"""Keeps a file's or a model's text from controlling the terminal."""

import re

# Control characters, the marks that reorder text, and halves of characters.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """The text on a single line, with active characters spelled out."""
    return " ".join(_ACTIVE.sub(lambda found: ascii(found.group())[1:-1], text).split())
