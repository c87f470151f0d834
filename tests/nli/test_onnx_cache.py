import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from semantic_entropy_guard.nli import onnx_cache
from semantic_entropy_guard.nli.local import LocalJudge
from tests.nli.tiny import random_tokens, save_with_tokenizer, tiny_model


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_cache, "cached_assets_path", lambda *_: tmp_path / "cache")
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


def test_a_damaged_cache_is_rebuilt_once_for_all_who_wait(cache, tmp_path, monkeypatch):
    model, tokens = tiny_model("bert"), random_tokens(3, 9)
    folder = save_with_tokenizer(model, tmp_path / "model")
    (cache / "ready").mkdir()
    (cache / "ready" / "model.onnx").write_bytes(b"half a file")
    exports, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: exports.append(a) or run(*a, **k))

    with ThreadPoolExecutor(3) as pool:
        backends = list(pool.map(lambda _: onnx_cache.fast_backend(folder, "int8"), range(3)))

    assert len(exports) == 1
    assert not list(cache.glob("draft*"))
    expected = model(*torch.from_numpy(tokens)).logits.detach()
    for backend in backends:
        np.testing.assert_allclose(backend.logits(tokens), expected, atol=0.1)


def test_new_weights_in_a_folder_are_prepared_anew(tmp_path):
    before = onnx_cache._key(save_with_tokenizer(tiny_model(seed=0), tmp_path), "int8")
    assert before == onnx_cache._key(str(tmp_path), "int8")
    assert before != onnx_cache._key(save_with_tokenizer(tiny_model(seed=1), tmp_path), "int8")


def test_without_a_usable_cache_pytorch_takes_over(tmp_path, monkeypatch, caplog):
    def read_only(*_):
        raise PermissionError("read-only file system")

    monkeypatch.setattr(onnx_cache, "cached_assets_path", read_only)
    judge = LocalJudge(save_with_tokenizer(tiny_model(), tmp_path), device="cpu")
    assert judge.backend.description == "PyTorch on cpu, float32"
    assert judge.judge([("the shop is open", "the shop is closed")]).sum() == pytest.approx(1)
    assert "read-only file system" in caplog.text
