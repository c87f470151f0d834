"""Real architectures with random weights, which need no network."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoModelForSequenceClassification, BertConfig, PreTrainedTokenizerFast

from benchmarks.random_deberta import deberta_config

SMALL = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
WORDS = "[PAD] [UNK] [CLS] [SEP] the shop is open closed at nine ten".split()  # noqa: SIM905


def tiny_model(architecture="deberta", labels=("entailment", "neutral", "contradiction"), seed=0):
    sizes = SMALL | {"intermediate_size": 256, "vocab_size": 64, "initializer_range": 0.1}
    make = deberta_config if architecture == "deberta" else BertConfig
    torch.manual_seed(seed)
    config = make(**sizes, id2label=dict(enumerate(labels)))
    return AutoModelForSequenceClassification.from_config(config).eval()


def save_with_tokenizer(model, folder):
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    wrapped = PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]"
    )
    wrapped.save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)


def random_tokens(pairs, length, vocabulary=64):
    """Shaped as a backend takes them, with each pair padded by a different amount."""
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(1, vocabulary, (pairs, length), generator=generator)
    mask = (torch.arange(length) < length - torch.arange(pairs)[:, None] % length).long()
    return torch.stack([ids * mask, mask, torch.zeros_like(ids)]).numpy()
