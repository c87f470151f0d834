"""In a graph's node, text can also leave by the stream writer or a subgraph's updates."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig

from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Held, Hold

_RUNTIME = "__pregel_runtime"  # in the config of whatever runs in a graph


def is_in_graph(config: RunnableConfig) -> bool:
    return _RUNTIME in config.get("configurable", {})


def held_in_graph(config: RunnableConfig, hold: Hold) -> RunnableConfig:
    """The change to a config that closes both ways."""
    configurable = dict(config.get("configurable", {}))
    configurable.pop("__pregel_stream", None)
    if (runtime := configurable.get(_RUNTIME)) is not None:
        writer = Held(_Writer(runtime.stream_writer), hold, text_only=False).on_text
        configurable[_RUNTIME] = runtime.override(stream_writer=writer)
    return {"configurable": configurable}


class _Writer(BaseCallbackHandler):
    """LangGraph's custom stream as a handler, so that it can be held like one."""

    def __init__(self, write: Any) -> None:
        self._write = write

    def on_text(self, text: Any, **_: Any) -> None:
        self._write(text)
