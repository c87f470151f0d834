"""Examples that a program makes: citations, wrong addresses, and short answers."""

import random
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from semantic_entropy_guard.text.quantities import Figures
from semantic_entropy_guard.verifier.index import TERM
from training.sets import answer_files, read_rows, squad_passages

CITED, SQUAD_PASSAGES = 600, 450
_INLINE = [
    *(
        " [{file}]",
        " [{file}#page={n}]",
        "【{n}:{k}†{file}】",
        "【{k}†source】",
        " [doc{k}]",
        "[^{k}]",
    ),
    *(" ({title}, p. {n})", " [Source: {file}]", " [{k}][{n}]", " (see {file})", " [{title}]"),
]
_CLOSING = [
    *("\nSOURCES: {file}", "\n\nSource: {title}, section {n}", "\n\nReferences:\n- {file}"),
    *("\n\nSources:\n[{k}] {title}, page {n}", "\n\n**Sources:** {title} ({file})"),
    *("\n\nCitations:\n{k}. {title} (p. {n})", "\nSources: {file}, {title}"),
]
_MAILBOXES = ["contact", "hello", "team", "service", "office", "desk", "care", "enquiries"]
_KINDS = ["Guide", "Policy", "Manual", "Handbook", "FAQ", "Terms", "Report", "Overview"]


def generated_examples(written):
    chance = random.Random(0)
    short = [row for row in written if row["evidence"] and 40 < len(row["answer"]) < 200]
    short = [row for row in short if row["file"].startswith(("support", "german", "french"))]
    rows = [_cited(row, chance) for row in chance.sample(short, CITED)]
    sources = {row["group"]: row for row in written}
    return rows + [made for row in sources.values() for made in _misdirected(row, chance)]


def _misdirected(row, chance):
    """An address from the evidence, alone in a short answer, and one that differs in a word."""
    for address in sorted(Figures(" ".join(row["evidence"])).addresses)[:1] * 2:
        words = TERM.findall(address)
        word = words[0] if "@" in address else words[-1]
        other = address.replace(word, chance.choice(_MAILBOXES), 1)
        lead = chance.choice(["", "Use ", "Try ", "You can reach us at ", "The address is "])
        if other != address:
            for given in (address, other):
                wrong = [(len(lead), len(lead + given))] * (given == other)
                yield row | _row("Where do I turn?", f"{lead}{given}.", row["evidence"], wrong)


def _cited(row, chance):
    """A citation changes no label. It goes at the end, where no span has to move."""
    topic = chance.choice([word for word in TERM.findall(row["evidence"][0]) if len(word) > 3])
    title = f"{topic.title()} {chance.choice(_KINDS)}"
    year = chance.choice(["", f"-{chance.randint(2018, 2027)}", "_v2"])
    file = title.lower().replace(" ", chance.choice("-_")) + year
    file += chance.choice([".pdf", ".pdf", ".md", ".docx", ".html"])
    form = chance.choice(chance.choice([_INLINE, _CLOSING]))
    citation = form.format(title=title, file=file, n=chance.randint(1, 40), k=chance.randint(0, 5))
    answer = row["answer"]
    stop = len(answer) - (form in _INLINE and answer.endswith("."))
    spans = [(start, min(end, stop)) for start, end in row["spans"]]
    return row | {"answer": answer[:stop] + citation + answer[stop:], "spans": spans}


def _row(question, answer, evidence, spans):
    return {"question": question, "answer": answer, "evidence": evidence, "spans": spans} | {
        "correct": not spans
    }


def short_answers(data):
    """SQuAD's answers: to their own question, to a neighbour's, and with the wrong passage."""
    chance = random.Random(0)
    measured = {row["evidence"][0] for row in answer_files(data)["rag_xquad_flan-t5-base"]}
    passages = squad_passages(data)
    asked = defaultdict(list)
    for row in read_rows(Path(data, "squad", "questions.jsonl")):
        passage = passages[row["relevant_ids"][0]]
        if passage not in measured and len(passage) < 750:
            asked[passage].append(row)
    usable = [(text, rows) for text, rows in asked.items() if len(rows) > 1][: SQUAD_PASSAGES + 1]
    for (passage, rows), (_, neighbours) in pairwise(usable):
        one, other = chance.sample(rows, 2)
        right, wrong = one["references"][0], other["references"][0]
        made = [(one, right, True), (other, wrong, True), (neighbours[0], right, False)]
        if not set(TERM.findall(right)) & set(TERM.findall(wrong)):
            made.append((one, wrong, False))
        for row, answer, is_right in made:
            spans = [] if is_right else [(0, len(answer))]
            yield _row(row["question"], answer, [passage], spans) | {"group": passage}
