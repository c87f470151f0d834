"""Which models a server hosts."""

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models


def hosted_models(nli: str | None, embedder: str | None) -> Models:
    """`None` stands for the default, and "none" for no embedder, as on the command line."""
    embedder = DEFAULT_EMBEDDER if embedder is None else embedder
    models = Models(
        DEFAULT_NLI if nli is None else nli, None if embedder.lower() == "none" else embedder
    )
    if models.servers:
        raise SetupError("A server runs its models itself: give their names or folders, not a URL.")
    return models
