"""`seguard ask`."""

from typing import Annotated

import typer

from semantic_entropy_guard.cli import options


def ask(
    question: Annotated[str, typer.Argument(help="What to ask.")],
    model: options.Model,
    nli: options.Nli = None,
    embedder: options.Embedder = None,
    verifier: options.Verifier = None,
    max_risk: options.MaxRisk = None,
    max_entropy: options.MaxEntropy = None,
    calibration: options.CalibrationFile = None,
    max_samples: options.MaxSamples = None,
    temperatures: options.Temperatures = None,
) -> None:
    """Ask one question; show the samples, meanings and verdict."""
    if not question.strip():
        raise ValueError("The question is empty.")
    from semantic_entropy_guard.cli import display
    from semantic_entropy_guard.guard import SemanticEntropyGuard
    from semantic_entropy_guard.integrations.langchain.local_model import load_model

    settings = options.guard_settings(
        nli=nli,
        embedder=embedder,
        verifier=verifier,
        max_risk=max_risk,
        max_entropy=max_entropy,
        calibration=calibration,
        max_samples=max_samples,
        temperatures=temperatures,
    )
    guard = SemanticEntropyGuard(**settings)
    with display.working(display.LOADING):
        llm = load_model(model)
        guard.checker.scoring.models.load()
    with display.working("Asking, sampling and comparing"):
        verdict = guard.wrap(llm, include_verdict=True).invoke(question).verdict

    display.show(display.facts({"Question": question, "Answer": verdict.answer}))
    if verdict.clusters:
        display.show(display.meanings_of(verdict))
    if verdict.claims:
        claims = [(f"{claim.risk:.2f}", claim.text) for claim in verdict.claims]
        display.show(display.table(("Risk", "Claim"), claims))
    usage = verdict.usage
    cost = f"{usage.llm_calls} extra calls, {usage.nli_pairs} NLI pairs, {usage.seconds:.1f} s"
    outcome = {"Verdict": display.status_of(verdict), "Reason": verdict.reason, "Cost": cost}
    display.show(display.facts(outcome))
