"""The checks that several bounds share."""

from semantic_entropy_guard.errors import SetupError, require_number

MAX_CARDINALITY = 2**53  # the largest count that a float holds exactly


def require_cardinality(cardinality: int, least: int = 2) -> None:
    require_number("cardinality", cardinality, least, MAX_CARDINALITY)
    if cardinality != int(cardinality):
        raise SetupError(
            f"cardinality must be a whole number of facts, not {cardinality!r}. An effective "
            "cardinality can't take its place in a bound."
        )


def require_share(name: str, value: float) -> None:
    """A share that something is divided by."""
    require_number(name, value, 0, 1)
    if value == 0:
        raise SetupError(f"{name} must be above 0.")
