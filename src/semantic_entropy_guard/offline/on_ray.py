"""Scores a job on Ray Data.

One task on this node reads the file, so that no other node needs it, and every format and fault
reads as it does without Ray. Ray spreads its chunks over the workers, repeats those of a worker
that dies, and hands each back once, in order.
"""

import logging
import os
import pickle
import warnings
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow
import ray.data
from pydantic import SecretStr

from semantic_entropy_guard.files.row import BadRow
from semantic_entropy_guard.nli.tei import TOKEN_VARIABLE, read_token
from semantic_entropy_guard.offline.job import Job, Scored
from semantic_entropy_guard.serving.cluster import Resources, connected

_ROWS_A_CHUNK = 32


def scored_on_ray(
    job: Job, skip: int, resources: Resources, *, needs_model: bool
) -> Generator[Scored | BadRow]:
    """What `job.scored` gives, for the rows after the first `skip`."""
    job = replace(job, file=job.file.absolute())  # a copy, without this process's checker
    with connected(resources):
        replicas, gpus = resources.settled(needs_model=needs_model)
        _configure(ray.data.DataContext.get_current())
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        chunks = ray.data.from_items([{"skip": skip}]).map_batches(
            partial(_read, job), num_cpus=0, label_selector=here
        )
        scored = chunks.map_batches(
            _Worker,
            fn_constructor_args=[job, SecretStr(read_token() or "")],
            compute=ray.data.ActorPoolStrategy(size=replicas),
            batch_size=1,  # chunk
            batch_format="pyarrow",
            num_cpus=1,
            num_gpus=gpus,
        )
        for batch in scored.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            yield from _unpacked(batch)


def _configure(context: Any) -> None:
    context.execution_options.preserve_order = True
    context.target_max_block_size = 1  # each chunk goes out at once, as a block of its own
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "The minimum number of concurrent actors")  # a short file


def _read(job: Job, batch: Any) -> Iterator[pyarrow.Table]:
    rows = _with_error(islice(job.rows(), int(batch["skip"][0]), None))
    while chunk := list(islice(rows, _ROWS_A_CHUNK)):
        yield _packed(chunk)


class _Worker:
    def __init__(self, job: Job, token: SecretStr) -> None:
        self._job = job
        if token:
            os.environ[TOKEN_VARIABLE] = token.get_secret_value()

    def __call__(self, batch: pyarrow.Table) -> pyarrow.Table:
        return _packed(list(_with_error(self._job.scored(_unpacked(batch)))))


def _with_error(items: Iterable[Any]) -> Iterator[Any]:
    """An error travels as the last item: the rows before it arrive, and its message stays plain."""
    try:
        yield from items
    except (OSError, ValueError) as error:
        yield error


def _packed(items: list[Any]) -> pyarrow.Table:
    """Rows have no fixed schema: an id or an answer may be of any type."""
    return pyarrow.table({"items": [pickle.dumps(items)]})


def _unpacked(batch: pyarrow.Table) -> Iterator[Any]:
    for packed in batch["items"].to_pylist():
        for item in pickle.loads(packed):
            if isinstance(item, Exception):
                raise item
            yield item
