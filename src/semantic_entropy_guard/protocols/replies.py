"""Asks a model that gives only text, and reads a fact from each reply."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from semantic_entropy_guard.ablation.sampler import RunFailed, Sampler
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.protocols.cells import Answers
from semantic_entropy_guard.protocols.world import THINGS, Questions, notes_of, question_about
from semantic_entropy_guard.rag.run.answer_judge import matches
from semantic_entropy_guard.rag.run.progress import Display
from semantic_entropy_guard.sampling.resampler import Resampler
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.text.words import WORD

SAMPLES = 5
_QUESTIONS_AT_ONCE = 2
_MAX_SECONDS = 600


def answers_of(model: Resampler, questions: Questions, nli: Models, display: Display) -> Answers:
    """The answer is the commonest fact among the samples, and its share is the confidence."""
    things, comparer = THINGS[: questions.facts], Comparer(nli.load()[0], None)

    def ask(row: int) -> tuple[int, float, bool]:
        notes = notes_of([things[thing] for thing in questions.things[row]])
        question = question_about(questions.asked[row])
        prompt = f"{notes}\n\n{question} Answer with one word from: {', '.join(things)}."
        read = [_read(question, text, things, comparer) for text in _sample(model.asking(prompt))]
        # Replies that give no fact don't agree with each other, so they can't outvote one.
        votes = Counter(fact for fact, _ in read if fact < len(things))
        fact, count = (votes.most_common(1) or [(len(things), 0)])[0]
        return fact, count / len(read), any(judged for _, judged in read)

    found = []
    with (
        display.bar(len(questions), 0, "Asking") as advance,
        ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as pool,
    ):
        for one in pool.map(ask, range(len(questions))):
            found.append(one)
            advance()
    facts, confidence, judged = map(np.array, zip(*found, strict=True))
    return Answers(facts, confidence, judged)


def _sample(call: Resampler) -> list[str]:
    # A model that always says the same is measured as it is: wholly confident.
    sampler = Sampler(_MAX_SECONDS, at_once=SAMPLES, samples=SAMPLES, must_vary=False)
    try:
        return [sample.text for sample in sampler(call)]
    except RunFailed as cause:
        raise RuntimeError(f"The experiment stopped, since {cause}.") from None


def _read(question: str, reply: str, things: Sequence[str], comparer: Comparer) -> tuple[int, bool]:
    """The fact that a reply gives, or M; and whether that took the answer judge."""
    words = [word for word in WORD.findall(reply.casefold()) if word not in ("the", "a", "an")]
    if len(words) == 1 and words[0] in things:
        return things.index(words[0]), False
    named = [thing for thing in things if thing in reply.casefold()]
    given = [thing for thing in named if matches(question, [reply], [thing], comparer)[0]]
    return things.index(given[0]) if len(given) == 1 else len(things), True
