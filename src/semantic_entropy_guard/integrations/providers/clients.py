"""The conditions and edits that rows of the provider table name."""

import re
from collections.abc import Mapping
from typing import Any

from semantic_entropy_guard.integrations.providers.decoding import fresh_seed
from semantic_entropy_guard.integrations.providers.settings import ModelSettings
from semantic_entropy_guard.sampling.resampler import Request

_GRACE_SECONDS = 1  # the guard's own deadline comes first, and gives the clearer reason
_PROVIDER_PACKAGE = r"^langchain_(?!core\.)|^llama_index\.llms\."
_CONNECTION_FIELD = re.compile(r"(^|_)(a?client|url|endpoint|host|api_base|api_key)$")


def is_application_code(settings: ModelSettings) -> bool:
    """A class that declares a temperature, and shows no server or other model behind it."""
    return (
        "temperature" in settings.fields
        and not settings.is_a(_PROVIDER_PACKAGE)
        and not any(map(_CONNECTION_FIELD.search, settings.fields))
        and not any("temperature" in getattr(v, "__dict__", ()) for v in settings.fields.values())
    )


def profile_denies_temperature(settings: ModelSettings) -> bool:
    profile = settings.fields.get("profile")
    return isinstance(profile, Mapping) and profile.get("temperature") is False


def thinks(settings: ModelSettings) -> bool:
    names = ("thinking", "thinking_dict", "reasoningConfig")
    modes = [mode for name in names for mode in settings.values(name)]
    return any(isinstance(mode, Mapping) and mode.get("type") != "disabled" for mode in modes)


def openai_reads_one_choice(settings: ModelSettings) -> bool:
    """The Responses API has no `n`, and of structured choices only the first is parsed."""
    if settings.values("response_format"):
        return True
    uses_responses = getattr(settings.model, "_use_responses_api", None)
    passed_on = (settings.fields.get("model_kwargs") or {}) | settings.arguments
    return bool(uses_responses and uses_responses(passed_on))


def openai_drops_temperature(settings: ModelSettings) -> bool:
    return settings.fields.get("reasoning_options") is not None


def runs_pipeline(settings: ModelSettings) -> bool:
    return hasattr(settings.fields.get("llm", settings.model), "pipeline")


def prepare_sdk(settings: ModelSettings, request: Request) -> None:
    """OpenAI's and Anthropic's clients: no retries of their own, and no endless wait."""
    fields = settings.fields
    for name, value in fields.items():
        owner: Any = getattr(value, "_client", None)  # of a part such as `chat.completions`
        if _is_sdk_client(value):
            fields[name] = value.with_options(max_retries=0)
        elif _is_sdk_client(owner):
            fields[name] = type(value)(owner.with_options(max_retries=0))
    fields["max_retries"] = 0  # for clients that are built at first use
    if "_client_params" in fields:
        fields["_client_params"] = fields["_client_params"] | {"max_retries": 0}
    if not any(map(settings.values, ("timeout", "request_timeout", "default_request_timeout"))):
        settings.arguments["timeout"] = request.seconds + _GRACE_SECONDS


def drop_top_p(settings: ModelSettings, request: Request) -> None:
    """Claude refuses it beside a temperature."""
    settings.clear("top_p")
    settings.clear("topP")


def prepare_bedrock(settings: ModelSettings, request: Request) -> None:
    _add_temperature(settings.arguments.get("inferenceConfig"), request)


def prepare_gemini(settings: ModelSettings, request: Request) -> None:
    settings.replace("max_retries", 1)  # it counts attempts, and 0 means the default
    settings.replace("candidate_count", request.choices)


def prepare_ollama(settings: ModelSettings, request: Request) -> None:
    options = settings.arguments.get("options")
    _add_temperature(options, request)
    # With no seed sent, one in the Modelfile would apply.
    (settings.fields if options is None else options)["seed"] = fresh_seed()


def pass_temperature(settings: ModelSettings, request: Request) -> None:
    """For a client whose structured calls ignore its fields."""
    _add_temperature(settings.arguments, request)


def send_a_number(settings: ModelSettings, request: Request) -> None:
    """`pass_temperature`, for a client that would send an empty field as null."""
    pass_temperature(settings, request)
    if request.temperature is None:
        settings.fields["temperature"] = 1.0  # the default, and all that thinking allows


def stop_retrying(settings: ModelSettings, request: Request) -> None:
    settings.replace("max_retries", 0)


def attempt_once(settings: ModelSettings, request: Request) -> None:
    """`stop_retrying`, for a client whose `max_retries` counts attempts."""
    settings.replace("max_retries", 1)


def seed_anew(settings: ModelSettings, request: Request) -> None:
    """`prepare_ollama`, where the options are `additional_kwargs`."""
    settings.fields["additional_kwargs"]["seed"] = fresh_seed()


def prepare_generate(settings: ModelSettings, request: Request) -> None:
    """For a model that hands `generate_kwargs` to transformers."""
    settings.fields["generate_kwargs"] |= _transformers_decoding(request)


def prepare_pipeline(settings: ModelSettings, request: Request) -> None:
    """A pipeline reads only `pipeline_kwargs`; the rest of them was fixed when it was built."""
    settings.arguments["pipeline_kwargs"] = {
        **settings.arguments.get("pipeline_kwargs", {}),
        **_transformers_decoding(request),
        "return_full_text": False,
    }
    settings.arguments["skip_prompt"] = False  # it cuts by length, and the prompt is gone already


def _transformers_decoding(request: Request) -> dict[str, Any]:
    sampled = {"temperature": request.temperature, "top_k": 50, "top_p": 1.0}
    return {
        **(sampled if request.temperature else {}),
        "do_sample": request.temperature != 0,
        "num_beams": 1,
        "max_time": request.seconds + _GRACE_SECONDS,
    }


def _add_temperature(options: dict[str, Any] | None, request: Request) -> None:
    """For an argument that replaces all of the model's own settings."""
    if options is not None and request.temperature is not None:
        options["temperature"] = request.temperature


def _is_sdk_client(value: Any) -> bool:
    return hasattr(type(value), "with_options") and hasattr(value, "max_retries")
