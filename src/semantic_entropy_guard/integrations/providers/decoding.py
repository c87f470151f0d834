"""Changes a call's settings so that its answers vary."""

import secrets
from collections.abc import Callable

from semantic_entropy_guard.integrations.providers.settings import ModelSettings


def fresh_seed() -> int:
    """Independent of `random.seed`, and within what every provider accepts."""
    return secrets.randbelow(2**31 - 1) + 1


# Names of a setting, when it makes every sample alike, and a value that doesn't.
_NARROWING: list[tuple[tuple[str, ...], Callable[[float], bool], Callable[[], float]]] = [
    (("seed", "random_seed"), lambda _: True, fresh_seed),
    (("top_k", "topK"), lambda k: 0 < k < 3, lambda: 50),
    (("top_p", "topP", "typical_p"), lambda p: p < 0.8, lambda: 0.99),
    (("min_p",), lambda p: p > 0.2, lambda: 0.0),
    (("num_beams", "best_of"), lambda count: count > 1, lambda: 1),
]


def widen(settings: ModelSettings) -> None:
    """Clear seeds and greedy decoding. A field that can't be empty gets a harmless value."""
    for names, narrows, harmless in _NARROWING:
        for name in names:
            if any(
                isinstance(value, int | float) and narrows(value) for value in settings.values(name)
            ):
                settings.clear(name)
                field = type(settings.model).model_fields.get(name)
                if field is not None and field.default is not None:
                    settings.fields[name] = harmless()


def set_temperature(settings: ModelSettings, temperature: float | None) -> None:
    """`None` leaves it to the provider."""
    if temperature is None:
        settings.clear("temperature")
    else:
        settings.put("temperature", temperature)
    settings.replace("do_sample", temperature != 0)
