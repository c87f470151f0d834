"""What each provider's client does differently. Knows no framework."""

from semantic_entropy_guard.integrations.providers.table import (
    QUIRKS,
    Quirk,
    prepare_sample,
    traits_of,
)

__all__ = ["QUIRKS", "Quirk", "prepare_sample", "traits_of"]
