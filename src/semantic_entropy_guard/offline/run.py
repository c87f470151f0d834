"""Takes a job from its file to its output, past what an earlier run has done."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

from semantic_entropy_guard.files.out import require_not_input
from semantic_entropy_guard.files.row import BadRow
from semantic_entropy_guard.offline.job import Job, Scored
from semantic_entropy_guard.offline.output import opened
from semantic_entropy_guard.serving.cluster import Resources


def outcomes(
    job: Job, out: Path | None, on_ray: Resources | None
) -> closing[Generator[Scored | BadRow]]:
    """Every row's, in order. A verdict is in `out` by the time it is given."""
    return closing(_outcomes(job, out, on_ray))


def _outcomes(job: Job, out: Path | None, on_ray: Resources | None) -> Generator[Scored | BadRow]:
    out = out and out.expanduser()
    servers = job.checker.scoring.models.servers
    if on_ray and job.file.exists() and not (job.file.is_file() or job.file.is_dir()):
        raise ValueError(f"--ray needs a file that can be read again, which {job.file} is not.")
    if not (rows := _unless_empty(job.rows())):
        raise ValueError(f"{job.file} has no rows.")
    require_not_input(out, [job.file])
    with ExitStack() as stack:
        output, done = out and stack.enter_context(opened(out)), 0
        for outcome in output.done(job, rows) if output else ():
            done += 1
            yield outcome
        if not (rows := _unless_empty(rows)):
            return
        if on_ray:
            from semantic_entropy_guard.offline.on_ray import scored_on_ray

            scored = scored_on_ray(job, done, on_ray, needs_model="nli" not in servers)
        else:
            scored = job.scored(rows)
        for outcome in stack.enter_context(closing(scored)):
            if output and isinstance(outcome, Scored):
                output.write(outcome.line)
            yield outcome


def _unless_empty[Item](rows: Iterator[Item]) -> Iterator[Item] | None:
    return next((chain([first], rows) for first in rows), None)
