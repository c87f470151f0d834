"""A model's fields and a call's arguments, as one editable copy. Knows no framework."""

import hashlib
import json
from collections.abc import Hashable, Iterator, Mapping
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
_ENDPOINTS = ("azure_endpoint", "openai_api_base", "anthropic_api_url", "api_base", "base_url")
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
        """The URL that is called, or nothing. A client knows best: it reads the environment."""
        clients = [
            self.fields.get("root_client"),
            self.fields.get("_client") or self.fields.get("_aclient"),
            getattr(self.fields.get("client"), "_client", None),
        ]
        urls = [getattr(client, "base_url", None) for client in clients]
        urls += [self.fields.get(key) for key in _ENDPOINTS]
        return next((str(url) for url in urls if url), "")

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
