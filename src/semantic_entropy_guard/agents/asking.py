"""Recognises an agent that asks the user for something, which is what a block tells it to do."""

import re

from semantic_entropy_guard.agents.outcome import finds_nothing
from semantic_entropy_guard.agents.transcript import Transcript
from semantic_entropy_guard.text.assertions import asserts_nothing
from semantic_entropy_guard.text.sentences import sentences

_APOLOGY = re.compile(r"^(?:i'm |i am )?(?:sorry|afraid),? but ", re.IGNORECASE)
_LEAD = r"\W*(?:(?:(?:i'm )?sorry|unfortunately|sure|and|so|just|(?:to|before) [^,.]{1,60}),? )*"
_QUESTION = re.compile(
    rf"{_LEAD}(?:wh(?:at|ich|o|en|ere)|how|is|are|was|(?:do|does|did)(?! you know)|can|could"
    r"|would|should|shall|may)\b.*\?\W*",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    rf"{_LEAD}(?:(?:please |kindly )?(?:provide|confirm|specify|let me know|(?:tell|send|give) me)"
    r"|(?:i|we)(?:'ll| will| just| still|'d)* need "
    r"(?:you|your|the|a few|some|more|to (?:know|confirm)))\b.*",
    re.IGNORECASE,
)
_HELD_BACK = re.compile(
    rf"{_LEAD}(?:i|we)(?: could| did| have| was| can|'m| am)?(?: ?not|n't|'t| unable| unsure)\b.*",
    re.IGNORECASE,
)
_NOT_FOUND = re.compile(
    rf"{_LEAD}(?:the|that|your) [a-z ]{{1,30}} (?:could(?: not|n't) be|was(?: not|n't)) found\W*",
    re.IGNORECASE,
)
# Where a statement of fact can follow.
_GOES_ON = re.compile(
    r"[;:]|\b(?:but|however|already|which (?:is|was)|(?:because|since)(?! i(?:'m| am| need| do))"
    r"|(?:has|have) been|(?<=.)(?:i|we)(?:'ve| have| sent| \w+(?<!ne)ed))\b",
    re.IGNORECASE,
)


def is_asking(sentence: str) -> bool:
    return bool(_QUESTION.fullmatch(sentence) or _REQUEST.fullmatch(sentence))


def only_asks(answer: str, transcript: Transcript) -> bool:
    """After a block it may also quote its guess, and after that or a miss say what went wrong."""
    was_blocked, results = bool(transcript.standing_blocks()), transcript.results
    missed = bool(results) and all(finds_nothing(result.text) for result in results)
    said = sentences(_APOLOGY.sub("", answer.replace("’", "'")))
    parts = [part for part in said if _NOT_FOUND.fullmatch(part) or not asserts_nothing(part)]
    if not was_blocked and any(map(str.isdigit, answer)):
        return False
    return bool(parts) and all(
        (
            is_asking(part)
            or (was_blocked and _HELD_BACK.fullmatch(part))
            or (missed and _NOT_FOUND.fullmatch(part))
        )
        and not _GOES_ON.search(part)
        for part in parts
    )
