"""Shadow mode's one rule, in any framework: every answer gets a verdict, and nothing raises."""

from collections.abc import Callable

from semantic_entropy_guard.sampling.background import Background
from semantic_entropy_guard.sampling.failures import without_keys


def check_later(
    background: Background, judge: Callable[[], object], give_up: Callable[[str], object]
) -> None:
    """`give_up` takes the cause, and records the answer as unverified."""

    def check() -> None:
        try:
            judge()
        except Exception as error:
            give_up(f"{type(error).__name__}: {without_keys(str(error)).rstrip('.')}")

    if not background.submit(check):
        give_up("too many checks were already waiting")
