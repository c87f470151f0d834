"""Audits pipelines, and keeps the progress until that is done."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.rag.inputs.plan import Plan
from semantic_entropy_guard.rag.run.journal import Journal
from semantic_entropy_guard.rag.run.progress import Display
from semantic_entropy_guard.rag.run.schedule import Schedule
from semantic_entropy_guard.rag.run.worker import Pipeline, Worker
from semantic_entropy_guard.rag.stored import Audit

# The last audit without a file that was interrupted, as in a notebook, and its pipelines.
_interrupted: dict[tuple[int, ...], tuple[Journal, Sequence[Pipeline]]] = {}


def run_audit(
    pipelines: Sequence[Pipeline],
    plan: Plan,
    checker: Checker,
    *,
    resume: str | PathLike[str] | None,
    progress: bool,
) -> Audit:
    same = tuple(id(pipeline.target) for pipeline in pipelines)
    if resume is None:
        journal = _interrupted[same][0] if same in _interrupted else Journal(None)
        _interrupted.clear()
        _interrupted[same] = journal, pipelines
    else:
        journal = Journal(Path(resume).expanduser())
    audit = Schedule(Worker(pipelines, plan, checker, journal), Display(quiet=not progress)).run()
    if resume is None:
        _interrupted.pop(same, None)
    journal.discard()
    return audit


def named(pipelines: object) -> Mapping[str, object]:
    """One pipeline, a list of them, or a dictionary of them by name."""
    if isinstance(pipelines, list | tuple):
        pipelines = {f"pipeline {number}": one for number, one in enumerate(pipelines, start=1)}
    if not isinstance(pipelines, Mapping):
        return {"pipeline": pipelines}
    if not pipelines:
        raise SetupError("There is no pipeline to audit.")
    return {str(name): one for name, one in pipelines.items()}
