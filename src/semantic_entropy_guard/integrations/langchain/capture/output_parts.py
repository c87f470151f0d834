"""Looks into a chain's output, and rebuilds it with some parts exchanged."""

import copy
import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable
from pydantic import BaseModel

type Path = tuple[Any, ...]  # keys, indexes and field names, from the outside in


@dataclasses.dataclass(frozen=True)
class Key:
    """The end of a path to a dictionary's key, and not to its value."""

    key: Any


def parts(value: Any, path: Path = (), around: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The value and everything in it, outer parts first. Messages and documents stay whole."""
    yield path, value
    if not isinstance(value, str | BaseMessage | Document) and id(value) not in around:
        for key, child in children(value) or ():
            yield from parts(child, (*path, key), (*around, id(value)))


def texts_in(value: Any, *, numbers: bool = False) -> Iterator[str]:
    """Every text that could be read from it, whatever it is."""
    seen: dict[int, Any] = {}
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), str) or (numbers and isinstance(value, int | float)):
            yield str(value)
        elif isinstance(value, bytes):
            yield value.decode(errors="replace")
        elif not isinstance(value, int | float | None) and id(value) not in seen:
            seen[id(value)] = value
            waiting += reversed(_readable(value))


def _readable(value: Any) -> list[Any]:
    if isinstance(value, BaseMessage) and not isinstance(value, ToolMessage):
        calls = [call["args"] for call in value.tool_calls] if isinstance(value, AIMessage) else []
        blocks = [] if isinstance(value.content, str) else value.content
        others = [b for b in blocks if isinstance(b, dict) and b.get("type") != "text"]
        return [str(value.text), *others, value.additional_kwargs, *calls]
    if (inner := children(value)) is not None:
        return [child for _, child in inner]
    if callable(value) or isinstance(value, Runnable | ModuleType | Iterator):
        return []
    # Only one level, since an object may hold a whole application.
    names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]
    fields = (getattr(value, name, None) for name in names)
    own = [field for field in fields if isinstance(field, str | list | dict | BaseMessage)]
    return own or ([] if repr(value) == object.__repr__(value) else [str(value)])


def exchanged(value: Any, changes: Mapping[Path, Any]) -> Any:
    """A copy of the value with new parts at these paths."""
    if not changes or () in changes:
        return changes.get((), value)
    old = dict(children(value) or ())
    new = {
        key: exchanged(old.get(key), {p[1:]: part for p, part in changes.items() if p[0] == key})
        for key in {path[0] for path in changes}
    }
    if isinstance(value, BaseModel):
        return value.model_copy(update=new)
    if isinstance(value, tuple | set | frozenset):
        items = (old | new).values()
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **new)
    value = copy.copy(value)
    if _is_send(value):
        value.arg = new["arg"]
        return value
    for key, part in sorted(new.items(), key=lambda item: isinstance(item[0], Key)):
        if isinstance(key, Key):
            value[part] = value.pop(key.key)
        else:
            value[key] = part
    return value


def detached(state: Any) -> tuple[Any, list[tuple[Any, Any, Any]]]:
    """A copy of a graph's state that a node can change without changing the original.

    Also gives each dictionary and list in it, at any depth: the original, what the node's copy
    held at first, and that copy.
    """
    detach(state := copy.copy(state))
    shared: dict[int, tuple[Any, Any, Any]] = {}

    def copied(value: Any) -> Any:
        if type(value) not in (dict, list):
            return value
        if id(value) not in shared:
            own = value.copy()
            shared[id(value)] = value, None, own  # it may hold itself
            for key, child in children(value) or ():
                own[key] = copied(child)
            shared[id(value)] = value, own.copy(), own
        return shared[id(value)][2]

    if isinstance(state, tuple | set | frozenset):
        return state, []
    fields = {key: part for key, part in children(state) or () if type(part) in (dict, list)}
    state = exchanged(state, {(key,): copied(part) for key, part in fields.items()})
    # A channel's list belongs to its reducer, so what is appended to one is never written back.
    channels = {id(part) for part in fields.values() if type(part) is list}
    return state, [found for key, found in shared.items() if key not in channels]


def detach(state: Any) -> None:
    """Give a state lists of its own, in the place of those that it shares with the graph."""
    for key, part in list(children(state) or ()):
        if type(part) is list and isinstance(state, dict | list):
            state[key] = list(part)
        elif type(part) is list and not isinstance(state, tuple):
            object.__setattr__(state, key, list(part))  # even if it is frozen


def children(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """`None` for a value that can't be rebuilt from its parts."""
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple | set | frozenset | deque):
        return enumerate(value)
    if isinstance(value, ToolMessage):
        return ("content", value.content), ("artifact", value.artifact)
    if isinstance(value, Document):
        return ("page_content", value.page_content), ("metadata", value.metadata)
    if isinstance(value, BaseMessage | Runnable):
        return None
    if isinstance(value, BaseModel):
        return iter(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return ((f.name, getattr(value, f.name)) for f in dataclasses.fields(value) if f.init)
    return [("arg", value.arg)] if _is_send(value) else None


def _is_send(value: Any) -> bool:
    """LangGraph's way to hand a node something that is not in the state."""
    return type(value).__name__ == "Send" and hasattr(value, "arg")
