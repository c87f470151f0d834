"""What calls have shown about a model. Kept for the process, so that each lesson is paid once."""

import asyncio
import weakref
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache


@dataclass
class Habits:
    """Changed only on the private loop."""

    rejected_temperatures: set[float] = field(default_factory=set)
    one_choice_only: bool = False
    # The probe's results, by whether the answers were choices of one response or came separately.
    varies: dict[bool, bool] = field(default_factory=dict)
    probe: asyncio.Task[None] | None = None


@lru_cache(maxsize=256)
def habits_of(model_key: Hashable) -> Habits:
    return Habits()


class SameObject:
    """A model key that compares by identity, without keeping the model's weights alive."""

    def __init__(self, model: object) -> None:
        self._model, self._hash = weakref.ref(model), id(model)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SameObject) and self._model() is other._model()
