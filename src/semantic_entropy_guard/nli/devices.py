"""What the models run on. Importing PyTorch takes seconds, so it is asked only where it must be."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from semantic_entropy_guard.errors import SetupError

logger = logging.getLogger(__name__)

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")  # CUDA, Jetson, ROCm, WSL
_AFTER_A_FORK = (
    "The guard's models used the GPU before this process was forked, and a GPU can't follow a fork"
)
_FORK_FIX = "Check no answer before the fork, or start workers with spawn."

_gpu_turn = threading.Lock()
_gpu_process: list[int] = []  # the first that used a GPU


def best_device() -> str:
    """The GPU, if one is there and can compute. Otherwise the CPU."""
    if gpu_forks():
        logger.warning("%s, so here they run on the CPU. %s", _AFTER_A_FORK, _FORK_FIX)
        return "cpu"
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return "cpu"
    import torch

    if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
        return "cpu"
    device = "cuda" if torch.cuda.is_available() else "mps"
    try:  # it may be too old for this PyTorch, full, or another process's alone
        with running_on(device):
            ones = torch.ones(2, 2, device=device)
            (ones @ ones).cpu()
    except Exception as error:
        logger.warning("The GPU can't be used, so the guard's models run on the CPU: %s", error)
        return "cpu"
    return device


def gpu_forks() -> int:
    """0, or this process's id if it was forked from one whose models had used a GPU."""
    return os.getpid() if _gpu_process and _gpu_process[0] != os.getpid() else 0


@contextmanager
def running_on(device: str) -> Iterator[None]:
    """Around all of a model's work on a device. The models take turns, or MPS would crash."""
    if device == "cpu":
        yield
        return
    if gpu_forks():
        raise SetupError(f"{_AFTER_A_FORK}. {_FORK_FIX}")
    from torch.nn.attention import SDPBackend, sdpa_kernel

    _gpu_process[:] = [os.getpid()]
    # All but cuDNN's, which is compiled anew for each length of text.
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with _gpu_turn, sdpa_kernel(kernels) if device.startswith("cuda") else nullcontext():
        yield


def cpu_threads() -> int:
    """OMP_NUM_THREADS, as for PyTorch, or else the cores that this process or container may use."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    from joblib import cpu_count

    return int(cpu_count(only_physical_cores=True))
