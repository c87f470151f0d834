"""`seguard audit --run`, and how any audit is shown."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from semantic_entropy_guard.cli import display
from semantic_entropy_guard.cli.escaping import one_line
from semantic_entropy_guard.rag.figures import DEFAULT_CARDINALITY
from semantic_entropy_guard.rag.present import tables
from semantic_entropy_guard.rag.retrieval_audit import audit_retrieval
from semantic_entropy_guard.rag.stored import Audit


def audit_runs(
    runs: Sequence[Path],
    qrels: Path,
    k: int,
    *,
    cardinality: int | None = None,
    known: float = 0.0,
    as_json: bool = False,
    out: Path | None = None,
) -> None:
    cardinality = DEFAULT_CARDINALITY if cardinality is None else cardinality
    audit = audit_retrieval(runs, qrels, k, cardinality=cardinality, known=known)
    if out:
        audit.save(out)
    if as_json:
        print(json.dumps(audit.to_dict(), indent=2))
    else:
        show_audit(audit)


def show_audit(audit: Audit) -> None:
    for pipeline in audit.pipelines:
        findings = pipeline.findings
        if len(audit.pipelines) > 1:
            display.show(Text(one_line(pipeline.name), style="bold underline"))
        headline, *rest = pipeline.sentences
        display.show(Text(headline, style="bold"), *(Text(one_line(text)) for text in rest))
        display.show("", display.facts({**tables.table_of(findings)}))
        if findings.by_depth:
            display.show(display.table(tables.DEPTH_HEADINGS, tables.depth_rows(findings)))
    display.show(*(comparison.sentence for comparison in audit.comparisons))
