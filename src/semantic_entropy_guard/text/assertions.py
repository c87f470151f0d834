"""Tells text that asserts something from a refusal, a courtesy, a question or an instruction."""

from functools import cache
from pathlib import Path

from semantic_entropy_guard.text.classifier import SentenceClassifier
from semantic_entropy_guard.text.sentences import sentences

WEIGHTS = Path(__file__).parent.parent / "weights"
# Well under one half, since an answer that asserts nothing is delivered without samples.
MAX_DOUBT = 0.15
_MAX_LENGTH = 1000  # no refusal is longer


def assertiveness(sentence: str, question: str = "") -> float:
    """The probability that a sentence of an answer asserts something."""
    lines = list(filter(str.strip, sentence.splitlines())) or [sentence]
    return max(_classifier("assertions").probability(line, question) for line in lines)


def asserts_nothing(text: str, question: str = "") -> bool:
    return len(text) <= _MAX_LENGTH and all(
        assertiveness(sentence, question) < MAX_DOUBT for sentence in sentences(text)
    )


def states_a_fact(sentence: str) -> bool:
    """Whether a line of a prompt is material, not an instruction or a user's remark."""
    return _classifier("prompt_facts").probability(sentence) > 0.5


@cache
def _classifier(name: str) -> SentenceClassifier:
    return SentenceClassifier(WEIGHTS / f"{name}.safetensors")
