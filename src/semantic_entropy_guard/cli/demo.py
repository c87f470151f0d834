"""`seguard demo`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from semantic_entropy_guard.cli import options
from semantic_entropy_guard.cli.report import require_page_name
from semantic_entropy_guard.files.out import require_safe_out


def demo(
    model: options.Model = "google/flan-t5-base",
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report on the answers.")
    ] = None,
) -> None:
    """Watch a real RAG chain answer, without the guard and with it."""
    if report:
        require_page_name(report)
        require_safe_out(report, "a report")
        import semantic_entropy_guard.report  # noqa: F401 - a missing extra is told before the run
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.cli.demo_corpus import PASSAGES, QUESTIONS

    display.show(f"A RAG chain on {model}, over {len(PASSAGES)} passages about a fictional island.")
    with display.working(display.LOADING):
        from semantic_entropy_guard.cli.demo_chain import build_chain
        from semantic_entropy_guard.guard import SemanticEntropyGuard

        chain = build_chain(model)
        guard = SemanticEntropyGuard(**options.guard_settings())
        judge, _ = guard.checker.scoring.models.load()
        safe = guard.wrap(chain, include_verdict=True)
    if backend := getattr(judge, "backend", None):
        display.show(f"The guard's NLI model runs in {backend.description}.")

    verdicts = []
    for number, (question, known) in enumerate(QUESTIONS.items(), start=1):
        with display.working(f"Question {number} of {len(QUESTIONS)}"):
            unguarded, guarded = chain.invoke(question), safe.invoke(question)
        verdict = guarded.verdict
        verdicts.append(verdict)
        rows = {
            "Question": question,
            "The corpus says": known or "(nothing)",
            "Without the guard": unguarded,
            "With the guard": guarded.output,
            "Samples": " | ".join(verdict.samples),
            "Status": display.status_of(verdict),
            "Reason": verdict.reason,
        }
        display.show("", display.facts(rows))
    statuses = Counter(str(verdict.status) for verdict in verdicts)
    display.show("", f"{len(QUESTIONS)} questions: {display.tally(statuses)}.")
    if report:
        from semantic_entropy_guard.cli.demo_report import write_report

        write_report(verdicts, list(QUESTIONS.values()), guard.checker.scoring.models, report)
        display.show(f"Wrote {report}.")
