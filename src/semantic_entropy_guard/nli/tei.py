"""What server and client agree on: Text Embeddings Inference's protocol, and the token."""

import os
import re
from ipaddress import ip_address
from typing import Any

from pydantic import BaseModel, Field

from semantic_entropy_guard.errors import SetupError

TOKEN_VARIABLE = "SEGUARD_TOKEN"
LENGTH_HEADER = "seguard-answer-length"  # ours alone: short answers go first
MAX_REQUEST_BYTES = 2_000_000  # TEI's default, which its /info doesn't report
_PADDING_FAILS_IN = ("1.9.0", "1.9.1", "1.9.2", "1.9.3")


class Info(BaseModel, frozen=True):
    """The part of GET /info that a client needs. The defaults are TEI's."""

    model_id: str
    model_type: dict[str, Any] = {}
    max_client_batch_size: int = Field(default=32, ge=1)
    max_input_length: int = 512
    version: str = ""
    embedder_id: str | None = None  # ours alone: a TEI server has only one model
    has_verifier: bool = False  # ours alone too


def known_fault(info: Info, error: str) -> str:
    """What to add to the message of an error that a release of TEI is known for."""
    is_affected = info.version in _PADDING_FAILS_IN and "deberta" in info.model_id.lower()
    if not (is_affected or "shape mismatch in broadcast_mul" in error):
        return ""
    return (
        "; Text Embeddings Inference 1.9.0 to 1.9.3 can't run DeBERTa on texts of different "
        "lengths at once: upgrade it, or use `seguard serve`"
    )


def read_token(given: str | None = None) -> str | None:
    """The given token, or else the environment's."""
    token = (given or os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not re.fullmatch(r"[!-~]*", token):  # an HTTP library would refuse it, and quote it
        raise SetupError(f"The token ({TOKEN_VARIABLE}) must be ASCII text without spaces.")
    return token or None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
