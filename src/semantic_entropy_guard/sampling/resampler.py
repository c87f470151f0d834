"""What an integration provides so that its model call can be made again."""

from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Literal, Protocol

from semantic_entropy_guard.case import Generation

# "fixed": the provider chooses the temperature, and its answers are still random.
TemperatureControl = Literal["applied", "fixed", "unknown"]


class Resampler(Protocol):
    """One model call, ready to be repeated."""

    @property
    def temperature_control(self) -> TemperatureControl: ...

    @property
    def model_key(self) -> Hashable:
        """Equal for calls to the same model, so that it is probed for randomness only once."""

    def turn(self) -> AbstractContextManager[object]:
        """Waits for a turn under the user's concurrency and rate limits, and holds it."""

    def aturn(self) -> AbstractAsyncContextManager[object]: ...

    def sample(self, temperature: float) -> Generation: ...

    async def asample(self, temperature: float) -> Generation: ...

    def asking(self, prompt: str) -> "Resampler":
        """The same model and settings, with another prompt."""
