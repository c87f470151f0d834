"""Protocol B: what is left of the information with coarser weights and less context."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from semantic_entropy_guard.bounds.information import confusion, plug_in_bits
from semantic_entropy_guard.protocols.cells import Answers, cell_of, require_skill
from semantic_entropy_guard.protocols.figures import Setting, Stress
from semantic_entropy_guard.protocols.fits import fit_capacity, fit_returns
from semantic_entropy_guard.protocols.recalibration import Facts
from semantic_entropy_guard.protocols.subject import Subject
from semantic_entropy_guard.protocols.world import Questions
from semantic_entropy_guard.rag.run.progress import Display

NOTES = (6, 4, 3, 2)
TOLERANCE = 0.05  # ε, in accuracy
_KEPT = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)


def stress_of(
    subject: Subject, questions: Questions, precisions: Sequence[int], seed: int, display: Display
) -> Stress:
    """`precisions` fall. The fit sees each factor varied alone, and is tested on both together."""
    truth, finest, whole = questions.truth, precisions[0], NOTES[0]
    known: dict[tuple[int, float, int], Facts] = {}
    current: tuple[int, float] | None = None

    def answers(bits: int, kept: float, notes: int) -> Facts:
        nonlocal current
        if (bits, kept, notes) not in known:
            if current != (bits, kept):
                subject.alter(*(current := (bits, kept)))
            known[bits, kept, notes] = subject.scores(questions, notes).argmax(1)
        return known[bits, kept, notes]

    def is_close(bits: int, notes: int, kept: float, cut_to: int) -> bool:
        full, reduced = answers(bits, 1, notes) == truth, answers(bits, kept, cut_to) == truth
        return bool(reduced.mean() >= full.mean() - TOLERANCE)

    cells, ranks, least_kept = {}, {}, dict.fromkeys(product(precisions, NOTES), 1.0)
    for bits in precisions:
        display.say(f"Cutting the context and pruning, at {bits} bits.")
        subject.alter(*(current := (bits, 1)))
        for notes in NOTES:
            ranks[bits, notes] = subject.attention_rank(questions, notes)
            scores = subject.scores(questions, notes)
            if (bits, notes) == (finest, whole):
                require_skill(subject.name, scores, truth)
            known[bits, 1, notes] = scores.argmax(1)
            cells[bits, notes] = cell_of(questions, Answers.from_scores(scores), bits, seed)
        standing = list(NOTES)
        for kept in _KEPT:
            standing = [notes for notes in standing if is_close(bits, notes, kept, notes)]
            least_kept |= {(bits, notes): kept for notes in standing}

    settings = []
    for (bits, notes), kept in least_kept.items():
        least_notes = min(cut for cut in NOTES if cut <= notes and is_close(bits, notes, 1, cut))
        settings.append(
            Setting(
                **dict(cells[bits, notes]),
                notes=notes,
                held_out=bits != finest and notes != whole,
                effective_weights=round(kept * subject.size),
                effective_tokens=subject.prompt_tokens(questions, least_notes),
                attention_rank=ranks[bits, notes],
            )
        )
    sizes = [(one.effective_weights, one.effective_tokens, one.attention_rank) for one in settings]
    fit = fit_capacity(
        np.array(sizes) * [[one.bits] for one in settings],
        np.array([one.information_bits for one in settings]),
        math.log2(questions.facts),
        np.array([one.held_out for one in settings]),
    )
    display.say("Pruning all the way, for the diminishing returns.")
    shares = (1, *_KEPT)
    curve = [plug_in_bits(confusion(truth, answers(finest, k, whole))) for k in shares]
    return Stress(settings=tuple(settings), fit=fit, returns=fit_returns(shares, curve))
