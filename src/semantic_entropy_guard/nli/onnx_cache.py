"""Prepares each model's fast path once, however many processes ask for it at the same time."""

import hashlib
import logging
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import onnxruntime
from filelock import FileLock
from huggingface_hub import cached_assets_path
from transformers.utils.hub import cached_file

from semantic_entropy_guard.nli.onnx_backend import OnnxBackend

logger = logging.getLogger(__name__)
_RECIPE = 1  # raise it when a change to the export should reach existing caches


class NoFastPath(Exception):
    """The model could not be prepared. It can still run with PyTorch."""


def fast_backend(name: str, precision: str) -> OnnxBackend:
    try:
        folder = cached_assets_path("semantic-entropy-guard", "onnx", _key(name, precision))
        path = folder / "ready" / "model.onnx"
        if backend := _open(path):  # before the lock, which a read-only cache would refuse
            return backend
        with FileLock(folder / "lock"):
            return _open(path) or _prepare(name, precision, path)
    except OSError as error:
        raise NoFastPath(str(error)) from error


def _key(name: str, precision: str) -> str:
    """Changes when the weights do: a hub snapshot is named by revision, and a folder is read."""
    folder = Path(str(cached_file(name, "config.json"))).parent.resolve()
    files = sorted(folder.glob("*.*")) if Path(name).is_dir() else []
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    identity = (folder.name, stamps, precision, onnxruntime.__version__, _RECIPE)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:24]


def _open(path: Path) -> OnnxBackend | None:
    try:
        return OnnxBackend(path)
    except Exception:  # missing or damaged; ONNX Runtime's errors share no base class
        return None


def _prepare(name: str, precision: str, path: Path) -> OnnxBackend:
    logger.warning("Preparing %s for this CPU. This happens once, and takes under a minute.", name)
    # Each attempt has its own folder: an export can outlive a parent that was killed.
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=path.parent.parent), path.name)
    try:
        command = [sys.executable, "-P", "-m", f"{__package__}.onnx_export", name, precision, draft]
        export = subprocess.run(list(map(str, command)), capture_output=True, check=False)
        if export.returncode:
            last_line = export.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise NoFastPath(last_line or f"the export ended with status {export.returncode}")
        shutil.rmtree(path.parent, ignore_errors=True)
        draft.parent.chmod(0o755)  # an image is often built by one user and run by another
        draft.parent.rename(path.parent)
    finally:
        for leftover in path.parent.parent.glob("draft-*"):
            shutil.rmtree(leftover, ignore_errors=True)
    return OnnxBackend(path)
