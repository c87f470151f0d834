import numpy as np
import pytest
import torch

from semantic_entropy_guard.nli.deberta import LeanDeberta
from semantic_entropy_guard.nli.devices import best_device
from semantic_entropy_guard.nli.network import as_network
from semantic_entropy_guard.nli.torch_backend import TorchBackend
from tests.nli.tiny import random_tokens, tiny_model

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs an Apple GPU")


def stock_logits(model, tokens):
    ids, mask, _ = torch.from_numpy(tokens)
    with torch.no_grad():
        return model(ids, attention_mask=mask).logits.numpy()


@pytest.mark.parametrize("length", [1, 7, 130, 512])  # past 128, distances share table rows
@pytest.mark.parametrize(
    ("device", "tolerance"),
    [
        ("cpu", 1e-4),
        pytest.param("cuda", 0.03, marks=needs_cuda),
        pytest.param("mps", 1e-3, marks=needs_mps),
    ],
)
def test_the_lean_network_computes_what_the_stock_one_does(device, tolerance, length):
    model, tokens = tiny_model(), random_tokens(3, length)
    expected = stock_logits(model, tokens)
    network = as_network(model)
    assert isinstance(network, LeanDeberta)
    np.testing.assert_allclose(
        TorchBackend(network, device).logits(tokens), expected, atol=tolerance
    )


def test_half_precision_stays_finite_with_padding():
    model, tokens = tiny_model(), random_tokens(6, 20)
    expected = stock_logits(model, tokens)
    with torch.no_grad():
        found = as_network(model).half()(*torch.from_numpy(tokens))[0]
    np.testing.assert_allclose(found.float(), expected, atol=0.03)


@needs_cuda
def test_cuda_is_chosen_and_runs_in_half_precision():
    backend = TorchBackend(as_network(tiny_model()), best_device())
    assert backend.description == "PyTorch on cuda, float16"


@needs_cuda
def test_a_real_shortage_of_gpu_memory_is_survived():
    backend, tokens = TorchBackend(as_network(tiny_model()), "cuda"), random_tokens(256, 512)
    expected = backend.logits(tokens[:, :4])
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 2**28
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        found = backend.logits(tokens)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert backend.max_batch_tokens < tokens[0].size
    np.testing.assert_allclose(found[:4], expected, atol=0.03)


class SmallMemory(torch.nn.Module):
    def __init__(self, pairs):
        super().__init__()
        self.pairs = pairs

    def forward(self, ids, mask, segments):
        if len(ids) > self.pairs:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return (ids[:, :3].float(),)


def test_batches_shrink_after_running_out_of_memory():
    backend, tokens = TorchBackend(SmallMemory(pairs=2), "cpu"), random_tokens(9, 20)
    np.testing.assert_array_equal(backend.logits(tokens), tokens[0, :, :3])
    assert backend.max_batch_tokens <= 2 * 20


def test_one_pair_that_does_not_fit_is_an_error():
    with pytest.raises(torch.OutOfMemoryError):
        TorchBackend(SmallMemory(pairs=0), "cpu").logits(random_tokens(2, 5))
