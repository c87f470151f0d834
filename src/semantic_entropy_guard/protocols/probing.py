"""Protocol C: where in the network the fact can be read, and what tells of a wrong answer."""

import numpy as np
from scipy.special import entr, softmax

from semantic_entropy_guard.calibration.quality import auroc, risk_coverage
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.protocols import probes
from semantic_entropy_guard.protocols.cells import require_skill
from semantic_entropy_guard.protocols.figures import Layers, Probe, Signal
from semantic_entropy_guard.protocols.subject import Subject
from semantic_entropy_guard.protocols.world import Questions, notes_of, opening
from semantic_entropy_guard.rag.estimate.estimates import Floats
from semantic_entropy_guard.rag.run.progress import Display
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.verifier.judged import JudgeVerifier

CUT_TO = 4  # notes, so that even a faultless reader has wrong answers to rank
RANKED = 256  # questions, since each costs a pass of the NLI model
_CONTROLS = {"no information": 0.0, "half of H(F)": 0.5, "nine tenths of H(F)": 0.9}


def layers_of(
    subject: Subject, questions: Questions, nli: Models, seed: int, display: Display
) -> Layers:
    rng, truth = np.random.default_rng(seed), questions.truth
    require_skill(subject.name, subject.scores(questions), truth)

    def probe(states: Floats, known_bits: float | None = None) -> Probe:
        return Probe(
            classifier_bits=probes.classifier_bits(states, truth),
            renyi_bits=probes.renyi_bits(states, truth),
            known_bits=known_bits,
        )

    blocks, noisy = [], []
    for block, raw in enumerate(subject.states(questions)):
        display.say(f"Probing block {block}." if block else "Probing the embedding.")
        states = probes.standardised(raw)
        blocks.append(probe(states))
        noisy.append(probe(states + rng.normal(size=states.shape)))
    display.say("Probing the controls.")
    controls = {"last block, shuffled": probe(rng.permutation(states), 0.0)} | {
        name: probe(*probes.known_channel(truth, states.shape[1], share, rng))
        for name, share in _CONTROLS.items()
    }
    return Layers(
        facts=questions.facts,
        questions=len(questions),
        blocks=tuple(blocks),
        noisy_blocks=tuple(noisy),
        controls=controls,
        signals=_signals(subject, questions, nli, display),
    )


def _signals(
    subject: Subject, questions: Questions, nli: Models, display: Display
) -> dict[str, Signal]:
    scores = subject.scores(questions, CUT_TO)
    answers = scores.argmax(1)
    wrong, count = answers != questions.truth, min(RANKED, len(questions))
    # Each thing is a meaning of its own, so this is semantic entropy without sampling.
    risks = {"entropy": entr(softmax(scores.astype(float), axis=1)).sum(1)}

    display.say(f"Checking {count} answers against their notes, with the NLI model.")
    comparer, ungrounded = Comparer(nli.load()[0], None), np.ones(count)
    with display.bar(count, 0, "Grounding") as advance:
        for row, person in enumerate(questions.asked[:count]):
            notes = notes_of([subject.things[thing] for thing in questions.things[row]], CUT_TO)
            claim = f"{opening(person)} {subject.things[answers[row]]}."
            ungrounded[row] = JudgeVerifier(comparer).read([notes], [claim])[0].unsupported
            advance()
    risks["grounding"] = ungrounded

    if min(wrong.sum(), (~wrong).sum()) >= probes.FOLDS:
        states = probes.standardised(subject.states(questions, CUT_TO)[-1])
        risks["hidden-state probe"] = probes.held_out_scores(states, wrong.astype(int))[:, 1]
    return {
        name: Signal(
            auroc=auroc(risk[:count], wrong[:count]),
            curve=risk_coverage(risk[:count], wrong[:count]),
        )
        for name, risk in risks.items()
    }
