"""Fits the risk model's weights for fields, on documents that the verifier never trained on."""

import json
import random
from pathlib import Path

import numpy as np

from semantic_entropy_guard.capture.recorded import recorded_case
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.scoring.fields.wording import field_claims
from semantic_entropy_guard.text.assertions import WEIGHTS
from semantic_entropy_guard.verifier.judged import JudgeVerifier
from training import regression
from training.extractions import fact_of, mistake, nested, written_fact
from training.remembering import remembering_models, remembering_verifier
from training.sets import read_rows
from training.values import templates

DEVELOPMENT = Path(__file__).parent.parent / "benchmarks" / "data" / "extractions_dev.jsonl"
MISTAKES_A_DOCUMENT, NEIGHBOURS = 12, 5
# Each is the share of wrong answers that the fit assumes. With a larger one, cross-validation on
# these documents has the trained verifier withhold a quarter of the right extractions.
WRONG_SHARE, WRONG_SHARE_FOR_A_JUDGE = 0.2, 0.4
PENALTY = 0.0004
FIXED = {"field.guess": 1.0, "field.unsupported": 1.0}  # these are probabilities already
OPINIONS = ("confidence", "certainty")  # no value of these is wrong


def documents():
    """Each as its question, text, facts, and other right wordings of some of those."""
    for name, text, fields in templates("held_out"):
        yield f"Extract this {name}.", text, list(map(written_fact, fields.split("; "))), []
    for row in read_rows(DEVELOPMENT):
        places = {".".join(map(str, steps)): steps for steps in field_claims(row["answer"])}
        change = {places[row["change"]["path"]]: [row["change"]["value"]]}
        facts = [fact_of(s, _at(row["answer"], s), *change.get(s, ())) for s in places.values()]
        samples = [{places[p]: v for p, v in one.items() if p in places} for one in row["samples"]]
        yield row["question"], row["document"], facts, samples


def _at(data, steps):
    return _at(data[steps[0]], steps[1:]) if steps else data


def labelled(scoring, question, text, facts, wordings):
    """(each field's signals, whether it is wrong), with samples that agree and that don't."""
    chance, right = random.Random(text), {fact.steps: fact.data for fact in facts}

    def signals(answer, *rounds, only=None):
        case, _ = recorded_case(question=question, answer=nested(answer), evidence=text)
        scorer = scoring.open(case)
        for samples in rounds:
            found = scorer.assess([json.dumps(nested(answer | patch)) for patch in samples])
            pairs = zip(found.claims, found.signals, strict=True)
            yield [one for claim, one in pairs if only in (None, claim.path) and one]

    targets = [fact for fact in facts if fact.rivals and fact.steps[-1] not in OPINIONS]
    targets = chance.sample(targets, min(MISTAKES_A_DOCUMENT, len(targets)))
    slips = [{fact.steps: mistake(fact, facts, chance)} for fact in targets]
    rounds = (
        [{}] * 3,
        wordings[:3] or [{}] * 3,
        [*wordings[:4], *[{}] * 4][:4] + slips[:2],
        slips[:3],
    )
    yield from ((found, False) for found in signals(right, *rounds))
    for slip in slips:
        # A few fields around it fill one pass of the verifier, where all would take several.
        (steps,) = slip
        place = list(right).index(steps)
        keys = {one[0] for one in list(right)[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS]}
        answer = {one: value for one, value in right.items() if one[0] in keys} | slip
        mended = {steps: right[steps]}
        rounds = [{}] * 3, [{}] * 3, [mended] * 3, [mended] * 5 + [{}]
        path = ".".join(map(str, steps))
        yield from ((found, True) for found in signals(answer, *rounds, only=path))


def fit(answers, share=WRONG_SHARE):
    names = sorted({name for fields, _ in answers for field in fields for name in field})
    wrong = sum(is_wrong for _, is_wrong in answers)
    weights = {True: share / wrong, False: (1 - share) / (len(answers) - wrong)}
    examples = [
        regression.Example(
            np.array([[field.get(name, 0) for name in names] for field in fields]),
            is_wrong,
            weights[is_wrong],
        )
        for fields, is_wrong in answers
    ]
    bounds = list(map(_bounds, names))
    fitted = regression.fit(examples, bounds, PENALTY)
    return {name: round(float(weight), 2) for name, weight in zip(names, fitted, strict=True)}


def _bounds(name):
    """A bound makes a weight penalised, so that no kind of match decides alone."""
    if name in FIXED:
        return FIXED[name], FIXED[name]
    return (None, None) if name.endswith(".base") else (-10 if name.endswith("_base") else 0, None)


def fitted_with(share, **models):
    scoring = build_checker(**models).scoring
    return fit([one for document in documents() for one in labelled(scoring, *document)], share)


def main():
    models, path = remembering_models(), WEIGHTS / "risk.json"
    weights = FIXED | fitted_with(WRONG_SHARE, **models, verifier=remembering_verifier())
    weights |= fitted_with(WRONG_SHARE_FOR_A_JUDGE, **models, verifier=JudgeVerifier(models["nli"]))
    others = {n: w for n, w in json.loads(path.read_bytes()).items() if "field." not in n}
    text = json.dumps(others | weights, indent=2, sort_keys=True) + "\n"
    path.write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
