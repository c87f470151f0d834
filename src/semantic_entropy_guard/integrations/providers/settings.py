"""A model's fields and a call's arguments, as one editable copy. Knows no framework."""

import hashlib
import json
import re
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any

# Dictionaries in which clients pass settings on to the provider, overriding their own.
_PASS_THROUGH = {
    "_generation_config",
    "additional_kwargs",
    "additional_model_request_fields",
    "additionalModelRequestFields",
    "extra_body",
    "generate_kwargs",
    "generation_config",
    "inferenceConfig",
    "model_kwargs",
    "options",
    "parameters",
    "pipeline_kwargs",
    "textGenerationConfig",
}
_NAMES = ("model", "model_name", "model_id", "deployment_name")
# Where a model keeps its URL. A client comes first, because it has read the environment.
_ENDPOINTS = (
    *("root_client.base_url", "_client.base_url", "_aclient.base_url", "client._client.base_url"),
    *("client.meta.endpoint_url", "_client.meta.endpoint_url"),
    *("client._api_client._http_options.base_url", "_client._api_client._http_options.base_url"),
    *("azure_endpoint", "openai_api_base", "anthropic_api_url", "api_base", "base_url"),
    "_client._client.base_url",  # may be built at first use, which must not change the key
)
# Besides its name and its other texts, these change what a model answers.
_DECODING = (
    *("max_completion_tokens", "max_new_tokens", "max_output_tokens", "max_tokens", "num_ctx"),
    *("num_predict", "reasoning", "stop", "stop_sequences", "thinking", "thinking_budget"),
)


class ModelSettings:
    """Edits reach neither the model, which is a Pydantic object, nor the caller's arguments."""

    def __init__(self, model: Any, arguments: Mapping[str, Any]) -> None:
        self.model = model
        self._before = vars(model) | (model.__pydantic_private__ or {})
        self.fields = _copied(self._before)
        self.arguments = _copied(arguments)

    @property
    def name(self) -> str:
        """The provider's name for the model, or nothing."""
        sources = (self.arguments, self.fields)
        names = [source.get(key) for source in sources for key in _NAMES]
        return next((name for name in names if name and isinstance(name, str)), "")

    @property
    def endpoint(self) -> str:
        """The URL that is called, or nothing."""
        return str(self.find(*_ENDPOINTS) or "")

    @property
    def key(self) -> Hashable:
        """Equal for the same model at the same place, even when built anew for each request."""
        texts = frozenset((key, text) for key, text in self.fields.items() if isinstance(text, str))
        kind: object = type(self.model)
        return kind, self.name, self.endpoint, texts

    def fingerprint(self, prompt: object) -> str:
        """Equal, in any process, for the same call to the same model with this prompt."""
        kind = type(self.model)
        texts = {key: text for key, text in self.fields.items() if isinstance(text, str)}
        decoding = [self.values(name) for name in _DECODING]
        parts = [kind.__module__, kind.__qualname__, self.endpoint, texts, decoding, self.arguments]
        written = json.dumps([*parts, prompt], default=_described, skipkeys=True)
        return hashlib.sha256(written.encode()).hexdigest()

    @property
    def changed_fields(self) -> dict[str, Any]:
        """The `update` for `model_copy`."""
        before = self._before
        return {key: value for key, value in self.fields.items() if value is not before.get(key)}

    def is_a(self, pattern: str) -> bool:
        """Whether `module.Class` of the model's class, or of a base, has this pattern."""
        kind: type = type(self.model)
        return _has_class(kind, pattern)

    def find(self, *paths: str) -> Any:
        """What is at the first of these dotted paths that leads anywhere, or `None`."""
        for path in paths:
            name, *rest = path.split(".")
            found = reduce(lambda at, step: getattr(at, step, None), rest, self.fields.get(name))
            if found:
                return found
        return None

    def holders(self, name: str) -> list[dict[str, Any]]:
        """Every dictionary that has this setting, be it `None`."""
        everywhere = (*_nested(self.arguments), *_nested(self.fields))
        return [holder for holder in everywhere if name in holder]

    def values(self, name: str) -> list[Any]:
        return [holder[name] for holder in self.holders(name) if holder[name] is not None]

    def replace(self, name: str, value: object) -> None:
        """Overwrite the setting wherever it is."""
        for holder in self.holders(name):
            holder[name] = value

    def put(self, name: str, value: object) -> None:
        """As `replace`; a setting that is nowhere becomes a call argument."""
        for holder in self.holders(name) or [self.arguments]:
            holder[name] = value

    def clear(self, name: str) -> None:
        for holder in self.holders(name):
            if holder is self.fields:
                holder[name] = None
            else:
                del holder[name]


@lru_cache(maxsize=4096)  # every row of the table is tried for every sample
def _has_class(kind: type, pattern: str) -> bool:
    return any(re.search(pattern, f"{cls.__module__}.{cls.__name__}") for cls in kind.__mro__)


def _described(value: object) -> object:
    """What JSON can't hold, without the memory address that its `repr` may have."""
    if isinstance(value, type) or not hasattr(value, "model_dump"):
        return getattr(value, "__qualname__", type(value).__qualname__)
    return value.model_dump()


def _copied(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _copied(value) if key in _PASS_THROUGH and isinstance(value, Mapping) else value
        for key, value in settings.items()
    }


def _nested(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield settings
    for key in sorted(_PASS_THROUGH.intersection(settings)):
        if isinstance(settings[key], dict):
            yield from _nested(settings[key])
