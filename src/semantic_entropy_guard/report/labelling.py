"""The order in which a person is asked for labels."""

import math
import random
from collections.abc import Mapping

_ROUND = 50  # answers


def rounds(risks: Mapping[int, float | None], threshold: float) -> list[list[int]]:
    """The answers' numbers, in rounds that each begin with those nearest the threshold.

    Those tell most about where it belongs, but labels of them alone would bias every rate. So a
    round is a systematic sample across all risks, and any number of whole rounds is a fair one.
    """

    def distance(number: int) -> float:
        risk = risks[number]
        return math.inf if risk is None else abs(risk - threshold)

    chance = random.Random(0)
    ranked = chance.sample(list(risks), len(risks))  # ties must not follow the file's order
    ranked.sort(key=lambda number: risks[number] or 0)
    count = math.ceil(len(ranked) / _ROUND)
    starts = chance.sample(range(count), count)
    return [sorted(ranked[start::count], key=distance) for start in starts]
