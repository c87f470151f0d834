"""The table of what each provider's client does differently. Knows no framework.

Add a row for a model of your own:

    QUIRKS.append(Quirk(classes="AcmeChat", model="^acme-think", temperature_control="fixed"))
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from semantic_entropy_guard.errors import SetupError, require_number
from semantic_entropy_guard.integrations.providers import clients, decoding
from semantic_entropy_guard.integrations.providers.settings import ModelSettings
from semantic_entropy_guard.sampling.habits import SameObject
from semantic_entropy_guard.sampling.resampler import Request, TemperatureControl, Traits

_TRAITS = (
    "max_temperature",
    "many_choices",
    "retries_itself",
    "native_async",
    "max_concurrency",
)


@dataclass(frozen=True, kw_only=True)
class Quirk:
    """Which calls a row is about, and what is true of them. `None` says nothing.

    Args:
        classes: A pattern, searched in `module.Class` of the model's class and of its bases.
        model: A pattern, searched in the provider's name for the model.
        endpoint: A pattern, searched in the URL that is called.
        when: Any further condition.
        temperature_control: "applied"; "fixed" sends no temperature; "unknown" sends one, and
            tests the model's randomness when all samples are identical.
        takes_temperature: False sends none, and leaves it to earlier rows whether the model is
            trusted to vary.
        max_temperature: Higher ones are lowered to this.
        many_choices: Whether to try for several answers in one request, with `n`.
        retries_itself: Whether the client retries samples, so that the guard must not.
        native_async: False where async calls fail, or only borrow a thread.
        max_concurrency: The most samples at once.
        prepare: Makes any other change to the settings of one sample.
    """

    classes: str = ""
    model: str = ""
    endpoint: str = ""
    when: Callable[[ModelSettings], object] | None = None
    temperature_control: TemperatureControl | None = None
    takes_temperature: bool | None = None
    max_temperature: float | None = None
    many_choices: bool | None = None
    retries_itself: bool | None = None
    native_async: bool | None = None
    max_concurrency: int | None = None
    prepare: Callable[[ModelSettings, Request], None] | None = None

    def __post_init__(self) -> None:
        for pattern in (self.classes, self.model, self.endpoint):
            try:
                re.compile(pattern)
            except (re.error, TypeError) as error:
                raise SetupError(f"{pattern!r} is not a regular expression: {error}") from error
        if self.temperature_control not in (None, *get_args(TemperatureControl)):
            raise SetupError(
                "temperature_control must be 'applied', 'fixed' or 'unknown', "
                f"not {self.temperature_control!r}."
            )
        for name, low in (("max_temperature", 0.01), ("max_concurrency", 1)):
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name), low)

    def matches(self, settings: ModelSettings) -> bool:
        return bool(
            settings.is_a(self.classes)
            and (not self.model or re.search(self.model, settings.name, re.IGNORECASE))
            and (not self.endpoint or re.search(self.endpoint, settings.endpoint))
            and (self.when is None or self.when(settings))
        )


_LLAMA_INDEX = r"^llama_index\.llms\."
_OPENAI = rf"^langchain_openai\.|{_LLAMA_INDEX}openai\."
_ANTHROPIC = rf"^langchain_anthropic\.|{_LLAMA_INDEX}anthropic\."
_BEDROCK = rf"^langchain_aws\..*Bedrock|{_LLAMA_INDEX}bedrock_converse\."
_GEMINI = r"^langchain_google_genai\."

# Every matching row applies, and a later row overrides an earlier one.
QUIRKS: list[Quirk] = [
    # What is trusted to vary: a known model at its own address. Any other is tested.
    Quirk(when=clients.is_application_code, temperature_control="applied"),
    Quirk(
        classes=_OPENAI,
        endpoint=r"^https://([\w.-]+\.)?(api\.openai|(openai|cognitiveservices)\.azure)\.com(/|$)",
        temperature_control="applied",
    ),
    Quirk(
        classes=f"{_ANTHROPIC}|{_BEDROCK}",
        model=r"claude|amazon\.nova",
        endpoint=r"^https://(api\.anthropic|bedrock-runtime(-fips)?\.[\w-]+\.amazonaws)\.com(/|$)",
        temperature_control="applied",
    ),
    Quirk(
        classes=rf"{_GEMINI}|{_LLAMA_INDEX}google_genai\.",
        model="gemini-",
        endpoint=r"^https://(generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com(/|$)",
        temperature_control="applied",
    ),
    Quirk(
        classes=rf"^langchain_ollama\.|{_LLAMA_INDEX}ollama\.",
        endpoint=r"^http://(localhost|127\.0\.0\.1):11434(/|$)",
        temperature_control="applied",
    ),
    # Any model.
    Quirk(when=lambda s: s.fields.get("max_retries"), retries_itself=True),
    # OpenAI, Azure, and whatever else speaks their protocol: vLLM, llama.cpp, gateways.
    Quirk(classes=_OPENAI, many_choices=True, retries_itself=False, prepare=clients.prepare_sdk),
    Quirk(classes=_OPENAI, model=r"^(o\d|gpt-[5-9](?!.*chat))", takes_temperature=False),
    Quirk(classes=_OPENAI, when=clients.openai_reads_one_choice, many_choices=False),
    Quirk(
        classes=rf"{_LLAMA_INDEX}openai\.responses\.",
        many_choices=False,
        prepare=clients.pass_temperature,
    ),
    Quirk(classes=_OPENAI, when=clients.openai_drops_temperature, takes_temperature=False),
    # Anthropic and Bedrock. Botocore's retries are set when its client is built.
    Quirk(classes=_BEDROCK, max_temperature=1.0, retries_itself=True),
    Quirk(
        classes=_ANTHROPIC, max_temperature=1.0, retries_itself=False, prepare=clients.prepare_sdk
    ),
    Quirk(classes=f"{_ANTHROPIC}|{_BEDROCK}", model="claude", prepare=clients.drop_top_p),
    Quirk(classes=f"{_ANTHROPIC}|{_BEDROCK}", when=clients.thinks, takes_temperature=False),
    Quirk(model=r"claude-[a-z]+-(4-[7-9]|[5-9])\b", takes_temperature=False),
    Quirk(classes=_BEDROCK, prepare=clients.prepare_bedrock),
    Quirk(classes=rf"{_LLAMA_INDEX}anthropic\.", prepare=clients.send_a_number),
    # Gemini. Google has ended temperatures for all future models, whose names may have no version,
    # so it is the earlier ones that are listed.
    Quirk(classes=_GEMINI, retries_itself=False, prepare=clients.prepare_gemini),
    Quirk(classes=_GEMINI, model=r"gemini-2\b", many_choices=True),
    Quirk(model=r"gemini-(?![12]\b|3-|3\.1-|3\.5-flash(?!-lite))", takes_temperature=False),
    Quirk(
        classes=_GEMINI,
        model=r"gemini-2\.5-(flash|pro)$",  # served by newer ones, except on Vertex AI
        when=lambda s: not getattr(s.model, "_use_vertexai", False),
        takes_temperature=False,
        many_choices=False,
    ),
    Quirk(
        classes=rf"{_LLAMA_INDEX}google_genai\.",
        retries_itself=False,
        prepare=clients.stop_retrying,
    ),
    # Mistral's client retries a lost connection, but not a 429 or a 5xx.
    Quirk(
        classes=rf"^langchain_mistralai\.|{_LLAMA_INDEX}mistralai\.",
        retries_itself=False,
        prepare=clients.attempt_once,
    ),
    # Ollama.
    Quirk(classes=rf"{_LLAMA_INDEX}ollama\.", prepare=clients.seed_anew),
    Quirk(classes=r"^langchain_ollama\.", prepare=clients.prepare_ollama),
    # Hugging Face, in this process.
    Quirk(
        classes=r"^langchain_huggingface\.",
        when=clients.runs_pipeline,
        temperature_control="applied",
        native_async=False,
        max_concurrency=1,  # pipelines and fast tokenizers aren't safe across threads
        prepare=clients.prepare_pipeline,
    ),
    Quirk(
        classes=rf"{_LLAMA_INDEX}huggingface\.",
        temperature_control="applied",
        max_concurrency=1,
        prepare=clients.prepare_generate,
    ),
    Quirk(
        classes=r"^semantic_entropy_guard\..*\.LocalChatModel$",
        temperature_control="applied",
        max_concurrency=1,
    ),
    # What a provider's package says of the model outranks the patterns above.
    Quirk(when=clients.profile_denies_temperature, takes_temperature=False),
]


def traits_of(settings: ModelSettings, **known: Any) -> Traits:
    """What the table says of this call, over the traits that the integration found itself."""
    quirks = _matching(settings)
    control: TemperatureControl = "unknown"
    takes_temperature = True
    for quirk in quirks:
        known |= {name: value for name in _TRAITS if (value := getattr(quirk, name)) is not None}
        if quirk.temperature_control:
            control, takes_temperature = quirk.temperature_control, True
        if quirk.takes_temperature is not None:
            takes_temperature = quirk.takes_temperature
    # Two objects of a class that no row describes may differ in ways that their fields don't show.
    is_described = any(quirk.classes for quirk in quirks)
    model_key = settings.key if is_described else SameObject(settings.model)
    # Nor does a name tell local weights apart: it may be a default, or their base model's.
    if weights := settings.find("pipeline.model", "llm.pipeline.model", "_model.base_model"):
        model_key = SameObject(weights)
    return Traits(
        model_key=model_key,
        queue_key=settings.key,
        temperature_control=control if takes_temperature else "fixed",
        needs_probe=control == "unknown",
        **known,
    )


def prepare_sample(settings: ModelSettings, request: Request) -> None:
    """Edit the settings of the user's call into those of a sample."""
    quirks = _matching(settings)
    settings.clear("stream_options")  # refused on a call that doesn't stream
    decoding.widen(settings)
    decoding.set_temperature(settings, request.temperature)
    # Samples must not join the answers that the provider stores. A background run needs storage.
    if True in settings.values("store") and not any(settings.values("background")):
        settings.replace("store", False)
    if request.choices > 1:
        settings.put("n", request.choices)
    elif any(quirk.many_choices is not None for quirk in quirks) and any(settings.values("n")):
        settings.replace("n", 1)
    for quirk in quirks:
        if quirk.prepare:
            quirk.prepare(settings, request)


def _matching(settings: ModelSettings) -> list[Quirk]:
    return [quirk for quirk in QUIRKS if quirk.matches(settings)]
