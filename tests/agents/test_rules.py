"""What calls and messages are held to, without a framework."""

import json
from dataclasses import dataclass

import pytest

from semantic_entropy_guard import Reading, Sampling, SemanticEntropyGuard, ToolRule
from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.agents.answer_step import AnswerStep
from semantic_entropy_guard.agents.call_step import CallStep
from semantic_entropy_guard.agents.narrowing import BUDGET
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.agents.transcript import Decision, Result, Said, ToolCall, Transcript
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.sampling.resampler import Traits
from tests.agents.parts import Agreeable
from tests.support import ScriptedVerifier

SCHEMAS = {
    "pay": {
        "properties": {"currency": {"default": "USD"}, "unit": {"description": "Default: km"}},
        "required": ["amount", "amount_cents", "customer_id"],
    },
    "get_order": {},
    "close_account": {},
    "search": {"required": ["query"]},
}
STEP = Said("assistant", "")
BLOCKED = Result(ToolCall("pay", {}), notices.unsure([]))


@dataclass
class Samples:
    texts: list
    traits = Traits(model_key="planted", temperature_control="applied", native_async=False)

    def sample(self, request):
        return [Generation(self.texts.pop())]


class Reader:
    """A verifier that reads calls. It doubts claims with the given text, and keeps what it gets."""

    reads_calls = True

    def __init__(self, doubted="zebra"):
        self.doubted, self.seen = doubted, []

    def verify(self, question, evidence, claims):
        self.seen.append((question, list(evidence), list(claims)))
        starts = [claim.find(self.doubted) for claim in claims]
        return [0.01 if n < 0 else Reading(0.99, ((n, n + len(self.doubted)),)) for n in starts]


def call(name="pay", **arguments):
    return Decision("", [ToolCall(name, arguments)])


def result(text, name="get_order", **arguments):
    return Result(ToolCall(name, arguments), text)


def rule_on(decision, entries, samples=None, rules=None, **settings):
    samples = samples or [decision] * 3
    rounds = {} if "sampling" in settings else {"temperatures": [1.0] * len(samples)}
    guard = SemanticEntropyGuard(**{"nli": Agreeable(), "embedder": None} | rounds | settings)
    entries = [Said("user", e) if isinstance(e, str) else e for e in entries]
    kind, gate = (
        CallStep if decision.calls else AnswerStep,
        Gate(guard.checker, guard.actions, rules or {}),
    )
    step = kind(gate, Transcript(entries), SCHEMAS, decision, Case("", Generation("")))
    return step.judge(Samples(list(map(step.render, samples))))


def status(*arguments, **settings):
    return rule_on(*arguments, **settings).verdict.status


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
def test_ids_and_numbers_match_exactly(other, expected):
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
    [("script", "rm -r tmp", "rm -r tmp/old"), ("sql", "DELETE FROM a", "DELETE FROM a WHERE b")],
)
def test_commands_and_sql_writes_match_exactly(name, one, other):
    assert status(call(**{name: one}), ["Go."], [call(**{name: other})] * 3) == "flagged"


def test_parallel_calls_to_one_tool_match_in_any_order():
    calls = [ToolCall("pay", {"account": f"AC-100{n}", "amount": 20 + n}) for n in (1, 2)]
    said = ["Pay 21 to AC-1001 and 22 to AC-1002."]
    assert status(Decision("", calls), said, [Decision("", calls[::-1])] * 3) == "passed"


def test_another_step_is_weaker_dissent_than_anything_else_whatever_its_name():
    mine = call(amount=25)

    def risk(other):
        return rule_on(mine, ["Pay 25."], [mine, other, other]).verdict.risk

    others = call(amount=30), call("get_unknown"), Decision("How much?")
    assert risk(call("get_order")) == risk(call("close_account")) < 0.5 < min(map(risk, others))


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
        ("Refund 50% of the 90.", {"amount": 45}, "passed"),
        ("Pay for booking UM3OG5.", {"booking": "UM3OG6"}, "flagged"),
        ("Pay as omar_rossi_1241.", {"login": "omar_rossi_1247"}, "flagged"),
        ("Pay, and sign it.", {"digest": "SHA3X"}, "passed"),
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
        (
            [Result(ToolCall("get_order", {"account": "AC-7731"}), "AC-7731?", is_error=True)],
            "flagged",
        ),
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


@pytest.mark.parametrize("form", ["json", "csv", "one word"])
def test_the_verifier_gets_the_part_of_a_huge_output_that_matters(form):
    rows = [{"id": f"A-{n}", "note": "x" * 150, "total": 7 * n + 0.25} for n in range(1000, 3000)]
    output = {
        "json": lambda: json.dumps(rows),
        "csv": lambda: "id,note,total\n" + "\n".join(",".join(map(str, r.values())) for r in rows),
        "one word": lambda: "x" * 400_000 + "\nA-2701 has a total of 18907.25.",
    }[form]()
    entries = ["Go.", STEP, result(output)]
    rule_on(Decision("A-2701 has a total of 18907.25."), entries, verifier=(reader := Reader()))
    ((_, evidence, _),) = reader.seen
    assert any("A-2701" in line and "18907.25" in line for line in evidence)
    assert sum(map(len, evidence)) < 1.1 * BUDGET


