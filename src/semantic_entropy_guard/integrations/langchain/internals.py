"""Everything that the guard reads or changes in LangChain and LangGraph beyond their public API.

A protection that rests on a private name would end unnoticed if the name changed. So each name is
checked before it is relied on, and the guard refuses to run without it.
"""

import copy
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.metadata import version
from operator import attrgetter
from types import FrameType
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableSequence
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tracers import context
from langchain_core.tracers.root_listeners import RootListenersTracer

from semantic_entropy_guard.errors import SetupError

type Write = Callable[[Any], object]

# From LangChain's `_configure` up to the method of the runnable that called it.
_MAX_FRAMES = 4
_STREAM_METHOD = "tap_output_iter"  # of the handlers that feed a stream
_END_LISTENER = "_arg_on_end"
# The variables that are read from each function's frame.
_LANGCHAIN_VARIABLES = {
    "callbacks.manager:_configure": ("callback_manager", "inheritable_callbacks"),
    "runnables.base:RunnableSequence.invoke": ("self", "input", "config"),
    "runnables.base:RunnableSequence.ainvoke": ("self", "input", "config"),
    "runnables.base:RunnableSequence.batch": ("self", "configs"),
    "runnables.base:RunnableSequence.abatch": ("self", "configs"),
    "runnables.base:Runnable._transform_stream_with_config": ("self", "config"),
    "runnables.base:Runnable._atransform_stream_with_config": ("self", "config"),
    f"tracers._streaming:_StreamingCallbackHandler.{_STREAM_METHOD}": (),
    "tracers.context:_configure_hooks": (),
}
_LANGGRAPH_VARIABLES = {
    "pregel:Pregel.stream": ("self", "config"),
    "pregel:Pregel.astream": ("self", "config"),
    "graph._branch:BranchSpec._route": ("self", "reader", "writer"),
    f"pregel._messages:StreamMessagesHandler.{_STREAM_METHOD}": (),
    "runtime:Runtime.override": (),
}
# In the config of whatever runs in a graph.
_RUNTIME = "__pregel_runtime"
_STREAM = "__pregel_stream"
_CHECKPOINTER = "__pregel_checkpointer"
_SEND = "__pregel_send"
_READ = "__pregel_read"
_CALL = "__pregel_call"
_RESUME = "__resume__"  # the channel in which `interrupt` keeps the user's replies
_TOOL_WRITER = ("langgraph.pregel._tools", "_tool_call_writer")


def require_langchain() -> None:
    missing = list(_missing("langchain_core", _LANGCHAIN_VARIABLES))
    listener = RootListenersTracer(config={}, on_start=None, on_end=None, on_error=None)
    _refuse("langchain-core", missing + [_END_LISTENER] * (not hasattr(listener, _END_LISTENER)))


def require_langgraph() -> None:
    known = vars(_find("langgraph._internal._constants") or object).values()
    keys = (_RUNTIME, _STREAM, _CHECKPOINTER, _SEND, _READ, _CALL, _RESUME)
    missing = [*_missing("langgraph", _LANGGRAPH_VARIABLES), *(k for k in keys if k not in known)]
    has_deltas = hasattr(_find("langgraph.prebuilt", "ToolRuntime"), "emit_output_delta")
    _refuse("langgraph", missing + [_TOOL_WRITER[1]] * (has_deltas and not _find(*_TOOL_WRITER)))


require_langgraph_once = cache(require_langgraph)


