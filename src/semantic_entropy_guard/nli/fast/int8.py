"""Linear layers in int8, for export to ONNX Runtime.

Ordinary dynamic quantisation has one scale for a whole batch. That lets one request change
another's result, and it changes a fifth of DeBERTa-v3's labels, because a few channels of that
model are hundreds of times larger than the rest. Here each token has its own scale, and the
largest channels stay in float32.
"""

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

_FLOAT_CHANNELS = 16
_MIN_WIDTH = 64  # narrower layers, such as the classifier, cost nothing
_TOP = 127


@torch.no_grad()
def quantise(network: nn.Module, tokens: Tensor) -> None:
    """Replace its linear layers. The tokens show which channels are large."""
    peaks: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peaks[layer] = inputs[0].abs().flatten(0, -2).amax(0)

    wide = {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) and min(layer.weight.shape) >= _MIN_WIDTH
    }
    for layer in wide.values():
        layer.register_forward_pre_hook(note)
    network(*tokens)
    for name, layer in wide.items():
        if layer in peaks:
            network.set_submodule(name, _Int8Linear(layer, peaks[layer]))


class _Int8Linear(nn.Module):
    """It only describes itself to the exporter: PyTorch can't run it."""

    def __init__(self, layer: nn.Linear, peaks: Tensor) -> None:
        super().__init__()
        weight = layer.weight.T
        largest = weight.abs().amax(1)
        reach = peaks.clamp(min=peaks.median()) * largest.clamp(min=largest.median())
        exact = reach.topk(_FLOAT_CHANNELS).indices
        others = torch.ones_like(peaks).index_fill(0, exact, 0)
        rest = weight * others[:, None]
        # AVX2 adds neighbouring products in 16 bits, so two neighbours must fit the range together.
        neighbours = rest[:-1:2] + rest[1::2]
        scale = torch.cat([rest, neighbours]).abs().amax(0).clamp(min=1e-12) / _TOP
        bias = torch.zeros_like(scale) if layer.bias is None else layer.bias.data
        self.exact, self.scale = nn.Buffer(exact), nn.Buffer(scale)
        self.steps = nn.Buffer(others / _TOP)
        self.exact_weight = nn.Buffer(torch.cat([weight[exact], bias[None]]))
        self.weight = nn.Buffer((rest / scale).round().to(torch.int8).contiguous())
        self.one = nn.Buffer(torch.tensor(1.0))
        self.zero = nn.Buffer(torch.tensor(_TOP + 1, dtype=torch.uint8))

    def forward(self, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        in_steps = rows * self.steps
        step = torch.maximum(in_steps.amax(1), -in_steps.amin(1)) + 1e-12
        # The exact channels overflow their codes, which their weights of zero then cancel.
        codes = symbolic(
            "QuantizeLinear",
            (rows, step, self.zero.expand(step.shape)),
            {"axis": 0},
            dtype=torch.uint8,
            shape=rows.shape,
        )
        product = symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (codes, self.weight, self.one, self.scale, self.zero),
            dtype=torch.float32,
            shape=(rows.shape[0], self.scale.shape[0]),
            version=1,
        )
        exact = nn.functional.pad(rows.index_select(1, self.exact), (0, 1), value=1)  # for the bias
        output = torch.addmm(product * step[:, None], exact, self.exact_weight)
        return torch.unflatten(output, 0, states.shape[:-1])
