"""Protocol A on models that give only text, scripted so that their error is known."""

import json
import re
from collections import defaultdict
from itertools import count

import numpy as np
import pytest

from semantic_entropy_guard import SetupError, protocols
from semantic_entropy_guard.protocols.cells import Answers, cell_of
from semantic_entropy_guard.protocols.world import Questions
from tests.audit.world import chat, completion
from tests.support import ScriptedJudge


def reads(prompt):
    person = re.search(r"What does (\w+) have", prompt)[1]
    return re.search(rf"{person} has the (\w+)", prompt)[1]


def run(model, **settings):
    return protocols.closed_world(model, nli=ScriptedJudge(), progress=False, **settings)


def test_a_model_that_confuses_two_of_four_facts_loses_half_a_bit():
    experiment = run(completion(lambda prompt: reads(prompt).replace("horse", "apple")))
    (cell,) = experiment.cells
    assert (cell.error, cell.calibration_error, cell.judged) == (0.25, 0.25, 0)
    assert cell.information_bits == pytest.approx(1.5)
    assert 0 < cell.floor < cell.error and experiment.judge_error is None


def test_sentences_go_to_the_answer_judge_whose_error_widens_the_intervals():
    def wordy(prompt):
        return f"It must be the {reads(prompt)}."

    judged, asked = run(chat(wordy), facts=2).cells[0], Questions.balanced(2, 32, seed=0)
    plain = cell_of(asked, Answers.from_scores(np.eye(2)[asked.truth]), None, seed=0)
    assert (judged.error, judged.judged) == (0, 1)
    assert judged.information_interval[0] < plain.information_interval[0]


def test_replies_that_give_no_fact_outvote_no_answer():
    calls = defaultdict(count)

    def rambles(prompt):
        return reads(prompt) if next(calls[prompt]) % 5 == 0 else "Something else."

    (cell,) = run(chat(rambles), facts=2, seed=1).cells
    assert cell.error < 0.1 and cell.calibration_error > 0.7


def test_a_model_at_chance_gets_a_message_and_no_predictions():
    experiment = run(chat(lambda _: "I don't know."), facts=2)
    assert "no better than chance" in experiment.notice and not experiment.predictions
    assert (experiment.cells[0].error, experiment.cells[0].unreadable) == (1, 1)


def test_a_failing_model_stops_the_run_with_the_cause():
    class Unauthorised(Exception):
        status_code = 401

    def refuses(_):
        raise Unauthorised

    with pytest.raises(RuntimeError, match=r"0 of 5 samples.*Unauthorised"):
        run(chat(refuses), facts=2)


@pytest.mark.parametrize("protocol", ["stress", "layers", "pilot"])
def test_a_model_without_weights_is_refused(protocol):
    for model in (chat(reads), "openai:some-model"):
        with pytest.raises(SetupError, match="needs weights and attention maps"):
            getattr(protocols, protocol)(model)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("closed-world --facts 128 --questions 500", "at least 131,072, or use at most 7 facts"),
        ("pilot --questions 3000", "too few for 32 facts"),
        ("layers --facts 1", "facts must be a number from 2 to 128"),
        ("stress --bits 4", "at least two precisions"),
        ("stress --bits 4 --bits 32", "bits must be a number from 2 to 16"),
        ("closed-world --llm json:dumps", "not a function"),
    ],
)
def test_bad_settings_are_named(seguard, arguments, message):
    result = seguard("protocol", *arguments.split())
    assert (result.status, result.out) == (2, "") and message in result.err


READER = chat(reads)


def test_the_command_takes_a_model_from_a_module(seguard, monkeypatch):
    from semantic_entropy_guard.nli import models

    monkeypatch.setattr(models, "_judge", lambda *_: ScriptedJudge())
    llm = "tests.protocols.test_text_models:READER"
    result = seguard("protocol", "closed-world", "--llm", llm, "--facts", 2, "--json")
    assert json.loads(result.out)["cells"][0]["information_bits"] == pytest.approx(1)
