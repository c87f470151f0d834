"""Trains the verifier's head on the frozen model's states. Many heads learn in the same pass."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import gelu

from semantic_entropy_guard.verifier.tokens import AnswerTokens

PROJECTED, HIDDEN = 32, 48
MEMBERS, EPOCHS, BATCH = 2, 5, 32
RATE, STATE_RATE, DECAY, DROPOUT = 1e-2, 1e-3, 1.0, 0.4
TOKEN_WEIGHT, CLAIM_WEIGHT = 2.0, 2.0


@dataclass(frozen=True)
class Example:
    """A label of -1 is unknown: some sets say only that an answer is wrong, not where."""

    tokens: AnswerTokens
    token_labels: np.ndarray
    wrong: bool
    weight: float


class Heads(nn.Module):
    """`count` independent members of a `verifier.head.Head`."""

    def __init__(self, count, channels, features):
        super().__init__()
        self.count = count
        self.project = nn.Parameter(torch.randn(channels, count * PROJECTED) * 0.1 / channels**0.5)
        inputs = PROJECTED + features
        self.rest = nn.ParameterDict(
            {
                "hidden": torch.randn(count, inputs, HIDDEN) / inputs**0.5,
                "hidden_bias": torch.zeros(count, 1, HIDDEN),
                "output": torch.randn(count, HIDDEN + inputs, 1) * 0.1,
                "output_bias": torch.full((count, 1, 1), -2.0),
                "pooling": torch.tensor([[0.5, 0.5, 0.0, 0.0]] * count),
            }
        )

    def forward(self, states, features, claim):
        """The log-odds that each token, and each claim, is unsupported."""
        w = self.rest
        projected = (states @ self.project).unflatten(1, (self.count, -1)).transpose(0, 1)
        inputs = torch.cat([projected, features.expand(self.count, -1, -1)], dim=2)
        hidden = gelu(inputs @ w["hidden"] + w["hidden_bias"], approximate="tanh")
        tokens = (torch.cat([hidden, inputs], dim=2) @ w["output"] + w["output_bias"])[..., 0]
        sizes = torch.bincount(claim).float().expand(self.count, -1)
        mean = torch.zeros_like(sizes).index_add(1, claim, tokens) / sizes
        pooled = [_log_sum_exp(tokens, claim), mean, sizes.log(), torch.ones_like(sizes)]
        return tokens, (torch.stack(pooled, dim=2) * w["pooling"][:, None]).sum(2)


def train(examples, learns_from, seed=0):
    """One ensemble for each row of `learns_from`, which says which examples it sees."""
    learns_from = np.repeat(learns_from, MEMBERS, axis=0)
    torch.manual_seed(seed)
    scaling = _Scaling(examples)
    heads = Heads(len(learns_from), len(scaling.mean), examples[0].tokens.features.shape[1])
    groups = [{"params": [heads.project]}, {"params": heads.rest.values(), "weight_decay": 0.02}]
    optimiser = torch.optim.AdamW(groups, weight_decay=DECAY, fused=True)
    steps = EPOCHS * -(-len(examples) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [STATE_RATE, RATE], steps)
    weights = torch.tensor(learns_from * [one.weight for one in examples]).float()
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(examples)).split(BATCH):
            some = [examples[number] for number in batch]
            optimiser.zero_grad()
            (_losses(heads, scaling, some) * weights[:, batch]).sum().div(BATCH).backward()
            optimiser.step()
            schedule.step()
    return _ensembles(heads, scaling)


def _losses(heads, scaling, examples):
    """For each head and answer: the loss on the answer, its claims and its tokens."""
    numbered = [np.unique(one.tokens.claim, return_inverse=True)[1] for one in examples]
    counts = np.array([claims.max() + 1 for claims in numbered])
    firsts = np.cumsum(counts) - counts
    claim = torch.tensor(np.concatenate([c + n for c, n in zip(numbered, firsts, strict=True)]))
    answer = torch.repeat_interleave(torch.tensor(counts))
    states = torch.cat([torch.from_numpy(one.tokens.states).flatten(1) for one in examples]).float()
    features = torch.cat([torch.from_numpy(one.tokens.features) for one in examples])
    kept = (torch.rand(states.shape[1]) > DROPOUT) / (1 - DROPOUT)
    tokens, claims = heads(states.sub_(scaling.mean).mul_(kept / scaling.spread), features, claim)
    labels = torch.tensor(np.concatenate([one.token_labels for one in examples])).float()
    claim_labels = torch.full([len(answer)], -1.0).scatter_reduce(0, claim, labels, "amax")
    wrong = torch.tensor([float(one.wrong) for one in examples]).expand(heads.count, -1)
    return (
        cross_entropy(_log_sum_exp(claims, answer), wrong, reduction="none")
        + CLAIM_WEIGHT * _mean_loss(claims, claim_labels, answer)
        + TOKEN_WEIGHT * _mean_loss(tokens, labels, answer[claim])
    )


def _mean_loss(log_odds, labels, answer):
    losses = cross_entropy(log_odds, labels.clamp(min=0).expand_as(log_odds), reduction="none")
    sizes = torch.bincount(answer)
    return torch.zeros(len(losses), len(sizes)).index_add(1, answer, losses * (labels >= 0)) / sizes


def _log_sum_exp(values, group):
    sums = torch.zeros(len(values), int(group[-1]) + 1)
    return sums.index_add(1, group, values.clamp(-30, 30).exp()).log()


class _Scaling:
    def __init__(self, examples):
        sample = np.concatenate([one.tokens.states[::8] for one in examples[::3]])
        states = torch.from_numpy(sample).flatten(1).float()
        self.mean, self.spread = states.mean(0), states.std(0)


@torch.no_grad()
def _ensembles(heads, scaling):
    """With the scaling folded into the projection, and not yet calibrated."""
    project = torch.stack(heads.project.chunk(heads.count, dim=1)) / scaling.spread[:, None]
    tensors = {**heads.rest, "project": project, "project_bias": -scaling.mean[None] @ project}
    return [
        {name: value[first : first + MEMBERS].detach().numpy() for name, value in tensors.items()}
        | {"calibration": np.array([0, 1], np.float32)}
        for first in range(0, heads.count, MEMBERS)
    ]
