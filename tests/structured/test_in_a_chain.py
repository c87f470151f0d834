import json

import pytest
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.prompts import ChatPromptTemplate
from pydantic import BaseModel, Field

from tests.support import scripted_guard
from tests.test_llm_judge import Replying


class City(BaseModel):
    city: str = Field(description="Such as Rome, in at most 40 letters")
    population: int = Field(ge=100, le=50_000_000)


CENSUS = "Fill in the form.\n\nThe 2020 census of Paris counted 2,145,906 people in 20 districts."


@pytest.mark.parametrize(
    ("message", "population", "status"),
    [
        (CENSUS, 2145906, "passed"),
        (CENSUS, 2871334, "flagged"),
        ("What is the population of Paris?", 2871334, "passed"),
    ],
)
def test_a_pasted_text_is_the_document_but_format_instructions_are_not(message, population, status):
    parser = PydanticOutputParser(pydantic_object=City)
    prompt = ChatPromptTemplate([("system", "{form}"), ("user", "{text}")])
    llm = Replying(reply=lambda _: json.dumps({"city": "Paris", "population": population}))
    chain = prompt.partial(form=parser.get_format_instructions()) | llm | parser
    verdict = scripted_guard().wrap(chain, include_verdict=True).invoke({"text": message}).verdict
    assert verdict.status == status
    assert [claim.path for claim in verdict.claims] == ["city", "population"]
