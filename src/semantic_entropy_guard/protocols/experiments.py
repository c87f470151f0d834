"""The four protocols. Each checks its settings before it loads a model or pays for a call."""

import os
from collections.abc import Sequence
from itertools import product
from typing import Any

from semantic_entropy_guard.bounds.information import questions_advised, questions_needed
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.bare_model import BareModel
from semantic_entropy_guard.integrations.langchain.local_model import is_local, load_model
from semantic_entropy_guard.nli.models import DEFAULT_NLI, Models, Name
from semantic_entropy_guard.nli.protocol import Judge
from semantic_entropy_guard.protocols import predictions, replies, tiny
from semantic_entropy_guard.protocols.cells import Answers, at_chance, beats_chance, cell_of
from semantic_entropy_guard.protocols.figures import Cell, Experiment
from semantic_entropy_guard.protocols.probing import layers_of
from semantic_entropy_guard.protocols.stressing import NOTES, stress_of
from semantic_entropy_guard.protocols.subject import Subject, is_causal
from semantic_entropy_guard.protocols.world import Questions, require_whole
from semantic_entropy_guard.rag.judge_error import MEASURED_ERROR
from semantic_entropy_guard.rag.run.progress import Display

BITS = (16, 8, 4)
# The questions grow with the square of the facts, and only the tiny transformer is quick enough.
_TINY_GRID, _OTHER_GRID = (16, 32, 64, 128), (4, 8)


def closed_world(
    model: Any = None,
    *,
    facts: int | None = None,
    questions: int | None = None,
    seed: int = 0,
    nli: Name | Judge = DEFAULT_NLI,
    progress: bool = True,
) -> Experiment:
    """Protocol A: error, information, calibration error and the floor.

    Args:
        model: A LangChain or LlamaIndex model, `provider:model`, or a Hugging Face name or folder.
            By default, a tiny transformer is trained.
        facts: M. The default is 16 for the tiny transformer, and 4 for any other model.
        questions: At least 8·M², which is the default for your own model.
        nli: The answer judge's model, for replies that are more than a word.
    """
    asked, display = _questions(model, facts, questions, seed), Display(quiet=not progress)
    if _has_weights(model) and (model is None or is_causal(os.fspath(model))):
        subject = _subject(model, seed, display)
        name, answers = subject.name, Answers.from_scores(subject.scores(asked))
    else:
        llm = load_model(os.fspath(model)) if isinstance(model, str | os.PathLike) else model
        bare = BareModel(llm, "A protocol")
        name, resampler = bare.name, bare.asking("")
        display.say(f"{len(asked):,} questions take {replies.SAMPLES * len(asked):,} samples.")
        answers = replies.answers_of(resampler, asked, Models(nli, None), display)
    cell = cell_of(asked, answers, None, seed)
    has_skill = beats_chance(answers.facts == asked.truth, asked.facts)
    return Experiment(
        protocol="closed-world",
        subject=name,
        seed=seed,
        notice=None if has_skill else at_chance(name),
        predictions=tuple(predictions.of_cells([cell])) if has_skill else (),
        cells=(cell,),
        judge_error=MEASURED_ERROR if cell.judged else None,
    )


def stress(
    model: Name | None = None,
    *,
    facts: int | None = None,
    bits: Sequence[int] = BITS,
    questions: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Experiment:
    """Protocol B: round the weights to each of `bits`, cut the context, and fit the capacity."""
    asked, display = _questions(model, facts, questions, seed), Display(quiet=not progress)
    precisions, subject = _precisions(bits), _subject(model, seed, display)
    found = stress_of(subject, asked, precisions, seed, display)
    return Experiment(
        protocol="stress",
        subject=subject.name,
        seed=seed,
        predictions=tuple(predictions.of_stress(found)),
        stress=found,
    )


def layers(
    model: Name | None = None,
    *,
    facts: int | None = None,
    questions: int | None = None,
    seed: int = 0,
    nli: Name | Judge = DEFAULT_NLI,
    progress: bool = True,
) -> Experiment:
    """Protocol C: probe each block, and compare three signals of a wrong answer."""
    asked, display = _questions(model, facts, questions, seed), Display(quiet=not progress)
    models, subject = Models(nli, None), _subject(model, seed, display)
    found = layers_of(subject, asked, models, seed, display)
    return Experiment(
        protocol="layers",
        subject=subject.name,
        seed=seed,
        predictions=tuple(predictions.of_layers(found)),
        layers=found,
    )


def pilot(
    model: Name | None = None,
    *,
    facts: Sequence[int] | None = None,
    bits: Sequence[int] = BITS,
    questions: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Experiment:
    """A for each of `facts` at each of `bits`, and B for the fewest facts."""
    grid = sorted(set(facts or (_TINY_GRID if model is None else _OTHER_GRID)))
    sets = [_questions(model, count, questions, seed) for count in grid]
    precisions, display = _precisions(bits), Display(quiet=not progress)
    subject = _subject(model, seed, display)
    found = stress_of(subject, sets[0], precisions, seed, display)  # first, since it can refuse
    cells = [Cell(**dict(one)) for one in found.settings if one.notes == NOTES[0]]
    for asked, precision in product(sets[1:], precisions):
        display.say(f"Asking {len(asked):,} questions on {asked.facts} facts at {precision} bits.")
        subject.alter(precision)
        cells.append(cell_of(asked, Answers.from_scores(subject.scores(asked)), precision, seed))
    return Experiment(
        protocol="pilot",
        subject=subject.name,
        seed=seed,
        predictions=(
            *predictions.of_cells(cells),
            *predictions.of_grid(cells),
            *predictions.of_stress(found),
        ),
        cells=tuple(cells),
        stress=found,
    )


def _questions(model: object, facts: int | None, count: int | None, seed: int) -> Questions:
    grid, enough = (
        (_TINY_GRID, questions_advised) if model is None else (_OTHER_GRID, questions_needed)
    )
    facts = grid[0] if facts is None else facts
    return Questions.balanced(facts, enough(facts) if count is None else count, seed)


def _precisions(bits: Sequence[int]) -> list[int]:
    for one in bits:
        require_whole("bits", one, 2, 16)
    if len(set(bits)) < 2:
        raise SetupError("Give at least two precisions to compare, such as 16 and 4 bits.")
    return sorted(set(bits), reverse=True)


def _has_weights(model: object) -> bool:
    return model is None or (isinstance(model, str | os.PathLike) and is_local(os.fspath(model)))


def _subject(model: Name | None, seed: int, display: Display) -> Subject:
    if not _has_weights(model):
        what = model if isinstance(model, str) else f"a {type(model).__name__}"
        raise SetupError(
            f"This protocol needs weights and attention maps, which it can't get from {what}. Give "
            "a Hugging Face model's name or folder, or run the closed-world protocol."
        )
    if model is None:
        display.say("Training the tiny transformer.")
        return tiny.trained(seed, display)
    display.say("Loading the model.")
    return Subject.named(os.fspath(model), display)
