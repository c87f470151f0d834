import pytest
from hypothesis import given
from hypothesis import strategies as st

from semantic_entropy_guard.text.normalise import canonical, plain
from semantic_entropy_guard.text.quantities import Figures

EQUAL = [
    ("1,000", "1000"),
    ("one thousand", "1000"),
    ("2.5 million", "2,500,000"),
    ("two point five million", "2500000"),
    ("minus five", "-5"),
    ("**Paris**.", "paris"),
    ('"The Shootist"', "shootist"),
    ("１２３", "123"),
    ("30 Days", "thirty days"),
    ("a thirty-day trial", "a 30 day trial"),
    ("twenty-five", "25"),
]
CONFLICTING = [
    ("3.5", "35"),
    (".5", "5"),
    ("-5", "5"),
    ("It fell to -5 °C", "It fell to 5 °C"),
    ("5 °C", "5 °F"),
    ("C", "C++"),
    ("C++", "C#"),
    ("Type A+", "Type A-"),
    ("5 mg", "5 g"),
    ("5 mW", "5 MW"),
    ("100 Mb", "100 MB"),
    ("$5", "€5"),
    ("$5", "-$5"),
    ("x < 5", "x > 5"),
    ("9 am", "9 pm"),
    ("one year", "two years"),
    ("3 days", "3 weeks"),
    ("👍", "👎"),
    ("2**3", "2*3"),
    ("rm -f", "rm -F"),
    ("3.5", "4"),
    ("9:30", "9:31"),
    ("help@example.com", "support@example.com"),
    ("https://example.com/help", "https://example.com/docs"),
]
COMPATIBLE = [
    ("5 mg", "5 milligrams"),
    ("two weeks", "14 days"),
    ("1976", "5 May 1976"),
    ("5 pm", "17:00"),
    ("$5m", "5 million dollars"),
    ("5-10", "5 to 10"),
    ("2024-03-05", "March 5, 2024"),
    ("one of the founders", "a founder, with 2 others"),
    ("Paris 🎉", "Paris 😀"),
    ("C and C++", "C++"),
    ("8,849 metres", "8.85 km"),
    ("100 degrees Celsius", "212 °F"),
    ("15%", "0.15"),
    ("https://www.example.com/help/", "See http://example.com/help."),
]


@pytest.mark.parametrize(("one", "other"), EQUAL)
def test_spellings_of_one_thing_are_equal(one, other):
    assert canonical(one) == canonical(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *CONFLICTING,
        ("is safe", "is not safe"),
        ("北京", "上海"),
        ("10²", "102"),
        ("1,5", "15"),
        ("...", '"'),
    ],
)
def test_normalising_keeps_what_carries_meaning(one, other):
    assert canonical(one) != canonical(other)


@pytest.mark.parametrize(("one", "other"), CONFLICTING)
def test_conflicts(one, other):
    assert Figures(one).conflict_with(Figures(other))


@pytest.mark.parametrize(("one", "other"), EQUAL + COMPATIBLE)
def test_no_conflict(one, other):
    assert not Figures(one).conflict_with(Figures(other))


@given(st.integers(-(10**12), 10**12), st.integers(-(10**12), 10**12))
def test_whole_numbers_conflict_exactly_when_they_differ(one, other):
    assert Figures(f"It is {one:,}.").conflict_with(Figures(str(other))) == (one != other)


@given(st.text(st.characters()), st.text())
def test_conflict_is_symmetric_and_never_with_itself(one, other):
    assert not Figures(one).conflict_with(Figures(one))
    assert Figures(one).conflict_with(Figures(other)) == Figures(other).conflict_with(Figures(one))


ANY_TEXT = st.text(st.characters(), max_size=40)
# Pieces that the rules react to, which random characters would seldom spell.
LIKELY_TEXT = st.lists(
    st.sampled_from(
        [*"15,.-*`\"' \n５é", "000", "one ", "a ", "million", "minus ", "The ", "mW", "e\u0301"]
    ),
    max_size=10,
).map("".join)


@given(ANY_TEXT | LIKELY_TEXT)
def test_normalising_twice_changes_nothing(text):
    assert plain(plain(text)) == plain(text)
    assert canonical(canonical(text)) == canonical(text)


MEASURES = st.tuples(
    st.sampled_from(["", "-"]),
    st.decimals("0.01", "9999999", places=2).map(lambda number: f"{number.normalize():,f}"),
    st.sampled_from(["g", "mg", "mW", "MW", "Mb", "MB", "%", "°C", "°F", "days"]),
)


@given(MEASURES, MEASURES, st.integers(0, 2))
def test_another_sign_number_or_unit_is_never_the_same_text(one, other, part):
    changed = (*one[:part], other[part], *one[part + 1 :])
    first, second = (canonical("It is {}{} {}.".format(*parts)) for parts in (one, changed))
    assert (first == second) == (one == changed)


@given(
    st.lists(st.text("北京上海القهرةмосквαβ👍👎", min_size=1), min_size=2, max_size=2, unique=True)
)
def test_other_scripts_are_never_merged(texts):
    assert canonical(texts[0]) != canonical(texts[1])
