"""LlamaIndex: an observing handler and an evaluator. Engines go to `guard.wrap`."""

from importlib.util import find_spec

from semantic_entropy_guard.errors import missing_extra

if not (find_spec("llama_index") and find_spec("llama_index.core")):
    raise ImportError(missing_extra("llamaindex"))

from semantic_entropy_guard.integrations.llamaindex.evaluator import SemanticEntropyEvaluator
from semantic_entropy_guard.integrations.llamaindex.shadow import ShadowHandler

__all__ = ["SemanticEntropyEvaluator", "ShadowHandler"]
