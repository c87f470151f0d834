"""A place in a structured answer, and what its name and its JSON Schema say of it."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

Schema = Mapping[str, Any]
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class Place:
    def __init__(self, schema: Schema | None = None) -> None:
        self.steps: tuple[str | int, ...] = ()
        self._root = schema or {}
        self._schemas = list(self._branches(self._root, set()))

    def at(self, step: str | int) -> Place:
        child = Place()
        child.steps, child._root = (*self.steps, step), self._root
        parts = [_part(schema, step) for schema in self._schemas]
        child._schemas = [branch for part in parts for branch in self._branches(part, set())]
        return child

    @property
    def path(self) -> str:
        """Such as `items.1.quantity`; `$` is the whole answer."""
        return ".".join(map(str, self.steps)) or "$"

    @cached_property
    def names(self) -> list[list[str]]:
        """The words of each key on the way here."""
        keys = (step for step in self.steps if isinstance(step, str))
        return [[word.lower() for word in _NAME_PART.findall(key)] for key in keys]

    @property
    def name(self) -> list[str]:
        return self.names[-1] if self.names else []

    @property
    def label(self) -> str:
        return " ".join(word for name in self.names[-2:] for word in name) or "answer"

    @property
    def is_in_list(self) -> bool:
        return any(isinstance(step, int) for step in self.steps)

    def is_named(self, words: frozenset[str]) -> bool:
        return not words.isdisjoint(self.name)

    def rule(self, keyword: str) -> Any:
        """What the schema gives for a keyword here, or `None`."""
        return next((schema[keyword] for schema in self._schemas if keyword in schema), None)

    def _branches(self, schema: object, seen: set[int]) -> Iterator[Schema]:
        """The schema, what it refers to, and its alternatives."""
        if not isinstance(schema, Mapping) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        if isinstance(reference := schema.get("$ref"), str):
            target: Any = self._root
            for key in reference.split("/")[1:]:
                target = target.get(key) if isinstance(target, Mapping) else None
            yield from self._branches(target, seen)
        for keyword in ("allOf", "anyOf", "oneOf"):
            for branch in schema.get(keyword) or ():
                yield from self._branches(branch, seen)


def _part(schema: Schema, step: str | int) -> object:
    if isinstance(step, str):
        return (schema.get("properties") or {}).get(step, schema.get("additionalProperties"))
    leading = schema.get("prefixItems") or ()
    return leading[step] if step < len(leading) else schema.get("items")
