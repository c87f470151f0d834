"""The default NLI model's architecture, for measuring without a network."""

from transformers import DebertaV2Config


def deberta_config(**changes):
    base = {
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "relative_attention": True,
        "position_buckets": 256,
        "norm_rel_ebd": "layer_norm",
        "share_att_key": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_biased_input": False,
        "id2label": {0: "entailment", 1: "neutral", 2: "contradiction"},
    } | changes
    return DebertaV2Config(**base, pooler_hidden_size=base["hidden_size"])
