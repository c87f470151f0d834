"""Choosing and sharing a GPU. PyTorch is told that there is one; none is used."""

import os
from contextlib import nullcontext

import pytest
import torch

from semantic_entropy_guard import SetupError
from semantic_entropy_guard.nli import devices, local, models, torch_backend
from semantic_entropy_guard.nli.network import as_network
from tests.nli.tiny import random_tokens, tiny_model


@pytest.fixture(autouse=True)
def visible_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_GPU_DRIVERS", [os.devnull])
    monkeypatch.setattr(devices, "_gpu_process", [])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


def test_a_gpu_that_cannot_compute_gives_way_to_the_cpu(monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch, "ones", fail)
    assert devices.best_device() == "cpu" and "no kernel image" in caplog.text


def test_a_forked_process_loads_its_models_again_on_the_cpu(monkeypatch, caplog):
    class Judge:
        def __init__(self, name):
            self.device = devices.best_device()

    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
    monkeypatch.setattr(local, "LocalJudge", Judge)
    monkeypatch.setattr(models, "_settled", lambda model: model)
    shared = models.Models("a-judge-on-a-gpu", None)
    assert shared.load()[0].device == "cuda"
    devices._gpu_process[0] = os.getppid()  # as a child finds it
    assert shared.load()[0].device == "cpu" and "spawn" in caplog.text
    with pytest.raises(SetupError, match="spawn"), devices.running_on("cuda"):
        pass


def test_a_backend_loads_and_runs_in_its_devices_turn(monkeypatch):
    turns = []
    monkeypatch.setattr(
        torch_backend, "running_on", lambda device: nullcontext(turns.append(device))
    )
    torch_backend.TorchBackend(as_network(tiny_model()), "cpu").logits(random_tokens(1, 5))
    assert turns == ["cpu", "cpu"]


def test_models_take_turns_on_a_gpu_and_leave_out_cudnn_attention():
    with devices.running_on("mps"):
        assert devices._gpu_turn.locked()
    with devices.running_on("cuda"):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()
