"""`seguard serve`."""

import sys
from typing import Annotated

import typer

from semantic_entropy_guard.cli import options, ray_options
from semantic_entropy_guard.cli.escaping import one_line


def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a token in SEGUARD_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
    nli: options.Nli = None,
    embedder: options.Embedder = None,
    max_queue: Annotated[
        int, typer.Option(min=1, help="The most inputs that wait for a model; more get a 429.")
    ] = 1024,
    ray: ray_options.Ray = False,
    replicas: ray_options.Replicas = None,
    gpus: ray_options.Gpus = None,
) -> None:
    """Host the NLI model and the embedder for many applications."""
    from semantic_entropy_guard.errors import require_extra

    on_ray = ray_options.resources(ray, replicas, gpus)
    require_extra("ray" if ray else "serve", "fastapi", "prometheus_client", "uvicorn")
    from semantic_entropy_guard.files.settings import read_settings
    from semantic_entropy_guard.nli.models import is_url
    from semantic_entropy_guard.serving.hosted import hosted_models

    # A URL in settings that the clients share is this server's own.
    stored = {name: value for name, value in read_settings().items() if not is_url(value)}
    models = hosted_models(
        stored.get("nli") if nli is None else nli,
        stored.get("embedder") if embedder is None else embedder,
    )

    def ready(host: str, port: int) -> None:
        address = f"[{host}]" if ":" in host else host
        print(
            one_line(f"Serving {models.names['nli']} at http://{address}:{port}"), file=sys.stderr
        )

    if on_ray:
        from semantic_entropy_guard.serving.on_ray import run_on_ray

        run_on_ray(models, host, port, max_queue, on_ray, ready)
    else:
        from semantic_entropy_guard.serving.process import run

        run(models, host, port, max_queue, ready)
