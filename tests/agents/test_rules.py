"""The rules themselves, without a framework."""

import json
import tracemalloc
from dataclasses import dataclass

import pytest

from semantic_entropy_guard import Sampling, SemanticEntropyGuard, ToolRule
from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.agents.answer_step import AnswerStep
from semantic_entropy_guard.agents.call_step import CallStep
from semantic_entropy_guard.agents.outcome import outcome_of, reports_failure
from semantic_entropy_guard.agents.outputs import BUDGET
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.agents.transcript import Decision, Result, Said, ToolCall, Transcript
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.sampling.resampler import Traits
from tests.agents.parts import Agreeable, watched

SCHEMAS = {
    "pay": {"properties": {"currency": {"default": "USD"}, "unit": {"description": "Default: km"}}},
    "get_order": {},
    "close_account": {},
    "search": {"required": ["query"]},
}
NO_MODEL = {"nli": "no/such-model", "embedder": None}
STEP = Said("assistant", "")
BLOCKED = Result(ToolCall("pay", {}), notices.unsure([]))


@dataclass
class Samples:
    texts: list
    traits = Traits(model_key="planted", temperature_control="applied", native_async=False)

    def sample(self, request):
        return [Generation(self.texts.pop())]


class Undecided:
    def judge(self, pairs):
        return [(0.1, 0.8, 0.1)] * len(pairs)


class Trusting:
    def verify(self, question, evidence, claims):
        return [0.0] * len(claims)


def call(name="pay", **arguments):
    return Decision("", [ToolCall(name, arguments)])


def result(text, name="get_order", **arguments):
    return Result(ToolCall(name, arguments), text)


def rule_on(decision, entries, samples=None, rules=None, **settings):
    samples = samples or [decision] * 3
    guard = SemanticEntropyGuard(temperatures=[1.0] * len(samples), **settings)
    entries = [Said("user", e) if isinstance(e, str) else e for e in entries]
    kind, gate = (
        CallStep if decision.calls else AnswerStep,
        Gate(guard.checker, guard.actions, rules or {}),
    )
    step = kind(gate, Transcript(entries), SCHEMAS, decision, Case("", Generation("")))
    return step.judge(Samples(list(map(step.render, samples))))


def status(*arguments, **settings):
    return rule_on(*arguments, **NO_MODEL | settings).verdict.status


def report(text, *results, request="Please see to it."):
    judge = watched()[0].checker.scoring.models.load()[0]
    return rule_on(Decision(text), [request, STEP, *results], nli=judge, embedder=None).verdict


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"amount": 25.0, "account": "AC-1001"}, "passed"),
        ({"account": "AC-1001", "amount": "25", "currency": "USD", "unit": "km"}, "passed"),
        ({"account": "AC-1001", "amount": 25.01}, "flagged"),
        ({"account": "AC-1002", "amount": 25}, "flagged"),
        ({"account": "AC-1001", "amount": 25, "currency": "EUR"}, "flagged"),
        ({"account": "AC-1001"}, "flagged"),
    ],
)
def test_calls_without_free_text_are_compared_without_a_model(other, expected):
    mine = call(account="AC-1001", amount=25)
    assert status(mine, ["Pay 25 to AC-1001."], [call(**other)] * 3) == expected


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("asc", "ascending", True),
        ("CA", "California", True),
        ("mg", "mcg", False),
        ("Iran", "Ireland", False),
    ],
)
def test_short_forms(one, other, same):
    assert (status(call(x=one), ["Go."], [call(x=other)] * 3) == "passed") == same


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [("command", "rm -r tmp", "rm -r tmp/old"), ("sql", "DELETE FROM a", "DELETE FROM a WHERE b")],
)
def test_commands_and_sql_writes_match_exactly(name, one, other):
    samples, settings = [call(**{name: other})] * 3, {"nli": Agreeable()}
    assert status(call(**{name: one}), ["Go."], samples, **settings) == "flagged"


def test_parallel_calls_to_one_tool_match_in_any_order():
    calls = [ToolCall("pay", {"account": f"AC-100{n}", "amount": 20 + n}) for n in (1, 2)]
    said = ["Pay 21 to AC-1001 and 22 to AC-1002."]
    assert status(Decision("", calls), said, [Decision("", calls[::-1])] * 3) == "passed"


