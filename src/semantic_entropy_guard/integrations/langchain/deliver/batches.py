"""Lets a batch finish when one of its answers is withheld with an error."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, get_config_list

from semantic_entropy_guard.errors import HallucinationError

Configs = RunnableConfig | Sequence[RunnableConfig] | None


class FinishesBatches(Runnable[Any, Any]):
    """Raises `HallucinationError` only after the last input, and with every result."""

    def _for_batch(
        self, configs: list[RunnableConfig]
    ) -> tuple[Runnable[Any, Any], list[RunnableConfig]]:
        return self, configs

    def _catching(self, config: Configs, count: int) -> tuple[_Catching, list[RunnableConfig]]:
        runnable, configs = self._for_batch(get_config_list(config, count))
        return _Catching(runnable), configs

    def batch(self, inputs: list[Any], config: Configs = None, **kwargs: Any) -> list[Any]:
        runnable, configs = self._catching(config, len(inputs))
        return _or_raise(runnable.batch(inputs, configs, **kwargs), kwargs)

    async def abatch(self, inputs: list[Any], config: Configs = None, **kwargs: Any) -> list[Any]:
        runnable, configs = self._catching(config, len(inputs))
        return _or_raise(await runnable.abatch(inputs, configs, **kwargs), kwargs)

    def batch_as_completed(
        self, inputs: Sequence[Any], config: Configs = None, **kwargs: Any
    ) -> Iterator[tuple[int, Any]]:
        runnable, configs = self._catching(config, len(inputs))
        results: list[Any] = [None] * len(inputs)
        for index, result in runnable.batch_as_completed(inputs, configs, **kwargs):
            results[index] = result
            if not _raises(result, kwargs):
                yield index, result
        _or_raise(results, kwargs)

    async def abatch_as_completed(
        self, inputs: Sequence[Any], config: Configs = None, **kwargs: Any
    ) -> AsyncIterator[tuple[int, Any]]:
        runnable, configs = self._catching(config, len(inputs))
        results: list[Any] = [None] * len(inputs)
        async for index, result in runnable.abatch_as_completed(inputs, configs, **kwargs):
            results[index] = result
            if not _raises(result, kwargs):
                yield index, result
        _or_raise(results, kwargs)


class _Catching(Runnable[Any, Any]):
    """Any other error, such as a bad key, still ends the batch at once."""

    def __init__(self, bound: Runnable[Any, Any]) -> None:
        self._bound = bound

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        try:
            return self._bound.invoke(input, config, **kwargs)
        except HallucinationError as error:
            return error

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        try:
            return await self._bound.ainvoke(input, config, **kwargs)
        except HallucinationError as error:
            return error


def _raises(result: Any, kwargs: dict[str, Any]) -> bool:
    return isinstance(result, HallucinationError) and not kwargs.get("return_exceptions")


def _or_raise(results: list[Any], kwargs: dict[str, Any]) -> list[Any]:
    for result in results:
        if _raises(result, kwargs):
            result.results = results
            result.add_note("The batch was finished: its results are in this error's `.results`.")
            raise result
    return results
