"""Chooses what a guard checks, given the request's calls and the user's options."""

from typing import Any

from langchain_core.language_models import BaseLLM

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import has_model
from semantic_entropy_guard.integrations.langchain.capture.matching import (
    Answer,
    Places,
    find_answers,
    likely_places,
)
from semantic_entropy_guard.integrations.langchain.capture.output_parts import parts
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.capture.unheard import is_own_text, is_unheard
from semantic_entropy_guard.integrations.langchain.options import Options

_QUERY_WORDS = ("query", "queries", "question")


def locate(options: Options, recorder: Recorder, given: Any, output: Any) -> list[Answer]:
    """The answers in an output. Only a graph's node can have none."""
    calls = _finished(recorder.calls)
    if options.scope == "inside" and (decided := [call for call in calls if call.verdict]):
        return [Answer(call, {}) for call in decided]
    if not calls:
        if options.scope == "node":
            places = likely_places(output, given)
            return _untraced(places if is_unheard(recorder.owner, given, places.values()) else {})
        if options.scope == "output" and not (options.llm or has_model(recorder.owner)):
            raise SetupError(
                "The chain made no LangChain model call, so there is nothing to resample. Guard a "
                "chain that calls a chat model or LLM, and pass `config` on to one that is called "
                "in another thread. The guard goes after the model: `chain | guard`. For answers "
                "that you already have, use guard.score."
            )
    named = [call for call in calls if call.request.model is options.model]
    answers = find_answers(output, calls, given, recorder.queries)
    if options.extract is not None and calls:
        extracted = options.extract(output)
        found = find_answers(extracted, named or calls, None, ())
        named = [answer.call for answer in found if answer.call] or (named or calls)[-1:]
        own = {path: part for path, part in parts(output) if part is extracted}
        answers = [a for a in answers if a.call in named] or [Answer(c, own) for c in named]
    elif named:
        answers = [a for a in answers if a.call in named] or [Answer(named[-1], {})]
    elif answers:
        checked = [a for a in answers if options.scope != "node" or not _is_query(a)]
        return checked + _untraced(_beside(answers, calls, recorder, given, output))
    elif options.scope == "node":
        return _untraced(likely_places(output, given))
    elif calls and calls[-1].shown is not None:
        return [Answer(calls[-1], {})]  # a guard further in withheld it
    if not answers:
        return _untraced(likely_places(output, given) or {(): output})
    for answer in answers:
        answer.places = answer.places or likely_places(output, given) or {(): output}
    return answers


def _untraced(places: Places) -> list[Answer]:
    return [Answer(None, {path: part}) for path, part in places.items()]


def _beside(
    answers: list[Answer], calls: list[Call], recorder: Recorder, given: Any, output: Any
) -> Places:
    """An answer changed past recognition, where only a label or a query was traced."""
    traced = {answer.call for answer in answers}
    lost = any(call not in traced and call.text not in recorder.queries for call in calls)
    if not lost or any(answer.is_named for answer in answers):
        return {}
    taken = {path for answer in answers for path in answer.places}
    return {
        path: part
        for path, part in likely_places(output, given).items()
        if not any(path[:n] in taken for n in range(len(path) + 1))
        and not any(str(getattr(part, "text", part)) in call.prompt_text for call in calls)
        and not is_own_text(recorder.owner, given, part)
    }


def _finished(calls: list[Call]) -> list[Call]:
    for call in calls:
        model = call.request.model
        if call.run_id is None and call.output is None and isinstance(model, BaseLLM):
            # A completion model fires no event when its cache answers, so ask the cache again.
            prompt, arguments = call.request.prompt, call.request.arguments
            call.output = model.invoke(prompt, {"callbacks": []}, **arguments)
    return [call for call in calls if call.output is not None]


def _is_query(answer: Answer) -> bool:
    """Whether a node wrote it to the state as a question or a search query."""
    fields = ([key for key in path if isinstance(key, str)][-1:] for path in answer.places)
    return all(field and field[0].lower().endswith(_QUERY_WORDS) for field in fields)
