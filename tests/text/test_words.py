from pathlib import Path

import pytest
from snowballstemmer.english_stemmer import EnglishStemmer

from semantic_entropy_guard.text import words


def test_stems_are_the_same_without_pystemmer(monkeypatch):
    pytest.importorskip("Stemmer")
    data = Path(__file__).parents[2] / "benchmarks" / "data"
    text = " ".join(file.read_text("utf-8") for file in data.glob("*.jsonl"))
    vocabulary = sorted(set(words.WORD.findall(text)))
    compiled = list(map(words.content_words, vocabulary))
    monkeypatch.setattr(words, "_STEMMER", EnglishStemmer())
    assert len(vocabulary) > 1000
    assert list(map(words.content_words, vocabulary)) == compiled
