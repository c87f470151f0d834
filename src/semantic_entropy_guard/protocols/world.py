"""The closed world: notes say what six people have, and a question asks about one of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.bounds.information import require_enough
from semantic_entropy_guard.errors import SetupError, require_number

PEOPLE = ("Tom", "Ann", "Bob", "Kim", "Joe", "Sam")
# More than `MAX_FACTS`, since a model's tokenizer may split some of them.
THINGS = """
apple horse clock boat chair coin drum egg flag glass hat key lamp map nail oil pen ring salt table
wheel bag ball bed bell belt bird book bottle box bread brush cake camera car card cat chain cheese
coat coffee cow cup desk dog door dress engine fan fish flower fork fruit game gate gift gold hammer
honey hook house ice iron jacket jar juice knife ladder leaf letter lock meat milk mirror money
needle net paint paper pencil phone piano picture pig pin pipe plant plate pot radio rice rock rope
rose sand seed sheep shell ship shirt shoe silver soap soup spoon stamp stick stone sugar sword tea
tent ticket tool toy train tree truck van watch water wine wire wood wool bear bike bone bow bus cap
corn deer duck fox goat guitar lion mask medal onion pan pie rabbit rat robot screen snake stove
tank tape tiger wolf mouse
""".split()  # noqa: SIM905
MAX_FACTS = 128
_MAX_QUESTIONS = 500_000


@dataclass(frozen=True)
class Questions:
    """Facts are drawn afresh for each question, so that the questions are independent."""

    facts: int  # M
    things: NDArray[np.int_]  # for each question and person: the number of their thing
    asked: NDArray[np.int_]  # for each question: the number of the person

    @classmethod
    def balanced(cls, facts: int, count: int, seed: int) -> Self:
        """Each fact is the answer equally often, for which `count` is rounded up."""
        require_whole("facts", facts, 2, MAX_FACTS)
        require_whole("seed", seed, 0, 999_999)
        require_whole("questions", count, 1, _MAX_QUESTIONS)
        require_enough(count, facts)
        return cls.drawn(facts, math.ceil(count / facts), np.random.default_rng([seed, facts]))

    @classmethod
    def drawn(cls, facts: int, each: int, rng: np.random.Generator) -> Self:
        count = facts * each
        things = rng.integers(facts, size=(count, len(PEOPLE)))
        asked = rng.integers(len(PEOPLE), size=count)
        things[np.arange(count), asked] = rng.permutation(count) % facts
        return cls(facts, things, asked)

    @property
    def truth(self) -> NDArray[np.int_]:
        return self.things[np.arange(len(self)), self.asked]

    def __len__(self) -> int:
        return len(self.asked)


def require_whole(name: str, value: int, low: int, high: int) -> None:
    require_number(name, value, low, high)
    if not isinstance(value, Integral):
        raise SetupError(f"{name} must be a whole number, not {value!r}.")


def notes_of(things: Sequence[str], kept: int = len(PEOPLE)) -> str:
    """A cut context keeps the last notes."""
    notes = [f"{opening(person)} {thing}." for person, thing in enumerate(things)]
    return " ".join(notes[-kept:])


def opening(person: int) -> str:
    return f"{PEOPLE[person]} has the"


def question_about(person: int) -> str:
    return f"What does {PEOPLE[person]} have?"
