"""Loads and runs every model once, so that no request has to wait for that."""

from dataclasses import replace

from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.scoring.scorer import Scoring

_CASE = Case(
    question="When does the library open?",
    answer=Generation("At nine in the morning."),
    evidence=("The library opens at nine in the morning.",),
    prompt_text=("Answer from the passage. The library is closed on Sundays.",),
)
_SAMPLES = ("It opens in the morning, at nine.", "In the evening.")


def warm_up(scoring: Scoring) -> None:
    """Unlike a check, it records nothing, has no deadline, and lets every error through."""
    replace(scoring, factoids=None).open(_CASE).assess(_SAMPLES)
