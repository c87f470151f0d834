import json
import random
import re
from statistics import fmean

import pytest

from semantic_entropy_guard.report import listing
from semantic_entropy_guard.report.labelling import rounds
from tests.report.parts import verdict, write_log


def test_each_round_is_a_fair_sample_that_starts_at_the_threshold():
    chance = random.Random(1)
    risks = {number: chance.random() ** 2 for number in range(1000)}
    found = rounds(risks, 0.5)
    assert sorted(number for one in found for number in one) == list(risks)
    for one in found:
        assert fmean(map(risks.get, one)) == pytest.approx(fmean(risks.values()), abs=0.015)
        assert abs(risks[one[0]] - 0.5) < 0.03 and abs(risks[one[-1]] - 0.5) > 0.45


def test_a_list_that_favours_risky_answers_does_not_bias_the_labels(report, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_ANSWERS", 200)
    page = report(write_log(tmp_path / "log.jsonl", [verdict(n / 600) for n in range(600)]))
    queue = json.loads(re.search(r'class="queue"[^>]*>(.*?)</script>', page.html)[1])
    risks = [card["risk"] for card in page.cards]
    asked = [risks[place] for one in queue["rounds"] for place in one]
    assert fmean(risks) > 0.62 and fmean(asked) == pytest.approx(0.5, abs=0.07)
