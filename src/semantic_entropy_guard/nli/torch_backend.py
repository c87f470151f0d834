"""Runs the network with PyTorch: on a GPU, or on a CPU where there is no fast path."""

import numpy as np
import torch
from numpy.typing import NDArray

from semantic_entropy_guard.nli.backend import Tokens
from semantic_entropy_guard.nli.devices import running_on


class TorchBackend:
    def __init__(self, network: torch.nn.Module, device: str, *, exact: bool = False) -> None:
        self._device = torch.device(device)
        half = self._device.type == "cuda" and not exact
        with running_on(device):
            self._network = network.to(self._device, torch.float16 if half else torch.float32)
        self.description = f"PyTorch on {device}, {'float16' if half else 'float32'}"
        on_cpu = self._device.type == "cpu"
        self.max_batch_tokens = 2048 if on_cpu else 32_768
        self.max_padding_tokens = 64 if on_cpu else 4096

    def logits(self, tokens: Tokens) -> NDArray[np.float32]:
        try:
            return np.asarray(self._run(tokens)[0].float().cpu())
        except RuntimeError as error:  # MPS has no error type of its own for this
            if "out of memory" not in str(error) or tokens.shape[1] == 1:
                raise
        # Out here, because the exception kept the failed batch's memory alive.
        self.max_batch_tokens = min(self.max_batch_tokens, tokens[0].size // 2)
        return np.concatenate([self.logits(half) for half in np.array_split(tokens, 2, axis=1)])

    def outputs(self, tokens: Tokens) -> list[NDArray[np.float32]]:
        return [np.asarray(output.float().cpu()) for output in self._run(tokens)]

    @torch.inference_mode()
    def _run(self, tokens: Tokens) -> tuple[torch.Tensor, ...]:
        with running_on(self._device.type):
            return tuple(x.cpu() for x in self._network(*torch.from_numpy(tokens).to(self._device)))
