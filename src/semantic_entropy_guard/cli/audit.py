"""`seguard audit`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from semantic_entropy_guard.cli import options
from semantic_entropy_guard.cli.importing import imported, module_name
from semantic_entropy_guard.files.out import require_safe_out


def audit(
    arguments: Annotated[
        list[str] | None,
        Argument(
            metavar="[MODULE:OBJECT... QUESTIONS]",
            help="One or more chains or query engines, then a file of questions.",
        ),
    ] = None,
    corpus: Annotated[
        Path | None, Option(help="The documents that gold ids name, with `id` and `text`.")
    ] = None,
    document_id: Annotated[
        str | None,
        Option(metavar="KEY", help="A chunk's document id: a metadata key, or module:function."),
    ] = None,
    samples: Annotated[int | None, Option(help="Samples in each run, from 8.")] = None,
    leave_one_out: Annotated[
        int | None, Option(help="On how many questions each passage is left out. Default 50.")
    ] = None,
    cardinality: Annotated[
        int | None, Option(help="How many answers a question could have. Default 16.")
    ] = None,
    concurrency: Annotated[int | None, Option(help="Model calls at once. Default 8.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what it would cost.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Don't resume an interrupted audit.")] = False,
    run: Annotated[
        list[Path] | None, Option(help="A retrieval run to audit alone, with no LLM. Repeatable.")
    ] = None,
    qrels: Annotated[Path | None, Option(help="The relevance judgements for --run.")] = None,
    k: Annotated[int | None, Option("--k", min=1, help="The depth for --run.")] = None,
    known: Annotated[
        float | None,
        Option(min=0, max=1, help="For --run: the share of questions known without evidence."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of text.")] = False,
    out: Annotated[
        Path | None, Option(dir_okay=False, help="Save the audit, for `seguard report`.")
    ] = None,
    nli: options.Nli = None,
    embedder: options.Embedder = None,
) -> None:
    """Find a RAG pipeline's floor on error, and the part to fix first."""
    if run or qrels or k or known is not None:
        if arguments or not (run and qrels and k):
            raise BadParameter("A run is audited with --run, --qrels and --k, and no pipeline.")
        require_safe_out(out, "an audit", [*run, qrels])
        from semantic_entropy_guard.cli.audit_runs import audit_runs

        audit_runs(
            run, qrels, k, cardinality=cardinality, known=known or 0, as_json=as_json, out=out
        )
        return
    if not arguments or len(arguments) < 2:
        raise BadParameter("Give a pipeline and a file of questions, or --run, --qrels and --k.")
    *specs, questions = arguments
    require_safe_out(out, "an audit", [Path(questions), corpus])
    for file in filter(None, (Path(questions), corpus)):
        file.stat()  # a misspelt name is found before the slow imports
    from semantic_entropy_guard.cli.audit_runs import show_audit
    from semantic_entropy_guard.guard import SemanticEntropyGuard
    from semantic_entropy_guard.rag.inputs.plan import Plan

    pipelines = _pipelines(specs)
    settings: dict[str, Any] = {
        "document_id": imported(document_id) if ":" in (document_id or "") else document_id,
        "samples": samples,
        "leave_one_out": leave_one_out,
        "cardinality": cardinality,
        "concurrency": concurrency,
    }
    if dry_run:
        print(Plan.read(questions, corpus, **settings).cost(len(pipelines)))
        return
    guard = SemanticEntropyGuard(**options.guard_settings(nli=nli, embedder=embedder))
    resume = _progress_file(arguments, fresh=fresh)
    with redirect_stdout(sys.stderr):  # whatever the pipeline prints must not spoil the JSON
        result = guard.audit(pipelines, questions, corpus=corpus, resume=resume, **settings)
    try:
        if as_json:
            print(json.dumps(result.to_dict()))
        else:
            show_audit(result)
    finally:  # a closed pipe must not cost the file
        if out is not None:
            result.save(out)
            print(f"Saved. For a page: seguard report {out} --out audit.html", file=sys.stderr)


def _pipelines(specs: list[str]) -> dict[str, object]:
    """By name. An object may itself be a list or a dictionary of pipelines."""
    from semantic_entropy_guard.rag.audit import named

    pipelines: dict[str, object] = {}
    for spec in specs:
        found = imported(spec)
        many = named(found) if isinstance(found, dict | list | tuple) else {"": found}
        pipelines |= {f"{spec} {name}".strip(): one for name, one in many.items()}
    return pipelines


def _progress_file(arguments: list[str], *, fresh: bool) -> Path:
    """Named after the application's code, so that an edited pipeline starts afresh."""
    from semantic_entropy_guard.rag.run.journal import digest

    own = [sys.modules[module_name(spec)] for spec in arguments[:-1]]
    folders = {Path(module.__file__).parent for module in own if module.__file__}
    loaded = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    files = {Path(names["__file__"]) for names in loaded if names.get("__file__")}
    code = [
        file.read_bytes()
        for file in sorted(files)
        if folders.intersection(file.parents) and "site-packages" not in file.parts
    ]
    stem = f".seguard-audit-{digest(arguments)[:8]}"
    path = Path(f"{stem}-{digest(code)[:8]}.sqlite")
    for earlier in Path().glob(f"{stem}-*.sqlite"):
        if fresh or earlier != path:
            earlier.unlink()
    return path
