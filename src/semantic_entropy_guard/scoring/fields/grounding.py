"""What the judge makes of a field, read against the source document."""

from collections.abc import Sequence
from dataclasses import dataclass

from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.verifier.judged import read_pairs

_CLOSE_WORDS, _WIDE_WORDS = 60, 220
_SETTLED, _CLEARLY = 0.95, 0.9


@dataclass(frozen=True)
class Grounding:
    """For each window of the document, the close one first."""

    entailments: tuple[float, ...]
    contradictions: tuple[float, ...]
    window: str  # the one that backs the claim best, or failing that the closest

    @property
    def entailment(self) -> float:
        return max(self.entailments)


@dataclass(frozen=True)
class Grounder:
    passages: Sequence[str]
    comparer: Comparer

    def ground(self, claims: Sequence[str]) -> list[Grounding]:
        close = self._judged(claims, [_CLOSE_WORDS])
        unsettled = [claim for claim, one in close.items() if one.entailment < _SETTLED]
        found = close | self._judged(unsettled, [_CLOSE_WORDS, _WIDE_WORDS])
        return [found[claim] for claim in claims]

    def refute(self, claims: Sequence[str]) -> list[Grounding | None]:
        """`None` for each claim that the judge doesn't find contradicted in both windows."""
        found = list(claims)
        for sizes in ([_CLOSE_WORDS], [_CLOSE_WORDS, _WIDE_WORDS]):
            judged = self._judged(found, sizes)
            found = [claim for claim, one in judged.items() if min(one.contradictions) > _CLEARLY]
        return [judged[claim] if claim in found else None for claim in claims]

    def _judged(self, claims: Sequence[str], sizes: Sequence[int]) -> dict[str, Grounding]:
        by_size = [read_pairs(self.comparer, self.passages, claims, size) for size in sizes]
        return {
            claim: Grounding(
                tuple(1 - one.unsupported for one in readings),
                tuple(one.contradiction for one in readings),
                min(readings, key=lambda one: one.unsupported >= 0.5).passage or "",
            )
            for claim, *readings in zip(claims, *by_size, strict=True)
        }