def test_past_the_limit_nothing_runs():
    ruling = rule_on(call(), ["Go.", STEP, result("x" * 20_000_001)])
    assert ruling.blocks and "20,000,000 characters" in ruling.verdict.reason


@pytest.mark.parametrize(
    ("other", "expected"),
    [("what is the refund policy for shoes", "passed"), ("store opening hours", "flagged")],
)
def test_a_query_matches_by_meaning_with_the_real_models(default_judge, other, expected):
    mine, samples = call("search", query="shoe refund policy"), [call("search", query=other)] * 3
    settings = {"nli": default_judge, "verifier": Reader()}
    assert status(mine, ["Can I return shoes?"], samples, **settings) == expected


def test_a_call_that_no_sample_makes_rides_along_only_if_the_verifier_backs_it():
    lookup, closing = ToolCall("get_order", {}), ToolCall("close_account", {})

    def blocked(*samples, **settings):
        theirs = [Decision("", calls) for calls in samples]
        return list(rule_on(Decision("", [lookup, closing]), ["Go."], theirs, **settings).blocks)

    assert blocked(*[[lookup]] * 3) == [1]
    assert blocked([lookup], [lookup], [lookup, closing]) == []
    assert blocked(*[[lookup]] * 3, verifier=Reader()) == []
    assert blocked(*[[lookup]] * 3, verifier=Reader("close account")) == [1]


def test_a_call_that_is_written_twice_runs_once():
    once = call(amount=25)
    twice = Decision("", [*once.calls] * 2)
    assert len(rule_on(twice, ["Pay 25."], [once, once, once]).blocks) == 1
    assert not rule_on(twice, ["Pay 25 twice."]).blocks


@pytest.mark.parametrize(
    ("output", "arguments", "expected"),
    [
        ("No results for ac-7731.", {"query": "AC-7731"}, "flagged"),
        ('{"query": "AC-7731", "results": []}', {"query": "AC-7731"}, "flagged"),
        ("Pages on 'bill for AC-7731': How to pay", {"query": "bill for AC-7731"}, "flagged"),
        ("Pages on 'bill for AC-7731': AC-7731 is due", {"query": "bill for AC-7731"}, "passed"),
        ('{"account": "AC-7731", "open": true}', {"account": "AC-7731"}, "passed"),
    ],
)
def test_a_search_does_not_vouch_for_the_id_that_it_was_given(
    default_judge, output, arguments, expected
):
    entries = ["Pay my bill.", STEP, result(output, "search", **arguments)]
    settings = {"nli": default_judge, "verifier": Reader()}
    assert status(call(account="AC-7731"), entries, **settings) == expected


def orders(count):
    note = "Packed with care and handed to the carrier. " * 12
    return [{"id": f"A-{1000 + n}", "total": 17 * n + 0.25, "note": note} for n in range(count)]


def test_a_call_may_name_every_id_of_a_long_output():
    entries = ["Pay them all.", STEP, result(json.dumps(orders(200)))]
    ids = [order["id"] for order in orders(200)]
    assert status(call(ids=ids), entries) == "passed"
    assert status(call(ids=[*ids, "A-2000"]), entries) == "flagged"


def test_only_figures_of_one_column_add_up_to_an_amount():
    lines = [{"price": price, "grams": 3 * price + 14} for price in (131, 217, 460)]
    entries = ["Pay for it.", STEP, result(json.dumps({"floor": 23, "lines": lines}))]
    passed = {
        n for n in (131, 348, 808, 154, 538, 194) if status(call(amount=n), entries) == "passed"
    }
    assert passed == {131, 348, 808}


CONVERSATION = [
    Said("system", "Refunds take 5 days."),
    "Where is A-1042?",
    STEP,
    result('{"id": "A-1042", "refundable": false}', order_id="A-1042"),
    Said("assistant", '{"message": "It is on its way."}'),
    "Then close my account.",
    STEP,
    Result(ToolCall("close_account", {}), "Locked", is_error=True),
    result(notices.marked("The fee is 9137."), "search"),
]


def test_a_message_is_read_against_the_whole_conversation():
    said = Decision("Your account is closed.")
    verdict = rule_on(said, CONVERSATION, verifier=(reader := Reader("closed"))).verdict
    ((question, evidence, _),) = reader.seen
    assert (verdict.status, verdict.question) == ("flagged", "Then close my account.")
    assert question == (
        "Calls this turn: search (unreliable result); close account (failed: Locked). "
        "Earlier calls: get order. User: Then close my account."
    )
    assert evidence == [
        "Refunds take 5 days.",
        "User: Where is A-1042?",
        "Call get order (order id: A-1042) returned: id: A-1042; refundable: no.",
        "Agent: It is on its way.",
        "User: Then close my account.",
        "Call close account () failed: Locked",
        "Call search (unreliable result).",
    ]