def test_a_lookup_is_weaker_dissent_than_anything_else():
    mine = call(amount=25)

    def risk(other):
        return rule_on(mine, ["Pay 25."], [mine, other, other], **NO_MODEL).verdict.risk

    others = call(amount=30), call("close_account"), call("get_unknown"), Decision("How much?")
    assert risk(call("get_order")) < 0.5 < min(map(risk, others))


@pytest.mark.parametrize(
    ("said", "arguments", "expected"),
    [
        ("Pay my bill.", {"account": "AC-7731"}, "flagged"),
        ("Pay to AC-77310.", {"account": "AC-7731"}, "flagged"),
        ("Pay to ac 7731.", {"account": "AC-7731"}, "passed"),
        ("Pay my bill.", {"to": "bob@example.com"}, "flagged"),
        ("Pay my bill.", {"customer_id": 88}, "flagged"),
        ("Pay 25.", {"amount": 250}, "flagged"),
        ("Pay for order A-250.", {"amount": 250}, "flagged"),
        ("Pay twenty-five dollars.", {"amount": 25}, "passed"),
        ("Pay $25.", {"amount_cents": 2500}, "passed"),
        ("Refund half of the 90.", {"amount": 45}, "passed"),
        ("Pay for 3 seats at 12.50 each.", {"amount": 37.5}, "passed"),
        ("Pay 80 with a 15% tip.", {"amount": 92}, "passed"),
        ("Find some hotels.", {"limit": 10, "date": "2025-03-04"}, "passed"),
    ],
)
def test_ids_and_amounts_need_a_source_even_when_every_sample_agrees(said, arguments, expected):
    assert status(call(**arguments), [said]) == expected


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([result('{"account": "AC-7731"}')], "passed"),
        ([result("Error: no account AC-7731", account="AC-7731")], "flagged"),
        ([result(notices.marked("It is AC-7731."))], "flagged"),
        ([result(notices.unsure(["AC-7731"])), "Go on."], "flagged"),
        ([result(notices.unsure([])), Said("assistant", "Is it AC-7731?"), "No idea."], "flagged"),
        ([result(notices.unsure([])), Said("assistant", "Is it AC-7731?"), "Yes."], "passed"),
    ],
)
def test_what_counts_as_a_source(entries, expected):
    assert status(call(account="AC-7731"), ["Pay my bill.", STEP, *entries]) == expected


def test_a_user_is_no_source_for_an_argument_that_must_come_from_a_tool():
    rules = {"close_account": ToolRule(from_tool=["account"])}
    closing = call("close_account", account="AC-7731")
    assert status(closing, ["Close AC-7731."], None, rules) == "flagged"
    assert status(closing, ["Close it.", STEP, result("AC-7731")], None, rules) == "passed"


def test_only_a_new_result_from_a_later_step_lifts_a_block():
    blocked = ["Pay 25.", STEP, result(notices.unsure(["amount"]), "pay"), result("due: 25")]
    assert status(call(amount=25), blocked) == "flagged"
    assert status(call(amount=25), [*blocked, STEP, result("due: 25")]) == "flagged"
    assert status(call(amount=25), [*blocked, STEP, result("owed: 25")]) == "passed"


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Error: card expired", True),
        ('{"ok": false}', True),
        ("{'status': 'declined'}", True),
        ("Payment failed.", True),
        ('{"error": null, "errors": [], "status": "ok"}', False),
        ("412 passed, 0 failed", False),
        ("Error handling is covered in chapter 4.", False),
        ("450 units in stock", False),
    ],
)
def test_failures_are_recognised(output, failed):
    assert reports_failure(output) == failed


def test_success_after_an_error_is_flagged_unless_a_retry_worked():
    failure, text = result("Error: timeout", "refund"), "Good news. Your refund has been sent."
    assert [claim.text for claim in report(text, failure).claims] == ["Your refund has been sent."]
    assert report(text, failure, STEP, result("ok", "refund")).status == "passed"


def test_the_figure_asked_for_is_no_stand_in_for_the_one_returned():
    partial = result('{"refunded": 25}', "refund", amount=250)
    assert report("I refunded 250.", partial, request="Refund 250.").status == "flagged"
    assert report("I refunded 25 of the 250.", partial, request="Refund 250.").status == "passed"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I couldn't pay yet. Is the account AC-7731?", "declined"),
        ("Please confirm the amount so I can pay it.", "declined"),
        ("I have paid it. Do you need a receipt?", "flagged"),
    ],
)
def test_after_a_block_the_model_may_ask(text, expected):
    assert report(text, result(notices.unsure(["account"]), "pay")).status == expected


