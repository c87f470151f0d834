"""`seguard demo`."""

from collections import Counter

from semantic_entropy_guard.cli import options


def demo(model: options.Model = "google/flan-t5-base") -> None:
    """Watch a real RAG chain answer, without the guard and with it."""
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.cli.demo_corpus import PASSAGES, QUESTIONS

    display.show(f"A RAG chain on {model}, over {len(PASSAGES)} passages about a fictional island.")
    with display.working(display.LOADING):
        from semantic_entropy_guard.cli.demo_chain import build_chain
        from semantic_entropy_guard.guard import SemanticEntropyGuard

        chain = build_chain(model)
        guard = SemanticEntropyGuard(**options.guard_settings())
        guard.checker.scoring.models.load()
        safe = guard.wrap(chain, include_verdict=True)

    statuses: Counter[str] = Counter()
    for number, (question, known) in enumerate(QUESTIONS.items(), start=1):
        with display.working(f"Question {number} of {len(QUESTIONS)}"):
            unguarded, guarded = chain.invoke(question), safe.invoke(question)
        verdict = guarded.verdict
        statuses[verdict.status] += 1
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
    display.show("", f"{len(QUESTIONS)} questions: {display.tally(statuses)}.")
