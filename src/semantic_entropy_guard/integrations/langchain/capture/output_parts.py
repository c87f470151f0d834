"""Looks into a chain's output, and rebuilds it with some parts exchanged."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, ChatMessage, HumanMessage
from pydantic import BaseModel

Path = tuple[Any, ...]  # keys, indexes and field names, from the outside in

_MAX_DEPTH = 8


def parts(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The value and everything in it, outer parts first. Most messages stay whole."""
    yield path, value
    if len(path) < _MAX_DEPTH:
        for key, child in _children(value):
            yield from parts(child, (*path, key))


def exchanged(value: Any, changes: Mapping[Path, Any]) -> Any:
    """A copy of the value with new parts at these paths."""
    if not changes or () in changes:
        return changes.get((), value)
    children = dict(_children(value))
    new = {
        key: exchanged(children[key], {p[1:]: part for p, part in changes.items() if p[0] == key})
        for key in {path[0] for path in changes}
    }
    if isinstance(value, BaseModel):
        return value.model_copy(update=new)
    if isinstance(value, tuple):
        items = (children | new).values()
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if _is_send(value):
        value = copy.copy(value)
        value.arg = new["arg"]
        return value
    if not isinstance(value, dict | list):
        return dataclasses.replace(value, **new)
    value = copy.copy(value)
    for key, part in new.items():
        value[key] = part
    return value


def detached(state: Any) -> Any:
    """A copy of a graph's state that a node can append to without changing the original."""
    detach(state := copy.copy(state))
    return state


def detach(state: Any) -> None:
    """Give a state lists of its own, in the place of those that it shares with the graph."""
    for key, part in list(_children(state)):
        if type(part) is list and isinstance(state, dict | list):
            state[key] = list(part)
        elif type(part) is list and not isinstance(state, tuple):
            object.__setattr__(state, key, list(part))  # even if it is frozen


def _children(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, ChatMessage) or (isinstance(value, HumanMessage) and value.name):
        return [("content", value.content)]  # how one agent's answer is relayed to the others
    if isinstance(value, BaseMessage | Document):
        return ()
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    if isinstance(value, BaseModel):
        return iter(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return ((f.name, getattr(value, f.name)) for f in dataclasses.fields(value) if f.init)
    return [("arg", value.arg)] if _is_send(value) else ()


def _is_send(value: Any) -> bool:
    """LangGraph's way to hand a node something that is not in the state."""
    return type(value).__name__ == "Send" and hasattr(value, "arg")
