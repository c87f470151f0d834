"""Runs the application in this process, with uvicorn."""

import signal
import socket
from collections.abc import Callable

import uvicorn

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.nli.tei import TOKEN_VARIABLE, is_loopback, read_token
from semantic_entropy_guard.serving.app import create_app

_KEEP_ALIVE_SECONDS = 75  # longer than a client's or a load balancer's, so that they close first


def run(
    models: Models, host: str, port: int, max_queue: int, ready: Callable[[str, int], None]
) -> None:
    """Serves until SIGTERM or SIGINT, then finishes what is in flight."""
    token = read_token()
    if not (token or is_loopback(host)):
        raise SetupError(
            f"Other machines could reach --host {host}, so it needs a token: set {TOKEN_VARIABLE} "
            "here and for the clients."
        )
    with _bound(host, port) as listener:  # before the models, so that a mistake shows at once
        config = uvicorn.Config(
            create_app(models, token, max_queue),
            log_level="warning",
            access_log=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        server = uvicorn.Server(config)
        # uvicorn raises the signal again once it has finished, which would look like a crash.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        listener.listen(config.backlog)
        ready(host, listener.getsockname()[1])
        server.run([listener])


def _bound(host: str, port: int) -> socket.socket:
    """Not listening yet: until the models are loaded, clients are refused and not kept waiting."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns off Nagle's delay, 40 ms a request, only where the protocol is spelled out.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise SetupError(f"Could not listen on {host}, port {port}: {error.strerror}.") from None
    return listener
