"""Notices damage to a prepared model. ONNX Runtime would load it, and give wrong results."""

import json
from pathlib import Path

import xxhash

_LIST = "checksums.json"


def of_file(path: Path) -> str:
    """XXH3, because every start reads all the weights, and a cryptographic hash would slow it."""
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def write(folder: Path) -> None:
    files = [path for path in folder.rglob("*") if path.is_file()]
    listed = {path.relative_to(folder).as_posix(): of_file(path) for path in files}
    (folder / _LIST).write_text(json.dumps(listed), "utf-8")


def match(folder: Path) -> bool:
    """Raises if the list or a file is missing."""
    listed = json.loads((folder / _LIST).read_bytes())
    return all(of_file(folder / name) == checksum for name, checksum in listed.items())
