"""What happened in one request, in no framework's terms, and what follows from it.

An integration notes its framework's events in a `Trace`, and lists the `Part`s of what is about to
be delivered. `Provenance` works out which model runs wrote them, and `verdicts` has those checked.
"""

from semantic_entropy_guard.trace.events import ModelRun, Trace
from semantic_entropy_guard.trace.lineage import Lineage
from semantic_entropy_guard.trace.provenance import Answer, Part, Provenance, Role

__all__ = ["Answer", "Lineage", "ModelRun", "Part", "Provenance", "Role", "Trace"]
