"""Withholds a language model's guesses before they reach a user."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semantic_entropy_guard.agents.rules import ToolRule as ToolRule
    from semantic_entropy_guard.calibration.fit import calibrate as calibrate
    from semantic_entropy_guard.calibration.stored import Calibration as Calibration
    from semantic_entropy_guard.calibration.threshold import NotEnoughData as NotEnoughData
    from semantic_entropy_guard.errors import HallucinationError as HallucinationError
    from semantic_entropy_guard.errors import SetupError as SetupError
    from semantic_entropy_guard.files.settings import load_settings as load_settings
    from semantic_entropy_guard.guard import SemanticEntropyGuard as SemanticEntropyGuard
    from semantic_entropy_guard.integrations.writer import LLMJudge as LLMJudge
    from semantic_entropy_guard.rag.estimate.proxy import calibrate_proxy as calibrate_proxy
    from semantic_entropy_guard.rag.retrieval_audit import audit_retrieval as audit_retrieval
    from semantic_entropy_guard.rag.stored import Audit as Audit
    from semantic_entropy_guard.record.log import Log as Log
    from semantic_entropy_guard.sampling.policy import Sampling as Sampling
    from semantic_entropy_guard.verdict import Guarded as Guarded
    from semantic_entropy_guard.verdict import Verdict as Verdict
    from semantic_entropy_guard.verifier.protocol import Reading as Reading

# Imported on first use: the frameworks take seconds to load, and `seguard --help` needs none.
_MODULES = {
    "Audit": "rag.stored",
    "Calibration": "calibration.stored",
    "Guarded": "verdict",
    "HallucinationError": "errors",
    "LLMJudge": "integrations.writer",
    "Log": "record.log",
    "NotEnoughData": "calibration.threshold",
    "Reading": "verifier.protocol",
    "Sampling": "sampling.policy",
    "SemanticEntropyGuard": "guard",
    "SetupError": "errors",
    "ToolRule": "agents.rules",
    "Verdict": "verdict",
    "audit_retrieval": "rag.retrieval_audit",
    "calibrate": "calibration.fit",
    "calibrate_proxy": "rag.estimate.proxy",
    "load_settings": "files.settings",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("semantic-entropy-guard")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
