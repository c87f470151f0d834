"""How a model wants its texts, and what its outputs are called."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from semantic_entropy_guard.nli.labels import label_matrix
from semantic_entropy_guard.nli.loading import loading
from semantic_entropy_guard.nli.revisions import pinned_revision

_MAX_PAIR_TOKENS = 512  # NLI models are trained on far less, whatever their architecture allows


@dataclass(frozen=True)
class TextFormat:
    """Saved beside a prepared model, so that running one needs neither transformers nor PyTorch."""

    tokenizer: Any
    pad_id: int
    max_tokens: int
    unknown_id: int | None = None
    labels: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # a "[SEP]" in an answer is only text

    @classmethod
    def of_judge(cls, name: str) -> TextFormat:
        from transformers import AutoConfig, AutoTokenizer

        with loading("NLI model", name):
            config = AutoConfig.from_pretrained(name, revision=pinned_revision(name))
            labels = [label for _, label in sorted((config.id2label or {}).items())]
            label_matrix(name, dict(enumerate(labels)))  # before any weights are fetched
            wrapper: Any = AutoTokenizer.from_pretrained(name, revision=pinned_revision(name))
            tokenizer = wrapper.backend_tokenizer
        tokenizer.no_truncation()
        positions = getattr(config, "max_position_embeddings", _MAX_PAIR_TOKENS + 2) - 2
        max_tokens = min(_MAX_PAIR_TOKENS, wrapper.model_max_length, positions)
        return cls(tokenizer, wrapper.pad_token_id or 0, max_tokens, wrapper.unk_token_id, labels)

    @classmethod
    def of_embedder(cls, model: Any) -> TextFormat:
        tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
        tokenizer.enable_truncation(model.max_seq_length)
        return cls(tokenizer, model.tokenizer.pad_token_id or 0, model.max_seq_length)

    @classmethod
    def load(cls, folder: Path) -> TextFormat:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        return cls(tokenizer, **json.loads((folder / "format.json").read_bytes()))

    def save(self, folder: Path) -> None:
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        fields = {name: value for name, value in vars(self).items() if name != "tokenizer"}
        (folder / "format.json").write_text(json.dumps(fields), "utf-8")
