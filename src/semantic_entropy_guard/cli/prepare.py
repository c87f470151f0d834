"""`seguard prepare`."""

from semantic_entropy_guard.cli import options


def prepare(
    nli: options.Nli = None, embedder: options.Embedder = None, verifier: options.Verifier = None
) -> None:
    """Download and prepare the models now, as in an image build."""
    from semantic_entropy_guard.checking.settings import build_checker
    from semantic_entropy_guard.checking.warm_up import warm_up
    from semantic_entropy_guard.cli import display

    settings = options.guard_settings(nli=nli, embedder=embedder, verifier=verifier)
    with display.working(display.LOADING):
        warm_up(build_checker(**settings).scoring)
    display.show("The models are ready. From this cache they need no network.")
