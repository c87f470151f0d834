"""Which verifier a guard uses."""

import os
from functools import lru_cache

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli.models import Models, Name, name_of
from semantic_entropy_guard.nli.protocol import Judge
from semantic_entropy_guard.nli.remote import RemoteModels
from semantic_entropy_guard.verifier.judged import JudgeVerifier
from semantic_entropy_guard.verifier.protocol import Verifier
from semantic_entropy_guard.verifier.remote import RemoteVerifier
from semantic_entropy_guard.verifier.trained import HasStates, TrainedVerifier


class VerifierChoice:
    """The `verifier` setting. It loads nothing until first use."""

    def __init__(self, setting: Name | Verifier | None = None, max_seconds: float = 60.0) -> None:
        if setting == "" or not isinstance(setting, str | os.PathLike | Verifier | None):
            raise SetupError(
                "verifier must be a model's name, a folder, a server's URL, or an object with a "
                f"verify(question, evidence, claims) method, not {name_of(setting)!r}."
            )
        self._chosen = (
            setting if isinstance(setting, Verifier | None) else Models(setting, None, max_seconds)
        )

    @property
    def name(self) -> str | None:
        """`None` where it follows the guard's judge."""
        if isinstance(self._chosen, Models):
            servers = self._chosen.servers
            return servers["nli"].url if servers else self._chosen.names["nli"]
        return name_of(self._chosen)

    def load(self, judge: Judge) -> Verifier | None:
        """For one check. `None` where the check's own judge has to do the reading."""
        if isinstance(self._chosen, Models):
            other = self._chosen.load()[0]
            return trained_verifier(other) or JudgeVerifier(other)
        return self._chosen or trained_verifier(judge)


def trained_verifier(judge: Judge) -> Verifier | None:
    """The one that goes with this judge: on its server, or on its own weights."""
    if isinstance(judge, RemoteModels):
        return RemoteVerifier(judge) if judge.has_verifier else None
    return _on_weights_of(judge) if isinstance(judge, HasStates) else None


_on_weights_of = lru_cache(4)(TrainedVerifier.if_trained_on)
