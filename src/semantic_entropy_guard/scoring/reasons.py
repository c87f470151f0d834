"""Why an answer is withheld, for someone who knows the product and not the guard.

A reason quotes the answer, so it may go only where the withheld text itself may.
"""

from semantic_entropy_guard.verdict import Claim
from semantic_entropy_guard.verifier.protocol import Reading

_CLAIM_CHARACTERS, _PASSAGE_CHARACTERS = 200, 300
_MOST_QUOTED = 3  # doubted words, or other answers


def about_evidence(claim: Claim, reading: Reading) -> str:
    passage = reading.passage and _quoted(reading.passage, _PASSAGE_CHARACTERS)
    if reading.contradiction > 0.5:
        says = f" It says {passage}." if passage else ""
        return f"The evidence contradicts {_quoted(claim.text)}.{says}"
    fault = "doesn't back" if reading.unsupported >= 0.5 else "leaves too much doubt about"
    words = [word for word in claim.words if word.strip(" .") != claim.text.strip(" .")]
    above_all = f", above all {_listed(words)}" if words else ""
    closest = f" The closest passage says {passage}." if passage else ""
    return f"The evidence {fault} {_quoted(claim.text)}{above_all}.{closest}"


def about_samples(said: str, alternatives: tuple[str, ...], *, has_evidence: bool) -> str:
    unchecked = "" if has_evidence else " There is no evidence to check it against."
    if not alternatives:
        return f"Asked again, the model didn't reliably repeat {_quoted(said)}.{unchecked}"
    others = _listed(list(alternatives))
    return f"The model said {_quoted(said)}, but when asked again it said {others}.{unchecked}"


def _listed(texts: list[str]) -> str:
    *first, last = map(_quoted, list(dict.fromkeys(texts))[:_MOST_QUOTED])
    return f"{', '.join(first)} and {last}" if first else last


def _quoted(text: str, limit: int = _CLAIM_CHARACTERS) -> str:
    """On one line, and without the characters that could control a terminal."""
    line = "".join(filter(str.isprintable, " ".join(text.split()))).removesuffix(".")
    return f'"{line[:limit]}..."' if len(line) > limit else f'"{line}"'