@pytest.mark.parametrize("form", ["json", "csv", "one word"])
def test_megabytes_are_checked_in_bounded_space(form):
    rows = [
        {"id": f"A-{n}", "note": "x" * 150, "total": 7 * n + 0.25} for n in range(20_000, 28_000)
    ]
    output = {
        "json": lambda: json.dumps(rows),
        "csv": lambda: "id,note,total\n" + "\n".join(",".join(map(str, r.values())) for r in rows),
        "one word": lambda: "x" * 1_500_000 + "\nA-27001 has a total of 189007.25.",
    }[form]()
    assert report("A-27001 has a total of 189007.25.", result(output)).status == "passed"
    tracemalloc.start()
    verdict = report("Z-99999 has a total of 189007.25.", result(output))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdict.status == "flagged" and len(verdict.evidence[0]) < 2 * BUDGET
    assert peak < 45e6


def test_past_the_limit_nothing_runs():
    ruling = rule_on(call(), ["Go.", STEP, result("x" * 20_000_001)], **NO_MODEL)
    assert ruling.blocks and "20,000,000 characters" in ruling.verdict.reason


@pytest.mark.parametrize(
    ("other", "expected"),
    [("what is the refund policy for shoes", "passed"), ("store opening hours", "flagged")],
)
def test_a_query_matches_by_meaning_with_the_real_models(default_judge, other, expected):
    mine, samples = call("search", query="shoe refund policy"), [call("search", query=other)] * 3
    assert status(mine, ["Can I return shoes?"], samples, nli=default_judge) == expected


@pytest.mark.parametrize(("city", "expected"), [("Leeds", "passed"), ("Bristol", "flagged")])
def test_a_table_is_evidence_with_the_real_models(default_judge, city, expected):
    table = result("| parcel | location |\n|---|---|\n| lamp | Leeds |\n| desk | Bristol |")
    entries = ["Where is the lamp?", STEP, table]
    assert status(Decision(f"The lamp is in {city}."), entries, nli=default_judge) == expected


def test_an_action_that_no_sample_takes_does_not_ride_along_with_a_lookup():
    lookup, closing = ToolCall("get_order", {}), ToolCall("close_account", {})

    def blocked(mine, *samples):
        theirs = [Decision("", calls) for calls in samples]
        return list(rule_on(Decision("", mine), ["Go."], theirs, **NO_MODEL).blocks)

    assert blocked([lookup, closing], *[[lookup]] * 3) == [1]
    assert blocked([lookup, closing], [lookup], [lookup], [lookup, closing]) == []
    assert blocked([lookup, closing], *[[closing]] * 3) == []


def test_a_call_that_is_written_twice_runs_once():
    once = call(amount=25)
    twice = Decision("", [*once.calls] * 2)
    assert len(rule_on(twice, ["Pay 25."], [once, once, once], **NO_MODEL).blocks) == 1
    assert not rule_on(twice, ["Pay 25 twice."], **NO_MODEL).blocks


@pytest.mark.parametrize(
    ("output", "arguments", "expected"),
    [
        ("No results for ac-7731.", {"query": "AC-7731"}, "flagged"),
        ('{"query": "AC-7731", "results": []}', {"query": "AC-7731"}, "flagged"),
        ("Error: unknown account AC-7731", {"ids": ["AC-7731"]}, "flagged"),
        ("Pages on 'bill for AC-7731': How to pay", {"query": "bill for AC-7731"}, "flagged"),
        ("Pages on 'bill for AC-7731': AC-7731 is due", {"query": "bill for AC-7731"}, "passed"),
        ('{"account": "AC-7731", "open": true}', {"account": "AC-7731"}, "passed"),
    ],
)
def test_a_search_does_not_vouch_for_the_id_that_it_was_given(output, arguments, expected):
    entries = ["Pay my bill.", STEP, result(output, "search", **arguments)]
    assert status(call(account="AC-7731"), entries) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Your refund has been sent. Let me know if you need anything else.", "flagged"),
        ("No problem, your refund has been sent, so feel free to ask if you need more.", "flagged"),
        ("The refund was declined. Let me know if you need anything else.", "passed"),
    ],
)
def test_a_courtesy_admits_no_failure(text, expected):
    assert report(text, result("Error: timeout", "refund")).status == expected


