"""A model whose weights are at hand: it can be rounded, pruned, and looked into."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.local_model import load_weights
from semantic_entropy_guard.nli.loading import loading
from semantic_entropy_guard.nli.revisions import pinned_revision
from semantic_entropy_guard.protocols.recalibration import Facts
from semantic_entropy_guard.protocols.world import PEOPLE, THINGS, Questions, notes_of, opening
from semantic_entropy_guard.rag.estimate.estimates import Floats
from semantic_entropy_guard.rag.run.progress import Display

_BATCH_NUMBERS = 2**14  # questions in a batch, times the model's width
_RANK_QUESTIONS = 4  # about each person


def is_causal(name: str) -> bool:
    with loading("language model", name):
        config = AutoConfig.from_pretrained(name, revision=pinned_revision(name))
    return not config.is_encoder_decoder


def rounded(weights: torch.Tensor, bits: int) -> torch.Tensor:
    """Each row on its own symmetric grid of 2^bits - 1 values, by rounding to the nearest."""
    step = weights.abs().amax(-1, keepdim=True).clamp(min=1e-30) / (2 ** (bits - 1) - 1)
    return torch.round(weights / step).mul_(step)


def pruned(weights: torch.Tensor, kept: float) -> torch.Tensor:
    """With all but this share of the largest magnitudes set to 0."""
    if not (dropped := round((1 - kept) * weights.numel())):
        return weights
    sizes = weights.abs()
    return weights * (sizes > float(np.partition(sizes.numpy(), dropped - 1, None)[dropped - 1]))


def participation_ratio(maps: torch.Tensor) -> torch.Tensor:
    """(Σσ²)² / Σσ⁴ over the singular values of each matrix."""
    gram = maps @ maps.mT
    return maps.square().sum((-2, -1)).square() / gram.square().sum((-2, -1))


class Subject:
    """It answers by its scores for the M things as the next token. It owns its network."""

    def __init__(
        self, name: str, network: Any, encode: Callable[[str], list[int]], display: Display
    ) -> None:
        self.name, self.network, self._encode, self._display = name, network.eval(), encode, display
        self._matrices = [weights for weights in network.parameters() if weights.ndim > 1]
        self._originals = [weights.detach().cpu().clone() for weights in self._matrices]
        self.size = sum(weights.numel() for weights in self._matrices)
        before = encode(opening(0))
        endings = {thing: encode(f"{opening(0)} {thing}")[len(before) :] for thing in THINGS}
        # By token, so that the words of which a tokenizer knows nothing can't pass for several.
        known = {ids[0]: thing for thing, ids in endings.items() if len(ids) == 1}
        self._tokens, self.things = np.array(list(known)), list(known.values())

    @classmethod
    def named(cls, name: str, display: Display) -> Subject:
        if not is_causal(name):
            raise SetupError(f"{name} has an encoder: name a causal model, such as GPT-2 or Llama.")
        weights = load_weights(name)
        tokenizer, network = weights.tokenizer, weights.network.float()
        network.set_attn_implementation("eager")  # the others give no attention maps
        start = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]

        def encode(text: str) -> list[int]:
            return [*start, *tokenizer.encode(text, add_special_tokens=False)]

        return cls(name, network, encode, display)

    def alter(self, bits: int | None, kept: float = 1.0) -> None:
        """Prunes and then rounds every weight matrix, from its original values."""
        for weights, original in zip(self._matrices, self._originals, strict=True):
            remaining = pruned(original, kept)
            weights.data.copy_(remaining if bits is None else rounded(remaining, bits))

    def prompts(self, questions: Questions, notes: int) -> Iterator[tuple[Facts, torch.Tensor]]:
        """For each person, the questions about them and their tokens."""
        if questions.facts > len(self.things):
            raise SetupError(
                f"{self.name} has a single token for only {len(self.things)} of the things that "
                f"the questions name, which is too few for {questions.facts} facts."
            )
        # Filling a template is many times quicker than tokenizing each prompt.
        blank = notes_of([self.things[0]] * len(PEOPLE), notes)
        for person in np.unique(questions.asked).tolist():
            rows = np.flatnonzero(questions.asked == person)
            template = np.array(self._encode(f"{blank} {opening(person)}"))
            ids = np.tile(template, (len(rows), 1))
            ids[:, template == self._tokens[0]] = self._tokens[questions.things[rows, -notes:]]
            yield rows, torch.from_numpy(ids).to(self.network.device)

    def scores(self, questions: Questions, notes: int = len(PEOPLE)) -> Floats:
        tokens = self._tokens[: questions.facts].tolist()
        return self._each(questions, notes, lambda output: output.logits[:, -1, tokens])

    def states(self, questions: Questions, notes: int = len(PEOPLE)) -> Floats:
        """The last token's, for the embedding and then each block: one array for each."""

        def last(output: Any) -> torch.Tensor:
            return torch.stack([state[:, -1] for state in output.hidden_states], dim=1)

        return self._each(questions, notes, last, output_hidden_states=True).swapaxes(0, 1)

    def prompt_tokens(self, questions: Questions, notes: int) -> float:
        return float(np.mean([ids.shape[1] for _, ids in self.prompts(questions, notes)]))

    def attention_rank(self, questions: Questions, notes: int) -> float:
        """The maps' participation ratio, as a mean over heads, layers and a few questions."""
        ratios = []
        for _, ids in self.prompts(questions, notes):
            output = self._run(ids[:_RANK_QUESTIONS], output_attentions=True)
            maps = [one for one in getattr(output, "attentions", None) or () if one is not None]
            if not maps:
                raise SetupError(f"{self.name} gives no attention maps, which this protocol needs.")
            ratios += [participation_ratio(one).mean().item() for one in maps]
        return float(np.mean(ratios))

    def _each(
        self, questions: Questions, notes: int, read: Callable[[Any], torch.Tensor], **outputs: bool
    ) -> Floats:
        size = max(8, _BATCH_NUMBERS // self.network.config.get_text_config().hidden_size)
        rows, prompts = zip(*self.prompts(questions, notes), strict=True)
        batches, parts = [batch for ids in prompts for batch in ids.split(size)], []
        with self._display.bar(len(batches), 0, "Asking") as advance:
            for batch in batches:
                parts.append(read(self._run(batch, **outputs)).cpu().numpy())
                advance()
        values: Floats = np.concatenate(parts)[np.concatenate(rows).argsort()]
        if not np.isfinite(values).all():
            raise ValueError(f"{self.name} gave numbers that are not finite.")
        return values

    def _run(self, ids: torch.Tensor, **outputs: bool) -> Any:
        with torch.inference_mode():
            return self.network(ids, logits_to_keep=1, use_cache=False, **outputs)
