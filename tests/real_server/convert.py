"""Writes SmolLM2 as a GGUF file for llama.cpp, whose conda package has no converter.

python tests/real_server/convert.py OUT.gguf
"""

import json
import sys
from pathlib import Path

import gguf
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def add_shape(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def add_tokenizer(writer, tokenizer):
    ids, kinds = range(len(tokenizer)), gguf.TokenType
    special = tokenizer.added_tokens_decoder
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([kinds.CONTROL if n in special else kinds.NORMAL for n in ids])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def add_weights(writer, network):
    config = network.config
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    # In each head, transformers rotates row i with row i + half; llama.cpp rotates neighbours.
    half = config.head_dim // 2
    paired = [row for i in range(half) for row in (i, i + half)]
    for name, parameter in network.named_parameters():
        weights = parameter.detach().float().numpy()
        if "q_proj" in name or "k_proj" in name:
            heads = weights.reshape(-1, config.head_dim, config.hidden_size)
            weights = heads[:, paired].reshape(weights.shape)
        stored = weights.astype("float16") if weights.ndim == 2 else weights
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)


def convert(path):
    unfinished = path.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    network = AutoModelForCausalLM.from_pretrained(MODEL)
    add_shape(writer, network.config)
    add_tokenizer(writer, AutoTokenizer.from_pretrained(MODEL))
    add_weights(writer, network)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(path)


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
