"""Joins a Ray cluster, or starts one that stays on this machine."""

import inspect
import logging
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from unittest.mock import patch

from semantic_entropy_guard.errors import SetupError

logger = logging.getLogger(__name__)
_REPLICA_BYTES = 2e9  # the default models, with room for a batch
_OBJECT_STORE_BYTES = 2**28  # holds only the rows on their way to a worker and back
_LOCAL_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, on every system: bind to loopback, and look for no outward address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # or Ray would leave one in the home folder
}
# What is patched below, as each of Ray's private modules must spell its use.
_CLUSTER_HOOKS = {
    "ray._private.node": ("def start_api_server(", "self.start_api_server("),
    "ray._private.services": ("ray_constants.ENABLE_RAY_CLUSTER:",),
    "ray._private.ray_constants": ("ENABLE_RAY_CLUSTER =", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"),
}
_REPLICA_HOOKS = {"ray.serve._private.replica": ("= add_port_to_grpc_server(self._server,",)}


@dataclass(frozen=True)
class Resources:
    """How many copies of the models, each with one core and a share of a GPU. `None` is open."""

    replicas: int | None = None
    gpus: float | None = None

    def settled(self, *, needs_model: bool = True) -> tuple[int, float]:
        """By default a whole GPU each where there are GPUs, and as many as the cluster holds."""
        import ray

        has = ray.cluster_resources()
        gpus = float(needs_model and "GPU" in has) if self.gpus is None else self.gpus
        fit = min(has.get("CPU", 0), has.get("GPU", 0) * int(1 / gpus) if gpus else float("inf"))
        replicas = self.replicas or max(1, int(min(fit, has.get("memory", 0) / _REPLICA_BYTES)))
        if replicas > fit:
            shortage = f"{replicas} replicas with {gpus:g} GPUs each, but has room for {fit:g}"
            if not _shared_address():
                raise SetupError(f"This machine was asked for {shortage}.")
            logger.warning("The cluster was asked for %s: waiting for it to grow.", shortage)
        return replicas, gpus


def connected(resources: Resources) -> AbstractContextManager[Any]:
    """The cluster that this process has joined, or the one at RAY_ADDRESS, or a local one."""
    import ray

    if ray.is_initialized():
        return nullcontext()
    if address := _shared_address():
        return _joined(address)
    return local_cluster(num_cpus=resources.replicas)


@contextmanager
def local_cluster(**options: Any) -> Iterator[Any]:
    """On loopback, with no dashboard, no usage statistics and no request to any other host."""
    _require_hooks(_CLUSTER_HOOKS)
    from ray._private import node, ray_constants

    # Even with the dashboard and statistics off, Ray starts the dashboard's process, and that asks
    # three clouds' metadata services where it is running. No setting stops it.
    with (
        patch.dict(os.environ, _LOCAL_ENVIRONMENT),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server", _start_nothing),
        _joined(
            "local", include_dashboard=False, object_store_memory=_OBJECT_STORE_BYTES, **options
        ) as context,
    ):
        yield context


def keep_replica_local() -> None:
    """A Serve replica opens a port for its peers on every interface, even in a loopback cluster."""
    import ray

    if ray.util.get_node_ip_address() == "127.0.0.1":
        _require_hooks(_REPLICA_HOOKS)
        names = vars(import_module("ray.serve._private.replica"))
        add_port = names["add_port_to_grpc_server"]
        names["add_port_to_grpc_server"] = lambda server, _: add_port(server, "127.0.0.1:0")


def _require_hooks(hooks: Mapping[str, tuple[str, ...]]) -> None:
    """A name that still exists but is no longer used would be patched to no effect."""
    for module, uses in hooks.items():
        try:
            source = inspect.getsource(import_module(module))
        except ImportError, OSError:
            source = ""
        if not all(use in source for use in uses):
            raise SetupError(
                f"This version of Ray can't be kept on this machine, since {module} has changed. "
                'Run pip install "ray==2.61.*", or set RAY_ADDRESS to a cluster of your own.'
            )


def _start_nothing(node: Any, **options: Any) -> None:
    node._webui_url = None


def _joined(address: str, **options: Any) -> AbstractContextManager[Any]:
    import ray

    context: AbstractContextManager[Any] = ray.init(
        address, logging_level=logging.ERROR, log_to_driver=False, **options
    )
    return context


def _shared_address() -> str:
    address = os.environ.get("RAY_ADDRESS", "")
    return "" if address == "local" else address
