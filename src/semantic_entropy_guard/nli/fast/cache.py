"""Prepares each model's fast path once, however many processes ask for it at the same time."""

import hashlib
import logging
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from filelock import FileLock
from huggingface_hub import cached_assets_path, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

from semantic_entropy_guard.nli.fast import checksums
from semantic_entropy_guard.nli.loading import naming
from semantic_entropy_guard.nli.revisions import pinned_revision
from semantic_entropy_guard.nli.text_format import TextFormat

if TYPE_CHECKING:
    from semantic_entropy_guard.nli.fast.runtime import OnnxBackend

logger = logging.getLogger(__name__)

Kind = Literal["NLI model", "embedding model"]
MODEL_FILE = "model.onnx"
UNSUITABLE = 3  # the export's exit status where trying again would be no use
RECIPE = 3  # raise it when a change to the export should reach existing caches


class NoFastPath(Exception):
    """The model could not be prepared. It may still run with PyTorch."""


class Prepared(NamedTuple):
    format: TextFormat
    backend: OnnxBackend

    @classmethod
    def open(cls, folder: Path) -> Prepared:
        from semantic_entropy_guard.nli.fast.runtime import OnnxBackend

        return cls(TextFormat.load(folder), OnnxBackend(folder / MODEL_FILE))


def prepared_or[Slow](
    with_pytorch: Callable[[], Slow], kind: Kind, name: str, precision: str, device: str
) -> Prepared | Slow:
    """The fast path on a CPU that can have it, and otherwise what `with_pytorch` loads."""
    if device != "cpu" or not _onnx_runtime_version():
        return with_pytorch()
    try:
        return prepared(kind, name, precision)
    except NoFastPath as error:
        obstacle = str(error)
    model = with_pytorch()  # first, since one that doesn't load at all needs no warning
    logger.warning("%s has no fast path, and runs with PyTorch: %s", name, obstacle)
    return model


def prepared(kind: Kind, name: str, precision: str) -> Prepared:
    """Once it is prepared, this asks no server for anything."""
    try:
        folder = cached_assets_path("semantic-entropy-guard", "onnx", _key(kind, name, precision))
        ready = folder / "ready"
        if model := _open(ready):  # before the lock, which a read-only cache would refuse
            return model
        with FileLock(folder / "lock"):
            return _open(ready) or _prepare(kind, name, precision, ready)
    except OSError as error:
        raise NoFastPath(str(error)) from error


@cache
def _onnx_runtime_version() -> str | None:
    """`None` where it can't be imported, which is said once for all the models."""
    try:
        import onnxruntime
    except ImportError as error:
        logger.warning(
            "The models run with PyTorch, which is slower on a CPU than ONNX Runtime (%s). Run "
            "`pip install onnxruntime`, or use Python 3.14 if it has no build for this one.",
            error,
        )
        return None
    return str(onnxruntime.__version__)


def _key(kind: Kind, name: str, precision: str) -> str:
    """Changes when the weights do: a hub snapshot is named by revision, and a folder is read."""
    files = sorted([*Path(name).glob("*.*"), *Path(name).glob("[0-9]_*/*.*")])  # and its modules'
    # By content: two fine-tunes have files of one size, and an image may give all files one date.
    contents = [(file.name, checksums.of_file(file)) for file in files if file.is_file()]
    source = contents or pinned_revision(name) or _revision(kind, name)
    identity = (kind, source, precision, _onnx_runtime_version(), RECIPE)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:24]


def _revision(kind: Kind, name: str) -> str:
    with naming(kind, name):
        config = try_to_load_from_cache(name, "config.json")
        try:
            path = config if isinstance(config, str) else hf_hub_download(name, "config.json")
            return Path(path).parent.name
        except HfHubHTTPError as error:  # sentence-transformers knows other names and layouts
            refusal = str(error)
    raise NoFastPath(refusal)


def _open(ready: Path) -> Prepared | None:
    try:
        return Prepared.open(ready) if checksums.match(ready) else None
    except Exception:  # missing or damaged; the libraries' errors share no base class
        return None


def _prepare(kind: Kind, name: str, precision: str, ready: Path) -> Prepared:
    if (refusal := ready.with_name("unsuitable.txt")).exists():
        raise NoFastPath(refusal.read_text("utf-8"))
    if kind == "NLI model":
        TextFormat.of_judge(name)  # one that is no NLI model is refused before the wait
    logger.warning("Preparing %s for this CPU. This happens once, and takes about a minute.", name)
    # Each attempt has its own folder: an export can outlive a parent that was killed.
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=ready.parent))
    try:
        module = f"{__package__}.export"
        command = [sys.executable, "-P", "-m", module, kind, name, precision, str(draft)]
        export = subprocess.run(command, capture_output=True, check=False)
        if export.returncode:
            last_line = export.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            if export.returncode == UNSUITABLE:
                refusal.write_text(last_line, "utf-8")
            raise NoFastPath(last_line or f"the export ended with status {export.returncode}")
        checksums.write(draft)
        shutil.rmtree(ready, ignore_errors=True)
        draft.chmod(0o755)  # an image is often built by one user and run by another
        draft.rename(ready)
    finally:
        for leftover in ready.parent.glob("draft-*"):
            shutil.rmtree(leftover, ignore_errors=True)
    return Prepared.open(ready)
