"""The revisions of the default models, so that a change on the hub can't change a verdict."""

_PINNED = {
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    # The writers of the demo and the examples.
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
}


def pinned_revision(name: str) -> str | None:
    """`None` for any other model, which follows its main branch."""
    return _PINNED.get(name)
