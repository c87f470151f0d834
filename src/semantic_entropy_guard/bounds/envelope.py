"""What a RAG pipeline can carry, and the error that follows."""

from semantic_entropy_guard.bounds.checks import require_cardinality, require_share
from semantic_entropy_guard.errors import require_number


def effective_capacity_bits(
    *,
    entropy_bits: float,
    retrieved_bits: float,
    added_bits: float,
    context_bits: float,
    known_bits: float,
) -> float:
    """C_eff = min(H(F), I(F;R) + C_tr|R, C_ctx + C_known).

    Args:
        added_bits: What the model knows beyond what was retrieved.
        known_bits: What it knows beyond its context. Without this term, a model that is always
            right from memory would be given a floor near 1.
    """
    for name, bits in dict(locals()).items():
        require_number(name, bits, 0)
    return min(entropy_bits, retrieved_bits + added_bits, context_bits + known_bits)


def unanswerable_floor(unanswerable: float, cardinality: int, coverage: float = 1.0) -> float:
    """The least error among answered questions, if this share can be got right only by luck."""
    require_number("unanswerable", unanswerable, 0, 1)
    require_cardinality(cardinality)
    require_share("coverage", coverage)
    return max(0.0, 1 - (1 - unanswerable) / coverage) * (1 - 1 / cardinality)