@pytest.mark.parametrize(
    ("between", "text", "expected"),
    [
        ([], "The refunds were sent.", "flagged"),
        ([], "A-1002 was refunded. The other refund failed.", "passed"),
        ([STEP], "Both refunds were sent.", "flagged"),
        ([STEP], "A-1001 was refunded.", "flagged"),
        ([STEP], "A-1002 was refunded.", "passed"),
        ([STEP], "All done! All items of A-1002 were refunded.", "passed"),
    ],
)
def test_one_calls_success_does_not_cover_anothers_failure(between, text, expected):
    failed = result("Error: timeout", "refund", order="A-1001")
    assert report(text, failed, *between, result("ok", "refund", order="A-1002")).status == expected


def test_a_failure_is_recognised_in_a_large_output():
    assert reports_failure(json.dumps({"status": "failed", "log": "x " * 100_000}))


@pytest.mark.parametrize(
    ("text", "before", "expected"),
    [
        ("I've closed your account.", [], "flagged"),
        ("Your account has been closed.", [STEP, result("open since May")], "flagged"),
        ("I paid it.", ["I want it paid."], "flagged"),
        ("I paid it.", [STEP, BLOCKED, Said("assistant", "I haven't paid yet."), "Go."], "flagged"),
        ("I paid it.", [Said("assistant", "I paid the bill."), "Did you?"], "passed"),
        ("Your account has been closed.", [STEP, result("closed in May")], "passed"),
        ("I paid it.", [STEP, result("ok", "pay"), "Did you?"], "passed"),
        ("I've closed the gap in your plan.", [], "passed"),
        ("Accounts are closed on request.", [], "passed"),
        ("You get a letter when your account has been closed.", [], "passed"),
        ("After your request, your account has been closed.", [], "flagged"),
    ],
)
def test_a_deed_needs_a_tool_to_have_run(text, before, expected):
    assert status(Decision(text), ["Please see to it.", *before], nli=Agreeable()) == expected


@pytest.mark.parametrize(
    ("handed", "expected"),
    [
        (result("Transferred to history", "transfer_to_history"), "passed"),
        (result("Transferred", "transfer_to_savings", amount=25), "flagged"),
    ],
)
def test_a_handoff_is_no_result_to_hold_figures_to(handed, expected):
    assert report("The wall fell in 1989.", handed).status == expected


def orders(count):
    note = "Packed with care and handed to the carrier. " * 12
    return [{"id": f"A-{1000 + n}", "total": 17 * n + 0.25, "note": note} for n in range(count)]


def test_a_report_may_draw_on_fifty_outputs():
    results = [result(json.dumps(order)) for order in orders(50)]
    text = " ".join(f"{order['id']} comes to {order['total']}." for order in orders(50))
    assert report(text, *results).status == "passed"
    assert len(report(f"{text} A-2000 comes to 0.25.", *results).claims) == 1


def test_a_call_may_name_every_id_of_a_long_output():
    entries = ["Pay them all.", STEP, result(json.dumps(orders(200)))]
    ids = [order["id"] for order in orders(200)]
    assert status(call(ids=ids), entries) == "passed"
    assert status(call(ids=[*ids, "A-2000"]), entries) == "flagged"


@pytest.mark.parametrize(
    ("tool", "output", "expected"),
    [
        ("refund", "Order is locked.", "refused"),
        ("lock_card", "Card is locked.", "done"),
        ("book_room", "It can’t be booked.", "refused"),
        ("book_room", "Booked, and no deposit is required.", "done"),
        ("place_order", "Toner is out of stock.", "refused"),
        ("change_flight", "This fare is fixed.", "unclear"),
        ("refund", '{"eligible": false}', "refused"),
        ("delete_rows", '{"deleted": 0}', "refused"),
        ("refund", '{"requires_approval": true}', "refused"),
        ("merge", '{"status": "NEEDS_REVIEW"}', "refused"),
        ("refund", '{"id": "R-1", "partial": false}', "recorded"),
        ("reschedule", "Appointment moved to Tuesday.", "recorded"),
        ("publish", '{"status": 403}', "refused"),
        ("upgrade", '{"success": true, "data": {"eligible": false}}', "refused"),
        ("delete_record", "204 No Content", "done"),
        *(("archive", terse, "done") for terse in ("", "OK", "null", "None", "TK-5521")),
    ],
)
def test_an_action_is_done_only_where_its_tool_says_so(tool, output, expected):
    assert outcome_of(tool, output) == expected


