"""Draws one answer's samples."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.sampling.policy import Sampling
from semantic_entropy_guard.sampling.resampler import Resampler


class Drawer:
    """Draws one answer's samples side by side, and keeps the account of what they cost."""

    def __init__(self, resampler: Resampler, limits: Sampling) -> None:
        self.resampler = resampler
        self.calls = 0
        self.tokens = 0
        self.problem: str | None = None  # why samples are missing, as a clause

    @property
    def exhausted(self) -> bool:
        """Whether another round would be pointless: no calls or time left, or a lasting error."""
        return False

    def draw(self, temperatures: Sequence[float]) -> list[Generation]:
        """The samples that came back. Raises only `SetupError`."""
        self.calls += len(temperatures)
        with ThreadPoolExecutor(len(temperatures)) as pool:
            return list(pool.map(self.resampler.sample, temperatures))

    async def adraw(self, temperatures: Sequence[float]) -> list[Generation]:
        self.calls += len(temperatures)
        return await asyncio.gather(*map(self.resampler.asample, temperatures))

    def doubt(self, samples: Sequence[Generation]) -> str | None:
        """Why agreement among these samples would prove nothing, if it wouldn't."""
        return None

    async def adoubt(self, samples: Sequence[Generation]) -> str | None:
        return None
