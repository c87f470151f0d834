"""Stand-ins that plant a known behaviour."""

import pytest

import semantic_entropy_guard


class ScriptedJudge:
    """Entails where the premise has every word of the hypothesis, and otherwise contradicts."""

    def __init__(self):
        self.pairs = []

    def judge(self, pairs):
        self.pairs += pairs
        return [
            (0.98, 0.01, 0.01) if self.entails(premise, hypothesis) else (0.01, 0.01, 0.98)
            for premise, hypothesis in pairs
        ]

    def entails(self, premise, hypothesis):
        claim = hypothesis.rpartition("?")[2]
        return _words(claim) <= _words(premise)


def _words(text):
    return {word.strip(".,!") for word in text.lower().split()}


class ScriptedVerifier:
    """Doubts each claim as much as `doubt` says: a number, or a function of the claim."""

    def __init__(self, doubt):
        self.doubt = doubt if callable(doubt) else lambda _: doubt

    def verify(self, question, evidence, claims):
        return list(map(self.doubt, claims))


def scripted_guard(**settings):
    defaults = {"nli": ScriptedJudge(), "embedder": None}
    return semantic_entropy_guard.SemanticEntropyGuard(**defaults | settings)


def miss(*values):
    """A case that the shipped weights get wrong. The test fails once training mends it."""
    return pytest.param(*values, marks=pytest.mark.xfail(reason="a known miss", strict=True))
