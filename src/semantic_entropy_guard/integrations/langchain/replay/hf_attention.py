"""Reads from a local Hugging Face model how much of its attention goes to the evidence."""

from collections.abc import Collection
from typing import Any

from semantic_entropy_guard.errors import SetupError

_ANSWER_TOKENS = 32  # each has a row in every head's map


def attention_on(
    tokenizer: Any, network: Any, prompt: str, evidence: Collection[str], answer: str
) -> tuple[float, float]:
    """The evidence's share of the attention on the prompt, and its share of the prompt's tokens.

    The first is a mean over layers, heads, and the positions that wrote the answer's tokens.
    """
    import torch

    if not tokenizer.is_fast:
        raise SetupError("the model's tokenizer doesn't say where in the text its tokens are")
    # A chat template has written its own special tokens.
    is_plain = not any(token in prompt for token in tokenizer.all_special_tokens)
    encoded = tokenizer(prompt, add_special_tokens=is_plain, return_offsets_mapping=True)
    spans = [(at, at + len(text)) for text in evidence if (at := prompt.find(text)) >= 0]
    if not spans:
        raise SetupError("the evidence was not found in the model's own prompt")
    offsets = encoded["offset_mapping"]
    inside = torch.tensor([any(a < end and start < b for a, b in spans) for start, end in offsets])
    written = tokenizer.encode(answer, add_special_tokens=False)[:_ANSWER_TOKENS]
    with torch.inference_mode():
        maps = _maps(network, encoded["input_ids"], written[:-1])
    # A layer with a sliding window sees only the end of the prompt, and is left out.
    width = len(inside) + (0 if network.config.is_encoder_decoder else len(written[:-1]))
    whole = [m[0, :, :, : len(inside)].float().cpu() for m in maps if m.shape[-1] == width]
    if not whole:
        raise SetupError("the model gives no attention maps over its whole prompt")
    shares = [(one[..., inside].sum(-1) / one.sum(-1)).nanmean().item() for one in whole]
    return sum(shares) / len(shares), inside.float().mean().item()


def _maps(network: Any, prompt: list[int], written: list[int]) -> list[Any]:
    """Only the answer's rows are kept: the prompt's own would take memory in its square."""
    import torch

    def batch(ids: list[int]) -> Any:
        return torch.tensor([ids], device=network.device)

    config = network.config
    if config.is_encoder_decoder:
        inputs = {
            "encoder_outputs": network.get_encoder()(batch(prompt)),
            "decoder_input_ids": batch([config.decoder_start_token_id, *written]),
        }
    else:
        read = network.base_model(batch(prompt[:-1]), use_cache=True)
        inputs = {"cache": read.get("cache"), "input_ids": batch([prompt[-1], *written])}
    usual = config._attn_implementation
    network.set_attn_implementation("eager")  # the others give the same output, but no maps
    try:
        output = network(**inputs, output_attentions=True)
    finally:
        network.set_attn_implementation(usual)
    maps = output.get("cross_attentions" if config.is_encoder_decoder else "attentions")
    return [one for one in maps or () if one is not None]
