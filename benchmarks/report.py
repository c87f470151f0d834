"""The report on a long log, and its page in Chromium: `python -m benchmarks.report DATA_FOLDER`."""

import argparse
import json
import random
import shutil
import tempfile
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from uuid import uuid4

from benchmarks.command import COMMAND, measure
from benchmarks.harness import print_table, timed
from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.text.sentences import sentence_spans
from semantic_entropy_guard.verdict import Claim, Cluster, Ranked, Retrieval, Status, Verdict
from training.sets import read_rows

PASSAGES = 4


def verdict(question, answer, samples, evidence, chance):
    """Real text in the log's real shape. Its figures are random: no judge is being measured."""
    counts = Counter([answer, *samples])
    spans = sentence_spans(answer)
    return Verdict(
        status=Status.PASSED,
        reason="10 of 10 samples mean the same as the answer, and the evidence backs it.",
        entropy=chance.random(),
        support=chance.random(),
        grounding=chance.random(),
        question=question,
        answer=answer,
        samples=tuple(samples),
        clusters=tuple(Cluster((text,) * n, n / counts.total()) for text, n in counts.items()),
        claims=tuple(Claim(answer[a:b], chance.random(), (a, b)) for a, b in spans if spans[1:]),
        evidence=tuple(evidence),
        retrieval=Retrieval(
            tuple(Ranked(uuid4().hex, "wiki", chance.random(), 1, n == 1) for n in range(PASSAGES)),
            recall=1.0,
            recall_in_prompt=1.0,
        ),
    )


def write_log(data, folder, count):
    """Nine in ten are short RAG answers, and one is a paragraph; each has 10 samples."""
    chance, seed = random.Random(0), Log(folder / "seed.jsonl")
    short = read_rows(data / "answers" / "rag_xquad_flan-t5-base.jsonl")
    long = read_rows(data / "long_wikibio_gpt-3.jsonl")[: len(short) // 9]
    passages = [passage for row in short for passage in row["evidence"]]
    for row in chance.sample(short + long, len(short + long)):
        question = row.get("question", "Write a short biography.")
        evidence = chance.sample(passages, PASSAGES)
        seed.add_verdict(verdict(question, row["answer"], row["samples"][:10], evidence, chance))
    log, labels = folder / "log.jsonl", folder / "labels.csv"
    with log.open("w") as lines, labels.open("w") as table:
        print("id,correct", file=table)
        for entry in islice(cycle(read_rows(seed.path)), count):
            risk = chance.random() ** 3
            own = {"id": uuid4().hex, "risk": risk, "status": "flagged" if risk > 0.5 else "passed"}
            print(json.dumps(entry | own), file=lines)
            print(own["id"], chance.random() > risk, sep=",", file=table)
    return log, labels


def in_browser(page_file):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opening, _ = timed(page.goto, page_file.as_uri())
        listed = page.inner_text(".count").split()[0]
        first, later = (timed(page.fill, ".search", text)[0] for text in ("river", "river city"))
    return listed, opening, first, later


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds answers/")
    parser.add_argument("--verdicts", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log, labels = write_log(arguments.data, Path(folder), arguments.verdicts)
        page = Path(folder, "report.html")
        cost = measure(*COMMAND, "report", str(log), "--labels", str(labels), "--out", str(page))
        log_mb, page_mb = (round(path.stat().st_size / 1e6) for path in (log, page))
        print_table(
            "The report",
            ("verdicts", "log MB", "seconds", "peak MB", "page MB"),
            [(arguments.verdicts, log_mb, cost.seconds, round(cost.peak_mb), page_mb)],
        )
        if shutil.which("chromium"):
            header = ("answers listed", "seconds to open", "first search", "later search")
            print_table("Its page in Chromium", header, [in_browser(page)])
        else:
            print("There is no chromium on the PATH, so the page was not timed.")


if __name__ == "__main__":
    main()
