"""The table of quirks, and rows that a user adds."""

import pytest
from pydantic import BaseModel

from semantic_entropy_guard import SetupError
from semantic_entropy_guard.integrations import providers
from semantic_entropy_guard.integrations.providers import Quirk
from semantic_entropy_guard.integrations.providers.settings import ModelSettings
from semantic_entropy_guard.sampling.resampler import Request
from tests.sampling import harness
from tests.sampling.harness import Scripted


@pytest.fixture
def quirks(monkeypatch):
    monkeypatch.setattr(providers.table, "QUIRKS", list(providers.QUIRKS))
    return providers.table.QUIRKS


class Described(BaseModel):
    """The fields of an OpenAI model, with no client behind them."""

    __module__ = "langchain_openai.described"
    model: str = "gpt-4o"
    base_url: str = ""
    temperature: float = 0
    additional_kwargs: dict = {}


@pytest.mark.parametrize(
    ("model", "url", "control"),
    [
        ("gpt-4o", "https://api.openai.com/v1/", "applied"),
        ("gpt-5-chat-latest", "https://eu.api.openai.com/v1/", "applied"),
        ("gpt-4o", "https://acme.openai.azure.com/openai/", "applied"),
        ("gpt-4o", "https://gateway.example/api.openai.com/", "unknown"),
        ("o3", "https://api.openai.com/v1/", "fixed"),
        ("claude-sonnet-4-20250514", "https://gateway.example/", "unknown"),
        ("claude-3-5-sonnet", "https://gateway.example/", "unknown"),
    ],
)
def test_only_the_providers_own_servers_are_taken_at_their_word(model, url, control):
    settings = ModelSettings(Described(model=model, base_url=url), {})
    assert providers.traits_of(settings).temperature_control == control


def test_the_table_works_on_a_model_of_any_framework():
    model = Described(additional_kwargs={"temperature": 0, "seed": 1})
    settings = ModelSettings(model, {})
    providers.prepare_sample(settings, Request(0.9))
    copy = model.model_copy(update=settings.changed_fields)
    assert (copy.temperature, copy.additional_kwargs) == (0.9, {"temperature": 0.9})
    assert model.additional_kwargs == {"temperature": 0, "seed": 1}


def test_a_users_row_overrides_the_table_and_edits_samples(quirks):
    def prepare(settings, request):
        settings.arguments["days"] = 30

    quirks.append(Quirk(classes=r"\.Scripted$", temperature_control="fixed", prepare=prepare))
    quirks.append(Quirk(classes="Other", temperature_control="unknown"))
    verdict = harness.check(Scripted(reply=lambda _, __, given: f"{given['days']} days"))
    assert (verdict.status, verdict.temperature_control) == ("passed", "fixed")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"model": "("}, "regular expression"),
        ({"classes": Scripted}, "regular expression"),
        ({"temperature_control": "yes"}, "temperature_control"),
        ({"max_concurrency": 0}, "max_concurrency"),
    ],
)
def test_a_bad_row_names_the_cause(row, cause):
    with pytest.raises(SetupError, match=cause):
        Quirk(**row)


def test_a_models_profile_can_rule_the_temperature_out():
    verdict = harness.check(Scripted(profile={"temperature": False}))
    assert (verdict.temperature_control, verdict.temperatures) == ("fixed", ())
