"""Draws one answer's samples, and finds out whether they are really samples."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.sampling import failures
from semantic_entropy_guard.sampling.calls import Allowance, Caller, Stopped
from semantic_entropy_guard.sampling.habits import Habits, habits_of
from semantic_entropy_guard.sampling.policy import Sampling
from semantic_entropy_guard.sampling.resampler import Resampler, TemperatureControl
from semantic_entropy_guard.sampling.threads import on_private_loop

logger = logging.getLogger(__name__)

PROBE = "Make up a random six-digit number, then five random unrelated words. Write nothing else."
_PROBE_CALLS, _PROBE_CHOICES = 3, 3


@dataclass(frozen=True)
class Reply:
    """One response, and the temperature that was sent for it."""

    temperature: float | None
    choices: Sequence[Generation]


class Drawer:
    """Draws one answer's samples side by side, and keeps the account of what they cost.

    Args:
        exact: Keeps each temperature as given. Otherwise a round goes into one request, at its
            highest temperature, where the model can answer several times at once.
        reserve: As for `Caller`.
    """

    def __init__(
        self, resampler: Resampler, limits: Sampling, *, exact: bool = False, reserve: float = 0.0
    ) -> None:
        self.resampler = resampler
        self.caller = Caller(limits, reserve)
        self._exact = exact
        self._replies: list[Reply] = []
        self._response_ids: set[str | None] = set()

    @property
    def temperatures(self) -> tuple[float, ...]:
        """What was sent for each sample that came back, where one was sent."""
        sent = [reply.temperature for reply in self._replies for _ in reply.choices]
        return tuple(temperature for temperature in sent if temperature is not None)

    @property
    def temperature_control(self) -> TemperatureControl:
        if any(reply.temperature is None for reply in self._replies):
            return "fixed"
        return self.resampler.traits.temperature_control

    def draw(self, temperatures: Sequence[float]) -> Future[list[Reply]]:
        """Start a round. Its future raises only `SetupError`; hand its result to `keep`."""
        return on_private_loop(self._round(temperatures))

    def keep(self, replies: Iterable[Reply], answer: Generation) -> list[Generation]:
        """The samples in these replies, less those that repeat an earlier response."""
        samples: list[Generation] = []
        self._response_ids.add(answer.response_id)
        for reply in replies:
            if (response_id := reply.choices[0].response_id) and response_id in self._response_ids:
                self.caller.stop("responses came with repeated ids: turn off the proxy's cache")
            else:
                self._response_ids.add(response_id)
                self._replies.append(reply)
                samples += reply.choices
        return samples

    def doubt(self, samples: Sequence[Generation]) -> Future[str | None]:
        """Why agreement among these samples would prove nothing, if it wouldn't."""
        traits = self.resampler.traits
        is_trusted = (
            not traits.needs_probe
            and self.temperature_control == traits.temperature_control != "unknown"
        )
        # A cache that keeps one response for each temperature repeats only some of them.
        responses = {_texts(reply.choices) for reply in self._replies}
        repeats = len(set(_texts(samples))) < 2 or len(responses) < len(self._replies)
        if is_trusted or not (samples and repeats):
            no_doubt: Future[str | None] = Future()
            no_doubt.set_result(None)
            return no_doubt
        return on_private_loop(self._doubt())

    def close(self) -> None:
        """No further call is made for this answer."""
        self.caller.cancel()

    @property
    def _habits(self) -> Habits:
        return habits_of(self.resampler.traits.model_key)

    async def _round(self, temperatures: Sequence[float]) -> list[Reply]:
        traits = self.resampler.traits
        wanted = [min(temperature, traits.max_temperature) for temperature in temperatures]
        if not traits.many_choices or self._habits.one_choice_only:
            requests = [(temperature, 1) for temperature in wanted]
        elif self._exact and traits.temperature_control != "fixed":
            requests = list(Counter(wanted).items())
        else:
            requests = [(max(wanted), len(wanted))]
        replies = await self._fetch_all(self.resampler, requests, self.caller.seconds_left)
        if not replies:
            self.caller.stop()
        return replies

    async def _fetch_all(
        self, resampler: Resampler, requests: Iterable[tuple[float | None, int]], seconds: float
    ) -> list[Reply]:
        fetches = [self._fetch(resampler, *request, Allowance(seconds)) for request in requests]
        return list(chain.from_iterable(await asyncio.gather(*fetches)))

    async def _fetch(
        self, resampler: Resampler, temperature: float | None, choices: int, allowance: Allowance
    ) -> list[Reply]:
        """Asks again in a plainer way where the provider refuses the temperature or `n`."""
        habits, fixed = self._habits, resampler.traits.temperature_control == "fixed"
        if fixed or temperature in habits.rejected_temperatures:
            temperature = None
        try:
            answers = await self.caller.call(resampler, temperature, choices, allowance)
        except Stopped:
            return []
        except SetupError:
            raise
        except Exception as error:
            logger.debug("A sample failed", exc_info=error)
            if choices > 1 and failures.may_reject_choices(error):
                answers = []
            elif temperature is not None and failures.rejects_temperature(error):
                if replies := await self._fetch(resampler, None, choices, allowance):
                    habits.rejected_temperatures.add(temperature)
                return replies
            else:
                self.caller.problem = f"the model call failed with {failures.describe(error)}"
                if not failures.may_pass(error):
                    self.caller.stop()
                return []
        replies = [Reply(temperature, answers[:choices])] if answers else []
        if choices > 1 and len(answers) < choices:
            missing = [(temperature, 1)] * (choices - len(answers))
            replies += await self._fetch_all(resampler, missing, allowance.seconds)
            habits.one_choice_only |= bool(replies)
        return replies

    async def _doubt(self) -> str | None:
        habits, together = self._habits, any(len(reply.choices) > 1 for reply in self._replies)
        # A probe on another loop is a parent process's, and will never end here.
        is_probing = habits.probe and habits.probe.get_loop() is asyncio.get_running_loop()
        if habits.probe and is_probing and together not in habits.varies:
            await asyncio.wait([habits.probe])  # another request is finding out
        if together not in habits.varies:
            habits.probe = asyncio.create_task(self._probe(together))
            try:
                await habits.probe
            finally:
                habits.probe = None
        if together not in habits.varies:
            cause = self.caller.problem or "its answers were blank"
            return f"its samples repeat, and a test of the model's randomness failed ({cause})"
        if habits.varies[together]:
            return None
        return (
            "the model repeats itself even when asked for something random, so its samples prove "
            "nothing; turn off its cache, seed or greedy decoding"
        )

    async def _probe(self, together: bool) -> None:
        """Responses must differ from each other, and so must the choices within one.

        It asks in turn, because calls made at the same moment would all miss a cache.
        """
        probing, habits = self.resampler.asking(PROBE), self._habits
        choices = _PROBE_CHOICES if together else 1
        responses: set[frozenset[str]] = set()
        for _ in range(_PROBE_CALLS):
            replies = await self._fetch(probing, 1.0, choices, Allowance(self.caller.seconds_left))
            answers = [answer.text for reply in replies for answer in reply.choices if answer.text]
            if not answers:
                return
            responses.add(frozenset(answers))
            is_copied = len(answers) > 1 and len(set(answers)) == 1
            if is_copied or len(responses) > 1:
                break
        habits.varies[together] = len(responses) > 1 and not is_copied
        habits.one_choice_only |= is_copied


def _texts(answers: Iterable[Generation]) -> tuple[str, ...]:
    return tuple(answer.text for answer in answers)
