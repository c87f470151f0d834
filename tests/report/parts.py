"""Logs and audits with planted figures, and a page as a reader without a browser sees it."""

import html
import json
import re

from semantic_entropy_guard.rag.observations import Observation, Run, SeenPassage
from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.verdict import Status, Verdict


class Page:
    def __init__(self, path, warnings):
        self.path, self.warnings, self.html = path, warnings, path.read_text("utf-8")

    def text(self, section=None):
        part = self.html
        if section:
            part = re.search(f'<section id="{section}".*?</section>', part, re.DOTALL).group()
        part = re.sub(r"<(script|style|svg|template)\b.*?</\1>", "", part, flags=re.DOTALL)
        part = re.sub(r"</?(bdi|code|mark)>", "", part)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())

    @property
    def cards(self):
        return json.loads(
            re.search(r'class="data" type="application/json">(.*?)</script>', self.html).group(1)
        )


def verdict(risk=None, **fields):
    status = Status.FLAGGED if risk and risk > 0.5 else Status.PASSED
    plain = {"status": status, "reason": "A reason.", "question": "Who?", "answer": "Ilse"}
    return Verdict(risk=risk, **plain | fields)


def write_log(path, verdicts, **settings):
    log = Log(path, **settings)
    for one in verdicts:
        log.add_verdict(one)
    return path


def observation(number, gold_rank, *, kept=1.0, labelled=True):
    """The model is right exactly when the gold passage reaches its prompt."""
    right = gold_rank is not None and kept == 1

    def run(correct):
        text = "Ilse" if correct else "Olaf"
        return Run(samples=[text] * 8, correct=[correct] * 8 if labelled else None, meanings=[8])

    passages = [
        SeenPassage(
            id=f"p{number}-{rank}",
            text=f"Passage {rank} for question {number}.",
            kept=kept if rank == gold_rank else 1,
            relevant=rank == gold_rank if labelled else None,
        )
        for rank in (1, 2, 3)
    ]
    answer, question = run(right).samples[0], f"Who made thing {number}?"
    labels = {
        "references": ["Ilse"],
        "retrieved": gold_rank is not None,
        "in_prompt": right,
        "gold": run(True),
        "answer_correct": right,
    }
    return Observation(
        id=f"q{number}",
        question=question,
        passages=passages,
        real=run(right),
        closed_book=run(False),
        answer=answer,
        verdict=verdict(0.15 if right else 0.85, question=question, answer=answer).to_dict(),
        **labels if labelled else {},
    )


def starved():
    """Of 100: 30 found first, 20 found third, 10 found first but dropped, and 40 never found."""
    plan = [(1, 1)] * 30 + [(3, 1)] * 20 + [(1, 0)] * 10 + [(None, 1)] * 40
    return [observation(number, rank, kept=kept) for number, (rank, kept) in enumerate(plan)]
