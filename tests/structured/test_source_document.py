"""Every sample repeats the answer here, so only the document can flag it."""

import json

import pytest

from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.case import Case, Generation
from tests.support import scripted_guard

INVOICE = (
    "Invoice HW-20417 from Harrow Fixings Ltd, Leeds, issued 3 March 2024.\n"
    "120 spindles at £6.50 each and 24 brackets at £11.25 each. VAT is 20%. Carriage: £35.\n"
    "Payment is due within thirty days. The invoice has not been paid."
)
RIGHT = {
    "invoice_number": "HW-20417",
    "seller": "Harrow Fixings Ltd",
    "issued": "2024-03-03",
    "due": "2024-04-02",
    "currency": "GBP",
    "terms": "net_30",
    "items": [
        {"quantity": 120, "price": 6.5, "amount": 780},
        {"quantity": 24, "price": 11.25, "amount": 270},
    ],
    "item_count": 2,
    "subtotal": 1050,
    "vat": 210,
    "carriage": 35,
    "total": 1295,
    "confidence": 0.93,
}


def steady(answer, guard=None, question="Return it as JSON.", **where):
    generation = Generation(json.dumps(answer))
    checker = (guard or scripted_guard()).checker
    return checker.score(Case(question, generation, **where), [generation] * 3)


PLACES = pytest.mark.parametrize(
    "where",
    [{"evidence": (INVOICE,)}, {"prompt_text": (INVOICE,)}, {"question": f"As JSON: {INVOICE}"}],
    ids=["evidence", "prompt", "question"],
)


@PLACES
def test_derived_values_and_labels_pass(where):
    verdict = steady(RIGHT, **where)
    assert verdict.status == "passed"
    assert "HW-20417" in verdict.claims[0].evidence


@PLACES
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("invoice_number", "HW-20471"),
        ("invoice_number", "HW-2041"),
        ("invoice_number", 88213),
        ("issued", "2024-05-17"),
        ("issued", "2019-03-03"),
        ("total", 1877.4),
        ("carriage", 53),
        ("carriage", 11.25),
        ("contact", "sales@example.com"),
    ],
)
def test_an_invented_value_is_flagged(where, field, value):
    verdict = steady(RIGHT | {field: value}, **where)
    assert verdict.status == "flagged"
    assert next(claim for claim in verdict.claims if claim.path == field).risk > 0.5


@pytest.mark.parametrize(
    ("document", "answer"),
    [
        ("Gesamt: 1.250,50 EUR, am 3. März 2024", {"betrag": 1250.5, "datum": "2024-03-03"}),
        ("合同于2024年3月3日签订。", {"date": "2024-03-03"}),
        ("We raised $2.5 million, then 40k more.", {"raised": 2500000, "extra": 40000}),
        ("Revenue (in thousands): 4,200", {"revenue": 4200000}),
        ("The fee is $12.50, with 15% off.", {"fee_cents": 1250, "discount_rate": 0.15}),
        ("The call runs from 9:00 to 10:30.", {"start": "09:00", "duration_minutes": 90}),
        ("It takes 1 hour 45 minutes.", {"minutes": 105}),
        ("The warranty lasts a year.", {"warranty_months": 12}),
        ("Let's meet next Friday.", {"date": "2024-03-08"}),
        ("Stay: March 9-14, 2024.", {"from": "2024-03-09", "to": "2024-03-14", "nights": 5}),
        ("She joined in June 2019.", {"joined": "2019-06-01"}),
        ("Born 02/11/1980. Seen 03/15/2024.", {"born": "1980-02-11", "age": 44}),
        ("Call (555) 010-2030.", {"phone": "+15550102030"}),
        ("See www.example.com/help.", {"url": "https://www.example.com/help"}),
        ("Refund of (£40.00).", {"amount": -40}),
        ("It needs a five-volt supply.", {"voltage": 5}),
        ("It took three quarters of an hour.", {"minutes": 45}),
        ("Take it twice a day.", {"doses_per_day": 2}),
    ],
)
def test_a_value_in_another_form_passes(document, answer):
    assert steady(answer, evidence=(document,)).status == "passed"


def test_a_short_text_to_extract_from_is_a_document():
    question = "Extract the order: two lamps for $80, order A-1042."
    assert steady({"id": "A-1042", "price": 80}, question=question).status == "passed"
    assert steady({"id": "B-7731", "price": 95}, question=question).status == "flagged"


def test_a_pasted_document_binds_an_answer_that_is_all_invented():
    verdict = steady({"invoice_number": "ZX-90211"}, prompt_text=(INVOICE,))
    assert verdict.reason == "The field 'invoice_number' is not in the source document."


def test_a_ticked_box_is_read_with_the_real_models():
    guard, form = SemanticEntropyGuard(), ("Rent: $980\nPets allowed: [ ] yes [x] no",)
    assert steady({"pets_allowed": False}, guard, evidence=form).status == "passed"
    assert steady({"pets_allowed": True}, guard, evidence=form).status == "flagged"


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, "passed"),
        ({"tenant": "Quillon Group plc"}, "flagged"),
        ({"cause": "A burst water main flooded the basement overnight"}, "flagged"),
    ],
)
def test_a_value_from_elsewhere_or_nowhere_with_the_real_models(change, status):
    notice = "Tenant: Marlow Analytics Ltd.\nSurety: Quillon Group plc.\nThe rent is overdue."
    answer = {"tenant": "Marlow Analytics Ltd", "cause": "The rent is overdue"} | change
    assert steady(answer, SemanticEntropyGuard(), evidence=(notice,)).status == status


def test_a_quantity_is_never_taken_for_a_calculation():
    items = [RIGHT["items"][0], {"quantity": 210, "price": 11.25}]
    verdict = steady({"items": items}, evidence=(INVOICE,))
    assert verdict.reason == "The field 'items.1.quantity' is not in the source document."


def test_a_bare_question_is_no_document():
    verdict = steady(
        {"city": "Paris", "year": 2020, "population": 2145906},
        question="What was the population of Paris in 2020?",
        prompt_text=("You are a helpful assistant. Our office closes at 5 pm.",),
    )
    assert (verdict.status, verdict.grounding) == ("passed", None)


@pytest.mark.parametrize(
    ("more", "status"),
    [
        (
            {"paid": False, "country": "United Kingdom", "summary": "A bill for stair parts"},
            "passed",
        ),
        ({"paid": True}, "flagged"),
        ({"seller": "Norton Timber Ltd"}, "flagged"),
        ({"summary": "An invoice for 450 spindles"}, "flagged"),
    ],
)
def test_names_booleans_and_text_with_the_real_models(more, status):
    assert steady(RIGHT | more, SemanticEntropyGuard(), evidence=(INVOICE,)).status == status
