"""LangChain's own tests for a chat model, run on a guarded one."""

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

from semantic_entropy_guard.integrations.langchain.chat_model import GuardedChatModel
from tests.langchain_chains.parts import SURE, Chat, tool_call
from tests.support import scripted_guard

# What the suite's prompts ask each tool to be called with.
ARGUMENTS = {
    "magic_function": {"input": 3},
    "magic_function_no_args": {},
    "greeting_generator": {"answer_style": "Pirate"},
    "get_weather": {"location": "San Francisco"},
    "my_adder_tool": {"a": 1, "b": 2},
    "Joke": {"setup": "Why?", "punchline": "Because."},
    "JokeDict": {"setup": "Why?", "punchline": "Because."},
}
ONE_RUN_ONLY = pytest.mark.xfail(
    reason="The suite expects one model run, and the samples are traced as well.",
    raises=AssertionError,
    strict=True,
)


class ToolUser(Chat):
    """Calls the tool that it is given, as the suite expects a real model to."""

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        choice = kwargs.get("tool_choice")
        names = [tool["function"]["name"] for tool in kwargs.get("tools", ())]
        said = AIMessage(SURE)
        if names and not isinstance(messages[-1], ToolMessage):
            name = choice if choice in names else names[0]
            quoted = {"customer_name": messages[-1].text, "description": messages[-1].text}
            said = tool_call(name, **ARGUMENTS.get(name, quoted))
        scripted = self.model_copy(update={"script": lambda _: said})
        return Chat._generate(scripted, messages, stop, **kwargs)


class Guarded(GuardedChatModel):
    """The suite builds its model from a class."""

    def __new__(cls, **settings):
        return scripted_guard().wrap(ToolUser(script=None, **settings))


class Settings:
    chat_model_class = Guarded
    model_override_value = "other"


class TestUnit(Settings, ChatModelUnitTests):
    @pytest.mark.xfail(reason="It only times the constructor.", run=False)
    def test_init_time(self, benchmark):
        super().test_init_time(benchmark)


class TestIntegration(Settings, ChatModelIntegrationTests):
    @ONE_RUN_ONLY
    @pytest.mark.parametrize("schema_type", ["pydantic", "typeddict", "json_schema"])
    def test_structured_output(self, model, schema_type):
        super().test_structured_output(model, schema_type)

    @ONE_RUN_ONLY
    @pytest.mark.parametrize("schema_type", ["pydantic", "typeddict", "json_schema"])
    async def test_structured_output_async(self, model, schema_type):
        await super().test_structured_output_async(model, schema_type)
