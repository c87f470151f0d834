import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from huggingface_hub.constants import HF_HOME

from semantic_entropy_guard.nli.embedder import LocalEmbedder, load_sentence_model
from semantic_entropy_guard.nli.fast import cache as fast
from semantic_entropy_guard.nli.local import LocalJudge
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER
from tests.nli.tiny import random_tokens, save_with_tokenizer, tiny_model


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(fast, "cached_assets_path", lambda *_: tmp_path / "cache")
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
        backends = list(
            pool.map(lambda _: fast.prepared("NLI model", folder, "int8").backend, range(3))
        )

    assert len(exports) == 1
    assert fast._open(cache / "ready")
    assert not list(cache.glob("draft*"))
    expected = model(*torch.from_numpy(tokens)).logits.detach()
    for backend in backends:
        np.testing.assert_allclose(backend.logits(tokens), expected, atol=0.1)


def test_a_copy_that_loads_but_has_other_weights_is_not_used(tmp_path):
    key = fast._key("embedding model", DEFAULT_EMBEDDER, "int8")
    fast.prepared("embedding model", DEFAULT_EMBEDDER, "int8")
    ready = fast.cached_assets_path("semantic-entropy-guard", "onnx", key) / "ready"
    copy = shutil.copytree(ready, tmp_path / "ready")
    assert fast._open(copy)
    weights = copy / "model.onnx.data"
    before = weights.stat()
    with weights.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(bytes(4096))
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fast.Prepared.open(copy) and fast._open(copy) is None


def test_two_folders_whose_files_have_the_same_sizes_and_dates_do_not_share_a_copy(tmp_path):
    folders = [save_with_tokenizer(tiny_model(seed=n), tmp_path / str(n)) for n in range(2)]
    for file in tmp_path.glob("*/*"):
        os.utime(file, (0, 0))
    assert len({fast._key("NLI model", folder, "int8") for folder in folders}) == 2


def test_new_weights_in_a_folder_are_prepared_anew(tmp_path):
    before = fast._key("NLI model", save_with_tokenizer(tiny_model(seed=0), tmp_path), "int8")
    assert before == fast._key("NLI model", str(tmp_path), "int8")
    assert before != fast._key(
        "NLI model", save_with_tokenizer(tiny_model(seed=1), tmp_path), "int8"
    )


def test_without_a_usable_cache_pytorch_takes_over(tmp_path, monkeypatch, caplog):
    def read_only(*_):
        raise PermissionError("read-only file system")

    monkeypatch.setattr(fast, "cached_assets_path", read_only)
    judge = LocalJudge(save_with_tokenizer(tiny_model(), tmp_path), device="cpu")
    assert judge.backend.description == "PyTorch on cpu, float32"
    assert judge.judge([("the shop is open", "the shop is closed")]).sum() == pytest.approx(1)
    assert "read-only file system" in caplog.text


def test_without_onnx_runtime_pytorch_takes_over_and_says_so_once(tmp_path):
    script = (
        "import sys; sys.modules['onnxruntime'] = None; "
        "from semantic_entropy_guard.nli.local import LocalJudge; "
        "print({LocalJudge(sys.argv[1], device='cpu').backend.description for _ in range(2)})"
    )
    command = [sys.executable, "-c", script, save_with_tokenizer(tiny_model(), tmp_path)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.stdout == "{'PyTorch on cpu, float32'}\n"
    assert run.stderr.count("pip install onnxruntime") == 1


def test_the_prepared_embedder_gives_the_librarys_vectors(default_judge, caplog):
    texts = ["PARIS", "", "The refund window is 30 days.", "巴黎 🦒", "A long text goes on. " * 200]
    found = LocalEmbedder(DEFAULT_EMBEDDER, device="cpu").embed(texts)
    expected = load_sentence_model(DEFAULT_EMBEDDER, "cpu").encode(texts)
    assert "no fast path" not in caplog.text
    np.testing.assert_allclose(np.inner(found, found), np.inner(expected, expected), atol=0.02)
    assert (found * expected).sum(axis=1).min() > 0.99


@pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="needs no GPU")
def test_prepared_models_start_without_pytorch_a_network_or_a_device_id(default_judge, tmp_path):
    script = (
        "import sys; from semantic_entropy_guard import SemanticEntropyGuard; "
        "guard = SemanticEntropyGuard(); "
        "verdict = guard.score(question='Where?', answer='Rome', samples=['Oslo']); "
        "print(verdict.status, {'torch', 'transformers'} & set(sys.modules))"
    )
    homes = {"HF_HOME": HF_HOME, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    offline = os.environ | homes | {"HF_HUB_OFFLINE": "1"}
    offline.pop("ORT_DISABLE_TELEMETRY")
    run = subprocess.run(
        [sys.executable, "-c", script], env=offline, capture_output=True, text=True
    )
    assert (run.stdout, run.stderr) == ("flagged set()\n", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("status", "attempts"), [(fast.UNSUITABLE, 1), (-9, 2)])
def test_only_an_export_that_might_work_is_tried_again(
    cache, tmp_path, monkeypatch, status, attempts
):
    folder, exports = save_with_tokenizer(tiny_model(), tmp_path / "model"), []
    failure = subprocess.CompletedProcess([], status, stderr=b"noise\nthe cause\n")
    monkeypatch.setattr(subprocess, "run", lambda *a, **_: exports.append(a) or failure)
    for _ in range(2):
        with pytest.raises(fast.NoFastPath, match=r"^the cause$"):
            fast.prepared("NLI model", folder, "int8")
    assert len(exports) == attempts


FORKING = """
import os, signal, sys
from semantic_entropy_guard import SemanticEntropyGuard

guard = SemanticEntropyGuard()
ask = lambda: guard.score(question="Where?", answer="Rome", samples=["in Rome", "Oslo"]).risk
before = ask()
if os.fork() == 0:
    signal.alarm(60)
    sys.exit(abs(ask() - before) > 1e-4)
print(os.wait()[1])
"""


@pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="needs no GPU")
def test_a_worker_forked_after_loading_checks_answers_and_exits(default_judge):
    threaded = os.environ | {"OMP_NUM_THREADS": "2"}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING]
    run = subprocess.run(command, env=threaded, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("0\n", "")