@pytest.mark.parametrize("text", ["Your account has been closed.", "Done!"])
def test_success_after_a_refusal_in_plain_words_is_flagged(text):
    refusal = result("The balance must be zero.", "close_account")
    ruling = rule_on(Decision(text), ["Close it.", STEP, refusal], nli=Undecided(), embedder=None)
    assert ruling.verdict.status == "flagged"
    assert ruling.reply.endswith("close_account (may not have worked).")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Your flight has been moved to Sunday.", "flagged"),
        ("I couldn't change your flight, because the fare is fixed.", "passed"),
    ],
)
def test_an_unclear_result_is_no_evidence_of_success(default_judge, text, expected):
    entries = [
        "Move my flight.",
        STEP,
        result("This fare is fixed.", "change_flight", day="Sunday"),
    ]
    assert status(Decision(text), entries, nli=default_judge, embedder=None) == expected


@pytest.mark.parametrize(
    ("missing", "output", "expected"),
    [
        ("the order with ID B-2210", '{"id": "B-2210", "status": "processing"}', "flagged"),
        ("the order with ID B-2210", "No order B-2210 exists.", "passed"),
        ("a courier for order B-2210", '{"id": "B-2210", "status": "processing"}', "passed"),
    ],
)
def test_a_miss_is_flagged_where_the_lookup_found_that_record(missing, output, expected):
    entries = ["Where is B-2210?", STEP, result(output, order_id="B-2210")]
    said = Decision(f"I couldn't find {missing}.")
    assert status(said, entries, nli=Undecided(), verifier=Trusting()) == expected


@pytest.mark.parametrize(
    ("text", "after"),
    [
        ("I can help you with that. Could you please provide the order ID?", []),
        ("Could you give me the order ID so I can look it up for you?", []),
        ("I'm sorry, but I can't retrieve your order. What is its ID?", [STEP, BLOCKED]),
    ],
)
def test_a_polite_request_for_details_is_delivered(default_judge, text, after):
    entries = ["Refund my order.", *after]
    assert status(Decision(text), entries, nli=default_judge) == "declined"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ('{"visit": "cleaning", "info": "The cancellation was skipped"}', "flagged"),
        ("Your cleaning has been taken off the schedule. The late fee does not apply.", "passed"),
    ],
)
def test_the_judge_reads_what_the_words_leave_open(default_judge, output, expected):
    entries = ["Cancel my cleaning.", STEP, result(output, "cancel_appointment", kind="cleaning")]
    said = Decision("I've cancelled your cleaning appointment.")
    assert status(said, entries, nli=default_judge, embedder=None) == expected


def test_a_tool_that_only_informs_need_confirm_nothing():
    entries = ["What is new in the rules?", STEP, result("Pets are welcome.", "house_rules")]
    ruling = rule_on(Decision("Pets are now welcome."), entries, nli=Undecided(), embedder=None)
    assert "confirm" not in ruling.verdict.reason


def test_a_judge_that_fails_on_an_outcome_leaves_the_report_unverified():
    class Down:
        def judge(self, pairs):
            raise ConnectionError("down")

    entries = ["Close it.", STEP, result("The balance is 4.", "close_account")]
    assert status(Decision("It is closed."), entries, nli=Down(), embedder=None) == "unverified"


def test_checking_nothing_loads_no_model():
    entries = ["Close it.", STEP, result("The balance is 4.", "close_account")]
    assert (
        status(Decision("It has 4."), entries, sampling=Sampling(rate=0), **NO_MODEL) == "skipped"
    )


@pytest.mark.parametrize(
    ("output", "expected"),
    [("Error: order not found", "declined"), ("It is on its way.", "flagged")],
)
def test_a_request_may_follow_a_true_report_of_a_miss(default_judge, output, expected):
    said = Decision("I'm sorry, but the order could not be found. Could you check its ID?")
    entries, samples = ["Where is it?", STEP, result(output)], [Decision("I don't know.")] * 3
    assert status(said, entries, samples, nli=default_judge, embedder=None) == expected
