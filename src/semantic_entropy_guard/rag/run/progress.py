"""What an audit tells its user on stderr while it runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn


class Display:
    def __init__(self, *, quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True, emoji=False)

    @contextmanager
    def bar(self, total: int, done: int, label: str = "Auditing") -> Iterator[Callable[[], None]]:
        """Yields the function that counts one more question."""
        console = self._console
        with Progress(
            label,
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=console,
            disable=console.quiet or not (console.is_terminal or console.is_jupyter),
            transient=True,
            redirect_stdout=False,
        ) as progress:
            task = progress.add_task("", total=total, completed=done)
            yield lambda: progress.advance(task)
