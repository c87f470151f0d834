from hypothesis import given
from hypothesis import strategies as st

from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.text.sentences import sentence_spans, sentences
from semantic_entropy_guard.text.words import word_count


def test_abbreviations_lists_and_other_scripts():
    text = "It cost $3.50 in the U.S. last year. 北京是首都。👍 Yes.\n\n- One item\n2. Another"
    assert sentences(text) == [
        "It cost $3.50 in the U.S. last year.",
        "北京是首都。",
        "👍 Yes.",
        "One item",
        "Another",
    ]


def test_text_without_marks_or_spaces_is_cut_to_fit():
    for text in ("word " * 500, "字" * 500):
        counts = [word_count(piece) for piece in sentences(text)]
        assert sum(counts) == 500
        assert max(counts) <= 70


@given(st.text("ab 北。.!?\n👍é"))
def test_no_character_is_lost(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


@given(st.text(st.characters() | st.sampled_from('. \n-|"`1')))
def test_spans_lie_in_the_text_in_order(text):
    edges = [0, *(edge for span in sentence_spans(text) for edge in span), len(text)]
    assert edges == sorted(edges)


def test_a_text_of_many_pages_is_split_like_a_short_one():
    expected = [f"Depot {n} opens early." for n in range(1500)]
    assert sentences(" ".join(expected)) == expected


def test_reasoning_is_removed():
    assert without_reasoning("<think>Lyon? No.</think>\nParis") == "Paris"
    assert without_reasoning("Lyon? No.</think>Paris") == "Paris"
    assert without_reasoning("Paris\n<reasoning>It is known.</reasoning>") == "Paris"
    assert without_reasoning("<think>Lyon?</think>") == ""
    assert without_reasoning("<think>Lyon? Or") == ""
