"""What the models run on. Importing PyTorch takes seconds, so it is asked only where it must be."""

import os
import sys
from pathlib import Path

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")  # CUDA, Jetson, ROCm, WSL


def best_device() -> str:
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def cpu_threads() -> int:
    """OMP_NUM_THREADS, as for PyTorch, or else the cores that this process or container may use."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    from joblib import cpu_count

    return int(cpu_count(only_physical_cores=True))
