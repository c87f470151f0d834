"""Controlled experiments that test the bounds on a model.

>>> from semantic_entropy_guard import protocols
>>> cell = protocols.closed_world(llm, facts=4).cells[0]  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from semantic_entropy_guard.protocols.figures import Experiment

if TYPE_CHECKING:
    from semantic_entropy_guard.protocols.experiments import closed_world, layers, pilot, stress

__all__ = ["Experiment", "closed_world", "layers", "pilot", "stress"]


def __getattr__(name: str) -> Any:
    """On first use, so that a report can read an experiment without importing PyTorch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.experiments"), name)
