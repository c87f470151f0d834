"""Takes a step again on a copy of the model: one call, or a synthesizer on the same passages."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from llama_index.core.llms import LLM, ChatMessage, TextBlock

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations import providers
from semantic_entropy_guard.integrations.llamaindex.capture.scope import Scope, within
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Call, Step, text_of
from semantic_entropy_guard.integrations.llamaindex.replay.models import (
    Limiter,
    has_own_async,
    with_model,
)
from semantic_entropy_guard.integrations.llamaindex.replay.responses import failed, generations
from semantic_entropy_guard.integrations.providers.server_side import require_replayable
from semantic_entropy_guard.integrations.providers.settings import ModelSettings
from semantic_entropy_guard.sampling.resampler import Request, Traits
from semantic_entropy_guard.trace import Trace


class StepResampler:
    """Repeats `call`, or all of `step` without one. Raises `SetupError` where that isn't safe."""

    def __init__(
        self, model: LLM, step: Step, call: Call | None, text: Callable[[Any], str] = text_of
    ) -> None:
        self._model, self._step, self._call, self._text = model, step, call, text
        settings = self._settings()
        require_replayable(settings)
        # One call waits for the limiter off the clock. A synthesizer's calls wait as they go.
        limiter = getattr(model, "rate_limiter", None) if call else None
        traits = providers.traits_of(
            settings,
            calls_each=1 if call else len(step.calls) or 1,
            native_async=has_own_async(model),
            rate_limiter=limiter and Limiter(limiter),
        )
        is_plain = call is not None and call.method != "structured_predict"
        self.traits: Traits = traits if is_plain else replace(traits, many_choices=False)

    def sample(self, request: Request) -> list[Generation]:
        work = self._prepare(request, "")
        try:
            with self._listening() as calls:
                result = work()
            return generations(self._text(result), calls)
        except Exception as error:
            return failed(error)

    async def asample(self, request: Request) -> list[Generation]:
        work = self._prepare(request, "a")
        try:
            with self._listening() as calls:
                result = await work()
            return generations(self._text(result), calls)
        except Exception as error:
            return failed(error)

    def asking(self, prompt: str) -> StepResampler:
        call = Call(self._model, "chat", {"messages": [ChatMessage(content=prompt)]})
        return StepResampler(self._model, self._step, call)

    @property
    def prompt(self) -> list[str]:
        """Of a synthesizer that makes several calls, only its passages."""
        if (call := self._only_call) is None:
            return list(self._step.passages)
        if call.method == "structured_predict":
            return [call.arguments[name] for name in _variables(call)]
        return [message.content or "" for message in call.messages if message.role != "assistant"]

    @property
    def identity(self) -> str:
        step, call = self._step, self._only_call
        if call is None:
            templates = step.synthesizer.get_prompts() if step.synthesizer else {}
            wording = [template.get_template() for template in templates.values()]
            asked = [step.synthesizer, wording, step.query, step.passages]
            return ModelSettings(self._model, {}).fingerprint(asked)
        return ModelSettings(self._model, call.arguments).fingerprint(call.method)

    def with_prompt(self, prompt: Sequence[str]) -> StepResampler:
        step, call = self._step, self._only_call
        if call is None:
            chunks = [text for text in prompt if text.strip()]
            arguments = {"query_str": step.query, "text_chunks": chunks}
            step = replace(step, method="get_response", arguments=arguments, passages=chunks)
            return StepResampler(self._model, step, None)
        edits: dict[str, Any]
        if call.method == "chat":
            texts = iter(prompt)
            edits = {"messages": [_edited(message, texts) for message in call.messages]}
        else:
            names = ["prompt"] if call.method == "complete" else _variables(call)
            edits = dict(zip(names, prompt, strict=True))
        edited = Call(call.model, call.method, {**call.arguments, **edits})
        return StepResampler(self._model, step, edited, self._text)

    @property
    def _only_call(self) -> Call | None:
        """A synthesizer that cut its passages to fit would fill any room that an edit makes."""
        calls = self._step.calls
        is_alone = len(calls) == 1 and calls[0].text == self._step.text
        return self._call or (calls[0] if is_alone else None)

    def _settings(self) -> ModelSettings:
        arguments = self._call.arguments if self._call else {}
        is_structured = self._call and self._call.method == "structured_predict"
        return ModelSettings(
            self._model, arguments.get("llm_kwargs") or {} if is_structured else arguments
        )

    def _prepare(self, request: Request, prefix: str) -> Callable[[], Any]:
        settings, call = self._settings(), self._call
        providers.prepare_sample(settings, request)
        arguments = settings.arguments
        if call is None:  # a synthesizer would take the arguments for template variables
            settings.fields.get("additional_kwargs", {}).update(arguments)
            arguments = dict(self._step.arguments)
        elif call.method == "structured_predict":
            arguments = {**call.arguments, "llm_kwargs": arguments}
        if self.traits.rate_limiter:
            settings.fields["rate_limiter"] = None
        model = self._model.model_copy(update=settings.changed_fields)
        owner = model if call else with_model(self._step.synthesizer, model)
        return partial(getattr(owner, prefix + (call or self._step).method), **arguments)

    @contextmanager
    def _listening(self) -> Iterator[list[Call]]:
        """Hears the sample's calls, and keeps them from any guard or handler around."""
        step = Step("")
        with within(Scope(Trace(), step=step)):
            yield step.calls
        originals = {id(call.model) for call in self._step.calls}
        for call in step.calls:
            if id(call.model) in originals:
                raise SetupError(
                    f"This {type(self._step.synthesizer).__name__} calls a model that the guard "
                    "can't exchange for a copy, so its samples would not vary. Keep the model in "
                    "an attribute of the synthesizer, not in a program_factory or a closure."
                )
            if call.error:  # a synthesizer logs some errors and goes on without that passage
                raise call.error


def _variables(call: Call) -> list[str]:
    """The texts that fill a template, with the context last, where added evidence goes."""
    names = [name for name, value in call.arguments.items() if isinstance(value, str)]
    return sorted(names, key=lambda name: "context" in name)


def _edited(message: ChatMessage, texts: Iterator[str]) -> ChatMessage:
    """The message with the next of these texts as its own. Its images and files stay."""
    if message.role == "assistant" or (text := next(texts)) == (message.content or ""):
        return message
    others = [block for block in message.blocks if not isinstance(block, TextBlock)]
    block = TextBlock(text=text if text.strip() else "-")  # providers refuse a blank message
    return message.model_copy(update={"blocks": [*others, block]})
