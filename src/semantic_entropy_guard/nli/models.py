"""A guard's models: named now, loaded on first use, and shared by every guard in the process."""

import gc
import os
import threading
from functools import cache
from typing import TypeVar

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli.protocol import Embedder, Judge

DEFAULT_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
Name = str | os.PathLike[str]
Model = TypeVar("Model")
_LOADING = threading.Lock()


class Models:
    def __init__(self, nli: Name | Judge, embedder: Name | Embedder | None) -> None:
        if not nli or not isinstance(nli, str | os.PathLike | Judge):
            raise SetupError(
                "nli must be a model's name, a folder, or an object with a judge(pairs) method "
                f"such as LLMJudge(llm), not {_name(nli)!r}."
            )
        if embedder == "" or not isinstance(embedder, str | os.PathLike | Embedder | None):
            raise SetupError(
                "embedder must be a model's name, a folder, an object with an embed(texts) "
                f"method, or None, not {_name(embedder)!r}."
            )
        self._nli, self._embedder = nli, embedder
        self._loaded: tuple[Judge, Embedder | None] | None = None

    @property
    def names(self) -> dict[str, str | None]:
        return {"nli": _name(self._nli), "embedder": _name(self._embedder)}

    def load(self) -> tuple[Judge, Embedder | None]:
        if self._loaded is None:
            nli, embedder = self._nli, self._embedder
            with _LOADING:
                self._loaded = (
                    nli if isinstance(nli, Judge) else _judge(os.fspath(nli)),
                    embedder
                    if isinstance(embedder, Embedder | None)
                    else _embedder(os.fspath(embedder)),
                )
        return self._loaded


def _name(model: object) -> str | None:
    if isinstance(model, str | os.PathLike):
        return os.fspath(model)
    return None if model is None else str(getattr(model, "name", None) or type(model).__name__)


@cache
def _judge(name: str) -> Judge:
    from semantic_entropy_guard.nli.local import LocalJudge

    return _settled(LocalJudge(name))


@cache
def _embedder(name: str) -> Embedder:
    from semantic_entropy_guard.nli.embedder import LocalEmbedder

    return _settled(LocalEmbedder(name))


def _settled(model: Model) -> Model:
    """Take what is loaded by now out of the garbage collector's sight.

    PyTorch and transformers import a million objects that live as long as the process. Each full
    collection would walk them all, and stop the application's every thread for a third of a second.
    """
    gc.collect()
    gc.freeze()
    return model
