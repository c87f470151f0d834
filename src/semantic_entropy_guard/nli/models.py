"""A guard's models: named now, loaded on first use, and shared by every guard in the process."""

import atexit
import gc
import logging
import os
import threading
from collections.abc import Mapping
from copy import copy
from functools import cache
from typing import NoReturn

from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.forks import per_process
from semantic_entropy_guard.nli.connection import Allowance, Server
from semantic_entropy_guard.nli.devices import gpu_forks
from semantic_entropy_guard.nli.protocol import Embedder, Judge, ServerUnavailable
from semantic_entropy_guard.nli.remote import RemoteModels


class _DefaultName(str):
    """Unlike the same name given by hand, it gives way to the NLI server's own embedder."""


DEFAULT_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
DEFAULT_EMBEDDER: str = _DefaultName("sentence-transformers/all-MiniLM-L6-v2")
Name = str | os.PathLike[str]
Names = dict[str, str | None]
logger = logging.getLogger(__name__)
_loading = per_process(threading.Lock)


class Models:
    """`max_seconds` is how long one check may wait for models that are on servers."""

    def __init__(
        self, nli: Name | Judge, embedder: Name | Embedder | None, max_seconds: float = 60.0
    ) -> None:
        if not nli or not isinstance(nli, str | os.PathLike | Judge):
            raise SetupError(
                "nli must be a model's name, a folder, a server's URL, or an object with a "
                f"judge(pairs) method such as LLMJudge(llm), not {name_of(nli)!r}."
            )
        if embedder == "" or not isinstance(embedder, str | os.PathLike | Embedder | None):
            raise SetupError(
                "embedder must be a model's name, a folder, a server's URL, an object with an "
                f"embed(texts) method, or None, not {name_of(embedder)!r}."
            )
        self._nli, self._embedder, self._max_seconds = _served(nli), _served(embedder), max_seconds
        if isinstance(self._nli, Server) and isinstance(embedder, _DefaultName):
            self._embedder = self._nli
        self._required: Mapping[str, str | None] = {}
        self._local: tuple[Judge | Server, Embedder | Server | None] | None = None
        self._forks = 0

    def __getstate__(self) -> dict[str, object]:
        """Ray Serve pickles a replica's arguments again once it runs. What is loaded stays."""
        return vars(self) | {"_local": None}

    @property
    def servers(self) -> dict[str, Server]:
        models = {"nli": self._nli, "embedder": self._embedder}
        return {role: model for role, model in models.items() if isinstance(model, Server)}

    @property
    def names(self) -> Names:
        """A served model goes by its own name too, so that it can move to another address."""
        served = self._required or self._served_names(Allowance(self._max_seconds))
        local = {"nli": name_of(self._nli), "embedder": name_of(self._embedder)}
        return local | {role: served.get(role) for role in self.servers}

    def calibrated_for(self, names: Mapping[str, str | None]) -> Models:
        """Takes servers to have these models until first use, and then holds them to it."""
        models = copy(self)
        models._required = names
        return models

    def load(self) -> tuple[Judge, Embedder | None]:
        """The models for one check. A server that is down fails when it is used, not here."""
        if self._local is None or self._forks != gpu_forks():
            self._local, self._forks = self._load_local(), gpu_forks()
        nli, embedder = self._local
        allowance = Allowance(self._max_seconds)
        try:
            with Deadline.current().waiting():
                served = self._served_names(allowance)
        except ServerUnavailable as error:
            return _Unreachable(error), None if embedder is None else _Unreachable(error)
        for role, name in served.items():
            if name != (required := self._required.get(role, name)):
                raise SetupError(
                    f"The calibration was made for {role}={required!r}, but "
                    f"{self.servers[role].url} has {name!r}. Serve that model, or calibrate again."
                )
        if isinstance(embedder, Server):
            embedder = RemoteModels(embedder, allowance) if served["embedder"] else None
        if isinstance(nli, Server):
            return RemoteModels(nli, allowance, nli.last_info.has_verifier), embedder
        return nli, embedder

    def _load_local(self) -> tuple[Judge | Server, Embedder | Server | None]:
        nli, embedder = self._nli, self._embedder
        with _loading():
            return (
                nli if isinstance(nli, Judge | Server) else _judge(os.fspath(nli), gpu_forks()),
                embedder
                if isinstance(embedder, Embedder | Server | None)
                else _embedder(str(os.fspath(embedder)), gpu_forks()),
            )

    def _served_names(self, allowance: Allowance) -> Names:
        names: Names = {}
        for role, server in self.servers.items():
            info = server.info(allowance)
            if role == "embedder" and server is self._nli:
                names[role] = info.embedder_id or _warn_of_no_embedder(server.url)
            elif role == "embedder" and info.embedder_id:
                names[role] = info.embedder_id
            elif set(info.model_type) <= {"classifier" if role == "nli" else "embedding"}:
                names[role] = info.model_id
                if role == "nli" and info.model_id == DEFAULT_NLI and not info.has_verifier:
                    names[role] = f"{DEFAULT_NLI} without the verifier"  # its risks differ
            else:
                raise SetupError(
                    f"{role}={server.url!r} can't work: that server has {info.model_id!r}, "
                    f"which is not {'an NLI' if role == 'nli' else 'an embedding'} model."
                )
        return names


class _Unreachable:
    """Stands in for a model whose server didn't say which it has."""

    def __init__(self, error: ServerUnavailable) -> None:
        self._error = error

    def judge(self, inputs: object) -> NoReturn:
        raise self._error

    embed = judge


def is_url(model: object) -> bool:
    return isinstance(model, str) and "://" in model


def _served[Model](model: Model) -> Model | Server:
    return Server(str(model)) if is_url(model) else model


@cache
def _warn_of_no_embedder(url: str) -> None:
    logger.warning(
        "%s has no embedder, so the prefilter is off and checks take more NLI pairs. Give "
        "embedder= a second server's URL, or None to do without.",
        url,
    )


def name_of(model: object) -> str | None:
    if isinstance(model, str | os.PathLike):
        return str(os.fspath(model))
    return None if model is None else str(getattr(model, "name", None) or type(model).__name__)


@cache
def _judge(name: str, forks: int) -> Judge:
    """`forks` keeps a child process from using what its parent put on a GPU."""
    from semantic_entropy_guard.nli.local import LocalJudge

    return _settled(LocalJudge(name))


@cache
def _embedder(name: str, forks: int) -> Embedder:
    from semantic_entropy_guard.nli.embedder import LocalEmbedder

    return _settled(LocalEmbedder(name))


def _settled[Model](model: Model) -> Model:
    """Take what is loaded by now out of the garbage collector's sight.

    The libraries import up to a million objects that live as long as the process. Each full
    collection would walk them all, and stop every thread for up to a third of a second.
    """
    gc.collect()
    gc.freeze()
    atexit.register(gc.unfreeze)  # or some libraries report leaks at exit
    return model
