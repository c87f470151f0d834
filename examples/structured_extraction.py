"""Checks extracted fields: python examples/structured_extraction.py [provider:model]"""

import sys

from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.prompts import ChatPromptTemplate
from pydantic import BaseModel

from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.integrations.langchain.local_model import load_model


class Invoice(BaseModel):
    supplier: str
    total: float


ASK = "{document}\n\nGive the supplier and the total as JSON."
prompt = ChatPromptTemplate.from_messages(
    [
        ("user", ASK.format(document="Invoice from Oak Print. Total due: 75.00.")),
        ("assistant", '{{"supplier": "Oak Print", "total": 75.00}}'),
        ("user", ASK),
    ]
)
llm = load_model(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct")
# With a model that calls tools, `prompt | llm.with_structured_output(Invoice)` works as well.
chain = prompt | llm | PydanticOutputParser(pydantic_object=Invoice)

safe = SemanticEntropyGuard().wrap(chain, include_verdict=True)

for document in (
    "Invoice from Harbour Tools. Total due: 412.50.",
    "Invoice from Linden Paper. The bottom of the page is torn off.",
):
    result = safe.invoke({"document": document})
    print(f"{document}\n  {result.verdict.status}: {result.output!r}")
    for claim in result.verdict.claims:
        print(f"  risk {claim.risk:.2f} for {claim.path}")