def test_a_records_parts_are_told_under_its_id():
    record = json.dumps({"note": "x " * 100, "lines": [{"price": 1.5}]})
    reader = Reader()
    rule_on(Decision("It is 1.5."), ["Go.", STEP, result(record, id="A-7")], verifier=reader)
    assert '"A-7 lines"' in reader.seen[0][1][-1]


def test_a_message_in_a_json_envelope_is_read_as_prose():
    said = Decision('{"message": "Thanks for waiting.\\nYour account is closed."}')
    verdict = rule_on(said, CONVERSATION, verifier=Reader("closed")).verdict
    assert max(verdict.claims, key=lambda claim: claim.risk).text == "Your account is closed."


@pytest.mark.parametrize(
    ("doubted", "blamed"), [("25", "the argument 'amount' of 'pay'"), ("pay", "the call to 'pay'")]
)
def test_a_steady_call_that_the_conversation_does_not_back_is_blocked(doubted, blamed):
    paying = call(order="A-1042", amount=25.0, why="The customer has asked for it more than once")
    ruling = rule_on(paying, CONVERSATION, verifier=(reader := Reader(doubted)))
    assert reader.seen[0][2] == ["Next call: pay (order: A-1042; amount: 25)."]
    assert ruling.verdict.reason == f"The conversation doesn't back {blamed}."
    assert "don't back" in ruling.blocks[0][0] and "25" not in ruling.blocks[0][0]
    assert not rule_on(paying, CONVERSATION, verifier=Reader()).blocks


@pytest.mark.parametrize(("amount", "expected"), [(25, "passed"), (250, "flagged")])
def test_some_doubt_blocks_only_a_call_with_a_new_number(amount, expected):
    verifier = ScriptedVerifier(0.7)
    verifier.reads_calls = True
    assert status(call(amount=amount), ["Pay 25."], verifier=verifier) == expected


def test_a_verifier_of_facts_is_not_asked_about_calls():
    reader = Reader("pay")
    reader.reads_calls = False
    assert status(call(amount=25), ["Pay 25."], verifier=reader) == "passed"


def test_without_samples_only_a_verifier_can_pass_a_call():
    def found(**settings):
        return status(call(amount=25), ["Pay 25."], sampling=Sampling(max_calls=0), **settings)

    assert [found(verifier=Reader()), found(verifier=Reader("25"))] == ["passed", "flagged"]
    assert found() == "unverified"


@pytest.mark.parametrize(("text", "kept"), [("I will look it up.", True), ("It is closed.", False)])
def test_text_beside_a_call_is_read_too(text, kept):
    both = Decision(text, call("get_order").calls)
    ruling = rule_on(both, CONVERSATION, verifier=Reader("closed"))
    assert (ruling.keeps_text, ruling.blocks) == (kept, {})


WEATHER = [
    "Is it raining in Leeds?",
    STEP,
    result("Heavy rain in Leeds."),
    Said("assistant", "Yes."),
]


@pytest.mark.parametrize(
    ("entries", "text", "is_held"),
    [
        (["Who wrote Emma?"], "Jane Austen wrote it.", False),
        ([*WEATHER, "Who wrote Emma?"], "Jane Austen wrote it.", False),
        ([*WEATHER, "Is it heavy?"], "The rain is light.", True),
        (["Who wrote Emma?", STEP, result("Moved", "to_books")], "Jane Austen wrote it.", False),
        (["Who wrote Emma?", STEP, result("Moved", "search")], "Jane Austen wrote it.", True),
        (["Close my account."], "I have closed your account.", True),
    ],
)
def test_only_general_knowledge_is_left_to_the_samples(entries, text, is_held):
    assert (status(Decision(text), entries, verifier=Reader(text)) == "flagged") == is_held


def test_a_judge_that_is_down_leaves_a_message_unverified_and_drops_text_beside_a_call():
    class Down:
        def judge(self, pairs):
            if pairs:
                raise ConnectionError("down")

    assert status(Decision("I have closed it."), ["Close it."], nli=Down()) == "unverified"
    both = Decision("I have closed it.", call("get_order").calls)
    assert not rule_on(both, ["Close it."], nli=Down()).keeps_text


@pytest.mark.parametrize("decision", [Decision("It has 4."), Decision("It has 4.", call().calls)])
def test_checking_nothing_loads_no_model(decision):
    ruling = rule_on(decision, CONVERSATION, sampling=Sampling(rate=0), nli="no/such-model")
    assert (ruling.verdict.status, ruling.keeps_text) == ("skipped", True)
