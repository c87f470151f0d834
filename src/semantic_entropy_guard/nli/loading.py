"""Loads models quietly, one at a time, with errors that name the model."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants

from semantic_entropy_guard.errors import SetupError

# transformers changes process-wide state, such as the default dtype, while it builds a model.
_ONE_AT_A_TIME = threading.RLock()
_DAY = 86_400


@contextmanager
def loading(kind: str, name: str) -> Iterator[None]:
    from transformers.utils.logging import set_tqdm_hook

    with _ONE_AT_A_TIME, naming(kind, name):
        # Downloads keep their progress bars; reading weights from disk needs none.
        hook = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
        try:
            yield
        finally:
            set_tqdm_hook(hook)


@contextmanager
def naming(kind: str, name: str) -> Iterator[None]:
    """Turns any failure into a `SetupError` that names the model and the fix."""
    if name.startswith((".", "~", os.sep)) and not Path(name).is_dir():
        raise SetupError(f"Could not load the {kind} {name!r}: there is no such folder.")
    # The hub's client overflows on a longer time-out, and people set one to mean "never".
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise SetupError(
            f"Could not load the {kind} {name!r}. Check the name; on a machine with no "
            f"network, download it elsewhere and give its folder instead. ({cause})"
        ) from error
