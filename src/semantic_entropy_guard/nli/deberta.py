"""DeBERTa-v2 and v3 classifiers for inference: the same results, less work.

The stock model projects its relative-position table in every layer of every call, scores each
token against all of the table, and finishes the last layer for tokens that nobody reads.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from semantic_entropy_guard.nli.backend import STATE_LAYERS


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
        self.layers = nn.ModuleList(_WholeLayer(layer, by_distance) for layer in encoder.layer[:-1])
        self.layers.append(_FirstTokenLayer(encoder.layer[-1], by_distance))
        self.head = nn.Sequential(model.pooler, model.classifier)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor
    ) -> tuple[Tensor, ...]:
        """The logits, and then the hidden states after each of `STATE_LAYERS`."""
        states = self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        padding = (attention_mask[:, None, None, :].to(states.dtype) - 1) * 1e4
        kept = []
        for number, layer in enumerate(self.layers, 1):
            states = layer(states, padding)
            if number in STATE_LAYERS:
                kept.append(states)
        return self.head(states), *kept


class _Layer(nn.Module):
    """What follows attention, and the position tables: (head, distance, width), already scaled."""

    def __init__(self, layer: Any, by_distance: Tensor) -> None:
        super().__init__()
        attention = layer.attention.self
        self.heads, self.width = attention.num_attention_heads, attention.attention_head_size
        self.scale = (3 * self.width) ** -0.5
        self.reach = len(by_distance) // 2
        self.mix = layer.attention.output
        self.expand, self.contract = layer.intermediate, layer.output
        self.position_keys = self._table(attention.key_proj(by_distance).flip(0))
        self.position_queries = self._table(attention.query_proj(by_distance))

    def _finish(self, attended: Tensor, states: Tensor) -> Tensor:
        states = self.mix(attended.transpose(1, 2).flatten(2), states)
        output: Tensor = self.contract(self.expand(states), states)
        return output

    def _by_head(self, projected: Tensor) -> Tensor:
        return torch.unflatten(projected, -1, (-1, self.width)).transpose(-2, -3)

    def _table(self, projected: Tensor) -> nn.Parameter:
        return nn.Parameter((self._by_head(projected) * self.scale).contiguous(), False)


class _WholeLayer(_Layer):
    def __init__(self, layer: Any, by_distance: Tensor) -> None:
        super().__init__(layer, by_distance)
        attention = layer.attention.self
        self.project = _joined(attention.query_proj, attention.key_proj, attention.value_proj)

    def forward(self, states: Tensor, padding: Tensor) -> Tensor:
        query, key, value = self._by_head(self.project(states)).split(self.heads, dim=1)
        bias = self._by_offset(query, self.position_keys) + padding
        bias = bias + self._by_offset(key, self.position_queries).mT
        if states.is_cuda:
            attended = nn.functional.scaled_dot_product_attention(
                query, key, value, attn_mask=bias, scale=self.scale
            )
        else:  # written out, it exports to a smaller ONNX graph
            attended = (query @ key.mT * self.scale + bias).softmax(-1) @ value
        return self._finish(attended, states)

    def _by_offset(self, tokens: Tensor, table: Tensor) -> Tensor:
        """At [i, j], token i's score for the table's entry j - i from its middle."""
        length = tokens.shape[2]
        scores = tokens @ table.narrow(1, self.reach - length, 2 * length + 1).mT
        # Read back in rows of `length`, every other row starts one entry earlier: no gather.
        return scores.reshape(-1, self.heads, 2 * length + 1, length)[:, :, 1::2]


class _FirstTokenLayer(_Layer):
    """The last layer, for the one token that the classifier reads."""

    def __init__(self, layer: Any, by_distance: Tensor) -> None:
        super().__init__(layer, by_distance)
        attention = layer.attention.self
        self.query, self.key = attention.query_proj, attention.key_proj
        self.value = nn.Parameter(self._by_head(attention.value_proj.weight.T).contiguous(), False)
        self.value_bias = nn.Parameter(self._by_head(attention.value_proj.bias[None]), False)
        self.position_queries = nn.Parameter(self.position_queries.flip(1), False)

    def forward(self, states: Tensor, padding: Tensor) -> Tensor:
        first, length = states[:, :1], states.shape[1]
        query, key = self._by_head(self.query(first)), self._by_head(self.key(states))
        scores = query @ (key * self.scale + self.position_keys.narrow(1, self.reach, length)).mT
        bias = (key * self.position_queries.narrow(1, self.reach, length)).sum(-1)[:, :, None]
        # The weights sum to one, so the states can be averaged before they are projected.
        averaged = (scores + bias + padding).softmax(-1)[:, :, 0] @ states
        return self._finish(averaged[:, :, None] @ self.value + self.value_bias, first)


def _joined(*layers: nn.Linear) -> nn.Linear:
    """One layer that gives all their outputs, so that their input is quantised once."""
    joined = nn.Linear(1, 1)
    joined.weight = nn.Parameter(torch.cat([layer.weight for layer in layers]))
    joined.bias = nn.Parameter(torch.cat([layer.bias for layer in layers]))
    return joined
