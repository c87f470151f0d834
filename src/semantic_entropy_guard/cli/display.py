"""What people read in the terminal. Text from a file or a model is never read as markup."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import AbstractContextManager

from rich import box
from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Table
from rich.text import Text

from semantic_entropy_guard.cli.escaping import one_line
from semantic_entropy_guard.verdict import Status, Verdict

LOADING = "Loading the models (the first run downloads and prepares them)"
_COLOURS = {Status.PASSED: "green", Status.FLAGGED: "red", Status.UNVERIFIED: "yellow"}


def show(*parts: RenderableType) -> None:
    console = Console()
    for part in parts:
        console.print(_cell(part), soft_wrap=isinstance(part, str))


def working(message: str) -> AbstractContextManager[object]:
    return Console(stderr=True).status(_cell(message))


def tracked[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The items to score, with a progress bar on stderr where that is a terminal."""
    console = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        disable=not console.is_terminal,
        transient=True,
        redirect_stdout=Console().is_terminal,  # a pipe must keep getting the results
    ) as bar:
        task = bar.add_task(LOADING, total=len(items) if isinstance(items, Sized) else None)
        for item in items:
            yield item
            bar.update(task, description="Scoring", advance=1)


def table(headings: Iterable[str], rows: Iterable[Iterable[RenderableType]]) -> Table:
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        result.add_column(heading, overflow="fold")
    for row in rows:
        result.add_row(*map(_cell, row))
    return result


def facts(rows: dict[str, RenderableType]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in rows.items():
        grid.add_row(name, _cell(value))
    return grid


def status_of(verdict: Verdict) -> Text:
    """The status in its colour, and the figures that were measured."""
    figures = [f"  {k} {v:.2f}" for k, v in verdict.summary().items() if isinstance(v, float)]
    return Text.assemble((verdict.status, f"bold {_COLOURS.get(verdict.status, 'cyan')}"), *figures)


def meanings_of(verdict: Verdict) -> Table:
    """Every sample under its meaning. The delivered answer's meaning is the first."""
    rows = [
        (str(number), f"{cluster.probability:.0%}", str(count), text)
        if position == 0
        else ("", "", str(count), text)
        for number, cluster in enumerate(verdict.clusters, start=1)
        for position, (text, count) in enumerate(Counter(cluster.texts).items())
    ]
    return table(("Meaning", "Share", "Times", "The answer and its samples"), rows)


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def _cell(value: RenderableType) -> RenderableType:
    return Text(one_line(value)) if isinstance(value, str) else value
