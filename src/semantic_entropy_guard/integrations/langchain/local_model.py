"""Chat models by name: a local Hugging Face model, or a provider's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field, PrivateAttr

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.replay.hf_attention import attention_on
from semantic_entropy_guard.nli.loading import loading
from semantic_entropy_guard.nli.revisions import pinned_revision

# For models with relative positions, which state no limit but need memory in its square.
_DEFAULT_CONTEXT_TOKENS = 4096


def is_local(name: str) -> bool:
    return ":" not in name or Path(name).is_dir()


def load_model(name: str) -> BaseChatModel:
    """A chat model for a Hugging Face name, a model folder, or `provider:model`."""
    if is_local(name):
        return LocalChatModel(model_name=name)
    try:
        from langchain.chat_models import init_chat_model
    except ImportError as error:
        raise SetupError(f"{name} needs LangChain's providers: pip install langchain") from error
    try:
        return init_chat_model(name)
    # a missing package names its install command, a missing key its name
    except Exception as error:
        raise SetupError(f"Could not set up {name}: {error}") from error


@dataclass(frozen=True)
class _Weights:
    tokenizer: Any
    network: Any
    lock: Lock = field(default_factory=Lock)  # fast tokenizers can't be used by two threads

    def __deepcopy__(self, memo: object) -> _Weights:
        return self


class LocalChatModel(BaseChatModel):
    """A causal or sequence-to-sequence model: greedy at temperature 0, and sampling above it.

    Copies share the weights, and their calls take turns.
    """

    model_name: str
    temperature: float = Field(default=0.0, ge=0)
    max_new_tokens: int = Field(default=256, ge=1)
    _weights: _Weights = PrivateAttr()

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        self._weights = load_weights(self.model_name)

    @property
    def _llm_type(self) -> str:
        return "local-hugging-face"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return self.model_dump(include={"model_name", "temperature", "max_new_tokens"})

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        settings = self._identifying_params | kwargs
        tokenizer, network = self._weights.tokenizer, self._weights.network
        with self._weights.lock:
            prompt = self._encode(messages).to(network.device)
            prompt_tokens = prompt["input_ids"].shape[1]
            budget = min(settings["max_new_tokens"], self._room_after(prompt_tokens))
            output = network.generate(
                **prompt,
                **_decoding(settings["temperature"]),
                max_new_tokens=budget,
                output_logits=True,
                return_dict_in_generate=True,
            )
            ids = output.sequences[0, -len(output.logits) :].tolist()
            text = tokenizer.decode(ids, skip_special_tokens=True)
            tokens = tokenizer.convert_ids_to_tokens(ids)
        ends = network.generation_config.eos_token_id
        finished = ids[-1] in (ends if isinstance(ends, list) else [ends])
        for marker in stop or ():
            text, found, _ = text.partition(marker)
            finished = finished or bool(found)
        logprobs = [
            {"token": token, "logprob": logits[0].float().log_softmax(-1)[token_id].item()}
            for token, token_id, logits in zip(tokens, ids, output.logits, strict=True)
        ]
        message = AIMessage(
            text.strip(),
            response_metadata={
                "model_name": self.model_name,
                "finish_reason": "stop" if finished else "length",
                "logprobs": {"content": logprobs},
            },
            usage_metadata={
                "input_tokens": prompt_tokens,
                "output_tokens": len(ids),
                "total_tokens": prompt_tokens + len(ids),
            },
        )
        return ChatResult(generations=[ChatGeneration(message=message)])

    def attention_on(
        self, messages: list[BaseMessage], evidence: Sequence[str], answer: str
    ) -> tuple[float, float]:
        weights = self._weights
        with weights.lock:
            prompt = self._as_text(messages)
            return attention_on(weights.tokenizer, weights.network, prompt, evidence, answer)

    def _encode(self, messages: list[BaseMessage]) -> Any:
        tokenizer = self._weights.tokenizer
        is_plain = not tokenizer.chat_template  # a template writes its own special tokens
        return tokenizer(self._as_text(messages), add_special_tokens=is_plain, return_tensors="pt")

    def _as_text(self, messages: list[BaseMessage]) -> str:
        tokenizer = self._weights.tokenizer
        if not tokenizer.chat_template:
            return "\n\n".join(message.text for message in messages)
        turns = convert_to_openai_messages(messages)
        return str(tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False))

    def _room_after(self, prompt_tokens: int) -> int:
        config = self._weights.network.config
        limit: int = getattr(config, "max_position_embeddings", _DEFAULT_CONTEXT_TOKENS)
        if prompt_tokens >= limit:
            raise ValueError(
                f"The prompt has {prompt_tokens} tokens, but {self.model_name} takes under {limit}."
            )
        return limit - 1 if config.is_encoder_decoder else limit - prompt_tokens


def _decoding(temperature: float) -> dict[str, Any]:
    if temperature == 0:
        return {"do_sample": False, "num_beams": 1}
    # The whole distribution: a checkpoint's own top_k and top_p would hide some of its doubt.
    whole = {"top_k": 0, "top_p": 1.0}
    return {"do_sample": True, "num_beams": 1, "temperature": float(temperature), **whole}


def load_weights(name: str) -> _Weights:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

    on_gpu, revision = torch.cuda.is_available(), pinned_revision(name)
    with loading("language model", name):
        config = AutoConfig.from_pretrained(name, revision=revision)
        loader: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        network, report = loader.from_pretrained(
            name,
            revision=revision,
            dtype="auto" if on_gpu else torch.float32,
            output_loading_info=True,
        )
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    if report["missing_keys"]:  # they would be filled with random numbers
        raise SetupError(f"{name!r} is not a language model: it has no weights for writing text.")
    return _Weights(tokenizer, network.to("cuda" if on_gpu else "cpu").eval())
