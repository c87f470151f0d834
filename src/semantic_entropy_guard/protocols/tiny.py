"""The default subject: a transformer that is trained on the spot to read planted facts.

It is so narrow that 128 facts crowd its hidden state. A wider one makes no errors, even at 4 bits.
"""

import re

import numpy as np
import torch
from transformers import LlamaConfig, LlamaForCausalLM

from semantic_entropy_guard.protocols.subject import Subject
from semantic_entropy_guard.protocols.world import MAX_FACTS, PEOPLE, THINGS, Questions
from semantic_entropy_guard.rag.run.progress import Display

NAME = "the tiny transformer"
_TOKENS = {word: number for number, word in enumerate([*THINGS[:MAX_FACTS], *PEOPLE])}
_STEPS, _LEARNING_RATE = 300, 0.02


def trained(seed: int, display: Display) -> Subject:
    config = LlamaConfig(
        vocab_size=len(_TOKENS),
        hidden_size=6,
        intermediate_size=12,
        num_hidden_layers=3,
        num_attention_heads=2,
        head_dim=8,
        tie_word_embeddings=True,
        initializer_range=0.1,
        rope_parameters={"rope_type": "default", "rope_theta": 20.0},  # for a short context
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = LlamaForCausalLM(config)
    network.set_attn_implementation("eager")  # the others give no attention maps
    pupil, rng = Subject(NAME, network, _encode, display), np.random.default_rng([seed, 1])
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, _STEPS, cycle_momentum=False
    )
    with display.bar(_STEPS, 0, "Training") as advance, torch.enable_grad():
        for step in range(_STEPS):
            questions = Questions.drawn(MAX_FACTS, 1, rng)
            # Cut contexts teach it to doubt when the note is missing.
            notes = len(PEOPLE) if step % 4 else int(rng.integers(2, len(PEOPLE)))
            rows, prompts = zip(*pupil.prompts(questions, notes), strict=True)
            logits = network(torch.cat(prompts), logits_to_keep=1, use_cache=False).logits
            truth = torch.from_numpy(questions.truth[np.concatenate(rows)])
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits[:, -1, :MAX_FACTS], truth).backward()
            optimiser.step()
            schedule.step()
            advance()
    return Subject(NAME, network, _encode, display)


def _encode(text: str) -> list[int]:
    """It reads only the names and the things."""
    return [_TOKENS[word] for word in re.findall(r"\w+", text) if word in _TOKENS]
