"""DeBERTa-v2 and v3 classifiers for inference: the same results, less work.

The stock model projects its relative-position table in every layer of every call, scores each
token against all of the table, and finishes the last layer for tokens that nobody reads.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position


def is_supported(config: Any) -> bool:
    return bool(
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and getattr(config, "position_buckets", 0) > 0
        and not getattr(config, "conv_kernel_size", 0)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
    )


class LeanDeberta(nn.Module):
    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__()
        encoder, reach = model.deberta.encoder, model.config.max_position_embeddings
        buckets = encoder.position_buckets
        distances = torch.arange(-reach, reach + 1)
        rows = make_log_bucket_position(distances, buckets, encoder.max_relative_positions)
        by_distance = encoder.get_rel_embedding()[(rows.long() + buckets).clamp(0, 2 * buckets - 1)]
        self.embeddings = model.deberta.embeddings
        self.layers = nn.ModuleList(_Layer(layer, by_distance) for layer in encoder.layer)
        self.head = nn.Sequential(model.pooler, model.classifier)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        states = self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        padding = (attention_mask[:, None, None, :].to(states.dtype) - 1) * 1e4
        for depth, layer in enumerate(self.layers, start=1):
            states = layer(states, padding, first_token_only=depth == len(self.layers))
        logits: Tensor = self.head(states)
        return logits


class _Layer(nn.Module):
    def __init__(self, layer: Any, by_distance: Tensor) -> None:
        super().__init__()
        attention = layer.attention.self
        self.heads, self.width = attention.num_attention_heads, attention.attention_head_size
        self.scale = (3 * self.width) ** -0.5
        self.reach = len(by_distance) // 2
        self.project = _joined(attention.query_proj, attention.key_proj, attention.value_proj)
        self.mix = layer.attention.output
        self.expand, self.contract = layer.intermediate, layer.output
        self.position_keys = self._table(attention.key_proj(by_distance).flip(0))
        self.position_queries = self._table(attention.query_proj(by_distance))

    def forward(self, states: Tensor, padding: Tensor, first_token_only: bool) -> Tensor:
        projected = self.project(states).view(-1, states.shape[1], 3 * self.heads, self.width)
        query, key, value = projected.transpose(1, 2).split(self.heads, dim=1)
        bias = self._by_offset(query, self.position_keys) + padding
        bias = bias + self._by_offset(key, self.position_queries).transpose(-1, -2)
        if states.is_cuda:
            attended = nn.functional.scaled_dot_product_attention(
                query, key, value, attn_mask=bias, scale=self.scale
            )
        else:  # written out, it exports to a smaller ONNX graph
            attended = (query @ key.transpose(-1, -2) * self.scale + bias).softmax(-1) @ value
        attended = attended.transpose(1, 2).flatten(2)
        if first_token_only:
            attended, states = attended[:, :1], states[:, :1]
        states = self.mix(attended, states)
        output: Tensor = self.contract(self.expand(states), states)
        return output

    def _table(self, projected: Tensor) -> nn.Parameter:
        """Shaped (head, width, distance), and scaled as attention scores are."""
        by_head = projected.view(-1, self.heads, self.width).permute(1, 2, 0)
        return nn.Parameter((by_head * self.scale).contiguous(), requires_grad=False)

    def _by_offset(self, tokens: Tensor, table: Tensor) -> Tensor:
        """At [i, j], token i's score for the table's entry j - i from its middle."""
        length = tokens.shape[2]
        scores = tokens @ table.narrow(2, self.reach - length, 2 * length + 1)
        # Reading the rows back one shorter shifts each by one more, which spares a gather.
        shifted = scores.flatten(2).narrow(2, length, 2 * length * length)
        return shifted.reshape(-1, self.heads, length, 2 * length).narrow(3, 0, length)


def _joined(*layers: nn.Linear) -> nn.Linear:
    """One layer that gives all their outputs, so that their input is quantised once."""
    joined = nn.Linear(1, 1)
    joined.weight = nn.Parameter(torch.cat([layer.weight for layer in layers]))
    joined.bias = nn.Parameter(torch.cat([layer.bias for layer in layers]))
    return joined