def _missing(package: str, variables: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
    for path, names in variables.items():
        if (found := _find(*f"{package}.{path}".split(":"))) is None:
            yield path.partition(":")[2]
        elif names:
            code = inspect.unwrap(found).__code__
            own = code.co_varnames + code.co_cellvars
            yield from (f"{name} in {code.co_qualname}" for name in names if name not in own)


def _find(module: str, name: str = "") -> Any:
    try:
        return attrgetter(name)(import_module(module)) if name else import_module(module)
    except ImportError, AttributeError:
        return None


def _refuse(package: str, missing: list[str]) -> None:
    if missing:
        raise SetupError(
            f"The guard relies on {', '.join(missing)}, which {package} {version(package)} doesn't "
            f"have, so unchecked text could get out. Upgrade the guard, or install an earlier "
            f"{package}."
        )


# Runs that are being set up. Callbacks never receive the live model, and a step never sees the
# chain before it. But LangChain asks each registered hook for a handler while it builds a run's
# callbacks, and at that moment both are in the calling frames.


@dataclass(frozen=True)
class Setup:
    """A run that is about to start with this manager's handlers."""

    runnable: Runnable[Any, Any]
    manager: BaseCallbackManager
    _frame: FrameType
    _callbacks: Any

    @property
    def is_batch(self) -> bool:
        return bool(self._frame.f_locals.get("configs"))

    @property
    def is_streamed(self) -> bool:
        return "stream" in self._frame.f_code.co_name

    @property
    def config(self) -> Any:
        """Of a sequence or a graph. A batch's runs share one frame, so theirs is the first."""
        names = self._frame.f_locals
        return names["configs"][0] if self.is_batch else names.get("config") or {}

    @property
    def inputs(self) -> Iterator[Any]:
        """A stream is set up a few of its own methods down, and tells callbacks its input last."""
        frame: FrameType | None = self._frame
        while frame and frame.f_locals.get("self") is self.runnable:
            yield frame.f_locals.get("input")
            frame = frame.f_back

    @property
    def arguments(self) -> dict[str, Any]:
        """Those that a model was bound to or called with."""
        names = self._frame.f_locals
        return {**names["kwargs"], **({} if names.get("stop") is None else {"stop": names["stop"]})}

    @property
    def structure(self) -> Any:
        """What `with_structured_output` asked of a model."""
        return self._frame.f_locals.get("ls_structured_output_format")

    @property
    def prompts(self) -> list[list[BaseMessage] | str]:
        """The prompts that these callbacks are for, as the model gets them."""
        names = self._frame.f_locals
        if "kwargs" not in names:
            return []
        if messages := names.get("messages"):
            is_one = isinstance(messages[0], BaseMessage)
            return [list(messages)] if is_one else list(map(list, messages))
        if "prompts" not in names:
            return [names["prompt"]] if "prompt" in names else []
        prompts, each = list(names["prompts"]), names.get("callbacks")
        if isinstance(each, list) and len(each) == len(prompts):  # a batch has one a prompt
            pairs = zip(prompts, each, strict=True)
            return [prompt for prompt, own in pairs if own is self._callbacks] or prompts
        return prompts


@dataclass(frozen=True)
class _Hook:
    """Takes the place of the context variable that LangChain reads a handler from."""

    on_setup: Callable[[Setup], None]

    def get(self) -> None:
        frame: FrameType | None = sys._getframe(1)
        names = cast(FrameType, frame).f_locals
        manager = names.get("callback_manager")
        if not isinstance(manager, BaseCallbackManager):
            return
        for _ in range(_MAX_FRAMES):
            if (frame := frame and frame.f_back) is None:
                return
            if frame.f_code.co_varnames[:1] == ("self",):
                if isinstance(run := frame.f_locals["self"], Runnable):
                    self.on_setup(Setup(run, manager, frame, names.get("inheritable_callbacks")))
                return


@cache
def watch_setups(on_setup: Callable[[Setup], None]) -> None:
    context.register_configure_hook(cast(Any, _Hook(on_setup)), inheritable=True)


def steps_asking_for_a_type() -> Any:
    """The steps of the sequence that called the caller, if one did."""
    names = sys._getframe(3).f_locals
    asking = names.get("self")
    return asking.steps if isinstance(asking, RunnableSequence) else names.get("steps")


# Handlers and histories.


def feeds_a_stream(handler: BaseCallbackHandler) -> bool:
    """Whether it is that of `astream_events`, `astream_log` or a LangGraph stream."""
    return hasattr(handler, _STREAM_METHOD)


class AsksForTokens(BaseCallbackHandler):
    """A model streams, even under `invoke`, where a handler has these methods."""

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """The base class raises here."""


def is_ambient(handler: BaseCallbackHandler) -> bool:
    """Whether LangChain adds it to each run by itself, as it does a token counter."""
    variables = (hook[0] for hook in context._configure_hooks if not isinstance(hook[0], _Hook))
    return any(variable.get() is handler for variable in variables)


def writes_history(handler: BaseCallbackHandler) -> bool:
    listener = getattr(handler, _END_LISTENER, None)
    return isinstance(getattr(listener, "__self__", None), RunnableWithMessageHistory)


def chain_in(history: RunnableWithMessageHistory) -> Any:
    """It keeps its chain only in a closure, behind a listener of its own."""
    try:
        choose = history.bound.bound.last.bound.func  # type: ignore[attr-defined]
        listened = inspect.getclosurevars(choose).nonlocals["runnable_sync"]
    except AttributeError, KeyError:
        return _refuse("langchain-core", ["runnable_sync in RunnableWithMessageHistory"])
    return listened.model_copy(update={"config_factories": listened.config_factories[1:]})


# Graphs.


def is_graph(runnable: object) -> bool:
    """Whether it is a compiled graph or an `entrypoint`."""
    module = sys.modules.get("langgraph.pregel")  # nobody has one without importing this
    return module is not None and isinstance(runnable, module.Pregel)


def is_in_graph(config: RunnableConfig) -> bool:
    if "checkpoint_ns" not in (configurable := config.get("configurable", {})):
        return False
    require_langgraph_once()
    return _RUNTIME in configurable


def has_checkpointer(config: RunnableConfig) -> bool:
    """Whether the graph that this config runs in has one, which its subgraphs then use."""
    return is_in_graph(config) and config["configurable"].get(_CHECKPOINTER) is not None


def read_state(config: RunnableConfig, keys: list[str]) -> Mapping[str, Any]:
    """The graph's state, which a node that was sent its input doesn't get."""
    return config["configurable"][_READ](keys, False) if keys and is_in_graph(config) else {}


def with_outlets_held(
    config: RunnableConfig,
    stream: Callable[[Write], Write],
    state: Callable[[Write], Write],
    store: Callable[[Any], Any],
    task: Callable[[Any, Any], tuple[Any, Any]],
) -> dict[str, Any]:
    """A node's `configurable`, with each way to write but its return value passed through these.

    Args:
        stream: Wraps the writer of the custom stream.
        state: Wraps a writer of `{key: value}`, as `push_message` and `push_ui_message` use.
        store: Wraps the graph's store.
        task: Takes a `@task` function and its cache policy, and gives those to use instead.
    """
    configurable = dict(config["configurable"])
    configurable.pop(_STREAM, None)  # a subgraph would send its updates there
    runtime, send, call = (configurable.get(key) for key in (_RUNTIME, _SEND, _CALL))
    if runtime is not None:
        configurable[_RUNTIME] = runtime.override(
            stream_writer=stream(runtime.stream_writer),
            store=None if runtime.store is None else store(runtime.store),
        )
    if send is not None:
        write = state(lambda update: send(list(update.items())))

        def held_send(writes: Any) -> None:
            for key, value in writes:
                send([(key, value)]) if key == _RESUME else write({key: value})

        configurable[_SEND] = held_send
    if call is not None:

        def guarded_call(function: Any, *args: Any, cache_policy: Any = None, **more: Any) -> Any:
            function, cache_policy = task(function, cache_policy)
            return call(function, *args, cache_policy=cache_policy, **more)

        configurable[_CALL] = guarded_call
    return configurable


def hold_tool_deltas(stream: Callable[[Write], Write]) -> None:
    """Wrap the writer behind `ToolRuntime.emit_output_delta`, for the tool that is running."""
    variable = getattr(sys.modules.get(_TOOL_WRITER[0]), _TOOL_WRITER[1], None)
    if variable is not None and (write := variable.get()) is not None:
        variable.set(stream(write))


def reinjected(arguments: Mapping[str, Any], config: RunnableConfig) -> dict[str, Any]:
    """A tool's or a task's arguments, with those that the framework put in taken from `config`."""
    runtime, found = config.get("configurable", {}).get(_RUNTIME), dict(arguments)
    for name, value in arguments.items():
        if isinstance(value, dict) and value.keys() >= {"callbacks", "configurable"}:
            found[name] = config
        elif type(value).__name__ == "ToolRuntime":
            held = {n: getattr(runtime or value, n) for n in ("stream_writer", "store")}
            found[name] = replace(value, config=config, **held)
        elif runtime is not None and isinstance(value, type(runtime)):
            found[name] = runtime
        elif runtime is not None and name == "writer" and callable(value):
            found[name] = runtime.stream_writer
        elif runtime is not None and runtime.store is not None and _is_store(value):
            found[name] = runtime.store
    return found


def _is_store(value: object) -> bool:
    return isinstance(value, _find("langgraph.store.base", "BaseStore"))


def carries_output(error: BaseException) -> bool:
    """Whether it is an interrupt or a command to a parent graph: its argument is delivered."""
    errors = sys.modules.get("langgraph.errors")
    return errors is not None and isinstance(error, errors.GraphInterrupt | errors.ParentCommand)


def with_route(writer: Any, wrap: Callable[[Any], Any]) -> Any:
    """One of a node's writers. If it is a conditional edge, its function is wrapped."""
    branch: Any = getattr(getattr(writer, "func", None), "__self__", None)
    if not isinstance(branch, _find("langgraph.graph._branch", "BranchSpec")):
        return writer
    return branch._replace(path=wrap(branch.path)).run(**writer.kwargs)


def with_tool_check(node: Any, refusal: Callable[[Any], Any]) -> Any:
    """A copy of a `ToolNode` that answers with `refusal(request)` where that gives one."""
    names = ("_wrap_tool_call", "_awrap_tool_call", "_func", "_afunc")
    _refuse("langgraph-prebuilt", [f"ToolNode.{name}" for name in names if not hasattr(node, name)])
    own, async_own = node._wrap_tool_call, node._awrap_tool_call

    def wrap(request: Any, run: Any) -> Any:
        return refusal(request) or (own(request, run) if own else run(request))

    async def awrap(request: Any, run: Any) -> Any:
        return refusal(request) or await (async_own(request, run) if async_own else run(request))

    node = copy.copy(node)
    node.func, node.afunc, node._wrap_tool_call = node._func, node._afunc, wrap
    node._awrap_tool_call = awrap if async_own or not own else None  # else it falls back on `wrap`
    return node
