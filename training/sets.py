"""The labelled answers: public sets from the data folder, and the examples written for training."""

import json
import re
import tomllib
import zlib
from pathlib import Path

from semantic_entropy_guard.capture.recorded import recorded_case
from semantic_entropy_guard.text.assertions import asserts_nothing

EXAMPLES = Path(__file__).with_name("examples")
# Each set's files, its task, and how many rows to take: a pass costs a second on one core.
FITTED = {
    "RAGTruth questions": (["rag/ragtruth", "rag/ragtruth_train"], "qa", 640),
    "RAGTruth summaries": (["rag/ragtruth", "rag/ragtruth_train"], "summary", 320),
    "RAGTruth from JSON": (["rag/ragtruth"], "data2txt", 400),
    "mtRAG": (["rag/mtrag"], None, 170),
    "Dolly": (["rag/refchecker_dolly"], None, 220),
    "ExpertQA": (["rag/expertqa"], None, 120),
    "WiCE": (["rag/wice"], None, 100),
    "SummEdits": (["grounded_summedits"], None, 240),
}
# Their terms allow measuring only.
NEVER_FITTED = {
    "LFQA": (["rag/lfqa"], None, 110),
    "FinanceBench": (["rag/financebench"], None, 110),
    "MEMERAG": (["rag/memerag"], None, 240),
    "recent models": (["rag/recent_models"], None, 110),
}
_TAG = re.compile(r"<(/?)([un])>")


def read_rows(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def checksum(text):
    """An arbitrary but fixed order, for sampling and for folds."""
    return zlib.crc32(str(text).encode())


def public_set(data, name):
    files, task, count = (FITTED | NEVER_FITTED)[name]
    rows = [row for file in files for row in read_rows(Path(data, f"{file}.jsonl"))]
    rows = [row for row in rows if task in (None, row.get("task")) and row["answer"].strip()]
    rows = sorted(rows, key=lambda row: checksum(row["id"]))[:count]
    return [{"group": row["evidence"][0]} | row for row in rows if row["evidence"]]


def squad_passages(data):
    return {row["id"]: row["text"] for row in read_rows(Path(data, "squad", "corpus.jsonl"))}


def written_examples(data):
    """Model-written and model-labelled. `<u>` marks unsupported words, `<n>` non-claims."""
    passages = squad_passages(data)
    return [
        _untagged(tagged)
        | {"question": question, "file": path.stem}
        | {"evidence": source.get("evidence", [passages[id] for id in source.get("squad", ())])}
        | {"group": f"{path.stem}/{number}", "id": f"{path.stem}/{number}/{place}"}
        for path in sorted(EXAMPLES.glob("*.toml"))
        for number, source in enumerate(tomllib.loads(path.read_text("utf-8"))["source"])
        for place, (question, tagged) in enumerate(source["answers"])
    ]


def _untagged(tagged):
    spans, opened, removed = {"u": [], "n": []}, {}, 0
    for tag in _TAG.finditer(tagged):
        if tag[1]:
            spans[tag[2]].append((opened.pop(tag[2]), tag.start() - removed))
        else:
            opened[tag[2]] = tag.start() - removed
        removed += len(tag[0])
    answer = _TAG.sub("", tagged)
    return {
        "answer": answer,
        "spans": spans["u"],
        "no_claim": spans["n"],
        "correct": not spans["u"],
    }


def answer_files(data):
    """Answers with recorded samples, by the name of their file."""
    return {path.stem: read_rows(path) for path in sorted(Path(data, "answers").glob("*.jsonl"))}


def biographies(data):
    """WikiBio in two halves: one to fit on, and one to report."""
    rows = read_rows(Path(data, "long_wikibio_gpt-3.jsonl"))
    rows = [row | {"question": "Write this person's biography."} for row in rows]
    rows.sort(key=lambda row: checksum(row["id"]))
    return rows[::2], rows[1::2]


def paragraphs(data):
    """Model-written, with samples: each right paragraph, then the same with one fact changed."""
    passages = squad_passages(data)
    for row in read_rows(EXAMPLES.with_name("paragraphs.jsonl")):
        row |= {"evidence": [passages[row["passage_id"]]]}
        changed = row["answer"].replace(row["change"]["old"], row["change"]["new"])
        yield from (row | {"correct": True}, row | {"answer": changed, "correct": False})


def case_of(row, samples=10):
    """Where a row has no samples, they all repeat the answer, and only the evidence can tell."""
    logprob = row.get("answer_logprob")  # the files hold totals
    return recorded_case(
        question=row["question"],
        answer=row["answer"],
        samples=row.get("samples", [row["answer"]] * 3)[:samples],
        evidence=row.get("evidence"),
        answer_logprob=None if logprob is None else logprob / row["answer_token_count"],
    )


def asserting(rows):
    """Without the answers that the guard declines to check."""
    return [row for row in rows if not asserts_nothing(row["answer"], row["question"])]
