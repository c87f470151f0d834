"""What an integration provides so that its model call can be made again."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from semantic_entropy_guard.case import Generation

# "fixed": the provider chooses the temperature, and its answers are still random.
TemperatureControl = Literal["applied", "fixed", "unknown"]


class RateLimiter(Protocol):
    """Both methods wait until one more call is allowed."""

    def acquire(self) -> object: ...

    async def aacquire(self) -> object: ...


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What is known about a model before it is called."""

    model_key: Hashable  # equal for the same model, so that what is learnt about it is kept
    queue_key: Hashable = None  # equal for calls that share `max_concurrency`
    temperature_control: TemperatureControl = "unknown"
    needs_probe: bool = False  # a cache or a gateway may be in the way; "unknown" implies it
    max_temperature: float = math.inf
    calls_each: int = 1  # the model calls that one sample takes
    many_choices: bool = False  # whether to try for several answers in one request
    retries_itself: bool = False  # its client retries, and can't be told not to
    native_async: bool = True  # if not, async checks call `sample` in a thread
    max_concurrency: int | None = None
    rate_limiter: RateLimiter | None = None
    echo: str = ""  # the prompt, where the model may repeat it before its answer

    def without_echo(self, text: str) -> str:
        echo = self.echo.strip()
        return text.lstrip().removeprefix(echo) if echo else text


@dataclass(frozen=True)
class Request:
    """One call to the model."""

    temperature: float | None  # `None` sends none
    choices: int = 1
    seconds: float = 60.0  # after this nobody waits for the reply


class Resampler(Protocol):
    """One model call, ready to be repeated. Waiting, retrying and counting are the caller's."""

    @property
    def traits(self) -> Traits: ...

    def sample(self, request: Request) -> Sequence[Generation]:
        """The choices of one response. One that can't be read is blank, not an error."""

    async def asample(self, request: Request) -> Sequence[Generation]: ...

    def asking(self, prompt: str) -> Resampler:
        """The same model and settings, with another prompt and a plain-text answer."""


class Replayable(Resampler, Protocol):
    """A call that can also be repeated with other evidence."""

    @property
    def prompt(self) -> list[str]:
        """The texts that the model was given, but for its own earlier turns."""

    @property
    def identity(self) -> str:
        """Equal, in any process, for calls that ask the same of a model with the same settings."""

    def with_prompt(self, prompt: Sequence[str]) -> Replayable:
        """The same call, with each text of `prompt` exchanged for the one in its place here."""

    def asking(self, prompt: str) -> Replayable: ...
