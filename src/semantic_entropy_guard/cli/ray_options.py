"""The options that put a command on Ray."""

from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

if TYPE_CHECKING:
    from semantic_entropy_guard.serving.cluster import Resources

Ray = Annotated[
    bool, Option("--ray", help="Run on the Ray cluster at RAY_ADDRESS, or else on a local one.")
]
Replicas = Annotated[int | None, Option(min=1, help="With --ray: how many copies of the models.")]
Gpus = Annotated[
    float | None, Option(min=0, max=1, help="With --ray: each copy's share of a GPU, such as 0.5.")
]


def resources(ray: bool, replicas: int | None, gpus: float | None) -> Resources | None:
    from semantic_entropy_guard.errors import require_extra
    from semantic_entropy_guard.serving.cluster import Resources

    if not ray:
        if (replicas, gpus) != (None, None):
            raise BadParameter("--replicas and --gpus need --ray.")
        return None
    require_extra("ray", "ray")
    return Resources(replicas, gpus)
