"""The engine on a GPU, with the default architecture and random weights. Needs no network.

It needs only torch, transformers and numpy: PYTHONPATH=src python -m benchmarks.gpu [DEVICE]
"""

import copy
import sys
import time
from types import SimpleNamespace

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DebertaV2ForSequenceClassification

from benchmarks.random_deberta import deberta_config
from semantic_entropy_guard.nli.backend import run_bucketed
from semantic_entropy_guard.nli.network import as_network
from semantic_entropy_guard.nli.torch_backend import TorchBackend


def main(data=None, device="cuda"):
    if device == "cuda" and not torch.cuda.is_available():
        print("\nSkipped the GPU benchmark: there is no CUDA device.")
        return
    on_gpu = device != "cpu"  # the CPU only tries the script out, on a few pairs
    torch.manual_seed(0)
    model = DebertaV2ForSequenceClassification(deberta_config()).eval()
    lengths = np.random.default_rng(0).lognormal(4, 0.45, 4096 if on_gpu else 8).clip(12, 400)
    ids = [torch.randint(1, 100_000, [int(length)]).tolist() for length in lengths]
    pairs = [SimpleNamespace(ids=row, type_ids=[0] * len(row)) for row in ids]
    expected = stock(model, ids[:32], 32)

    backend = TorchBackend(as_network(copy.deepcopy(model)), device)
    drift = np.abs(run_bucketed(backend, pairs[:32], 0) - expected).max()
    print(f"\n{backend.description}: logits are within {drift:.4f} of float32 on the CPU.")
    ours = seconds(run_bucketed, backend, pairs, 0)
    print(f"This engine: {len(pairs) / ours:.0f} pairs a second.")
    model.to(device)
    print(
        f"Times uqlm's batching (float32, 32 in order): {seconds(stock, model, ids, 32) / ours:.1f}"
    )
    model.to(torch.float16 if on_gpu else torch.float32)
    plain = min(seconds(stock, model, ids, size) for size in (64, 256))
    print(f"Times plain half precision (the better of 64 and 256 in order): {plain / ours:.1f}")


@torch.inference_mode()
def stock(model, ids, batch_size):
    logits = []
    for start in range(0, len(ids), batch_size):
        rows = [torch.tensor(row) for row in ids[start : start + batch_size]]
        batch = pad_sequence(rows, batch_first=True).to(model.device)
        logits.append(model(batch, attention_mask=(batch != 0).long()).logits.float().cpu())
    return torch.cat(logits).numpy()


def seconds(function, *arguments):
    """The best of three. Each function ends with a copy to the CPU, which waits for the GPU."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    main(None, *sys.argv[1:])
