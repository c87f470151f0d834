"""Only a sample that ended normally counts."""

import pytest
from google.genai.types import FinishReason

from semantic_entropy_guard.integrations.providers.responses import described
from tests.providers import test_hosted as hosted
from tests.providers.test_openai import chat
from tests.sampling import harness
from tests.stand_in import StandIn


class Ending(StandIn):
    """Ends every response with this reason, wherever its protocol keeps one."""

    def __init__(self, reason):
        super().__init__(formats=hosted.FORMATS)
        self._reason = reason

    def respond(self, path, body):
        response = super().respond(path, body)
        for part in (response, *response.get("choices", ()), *response.get("candidates", ())):
            for key in part.keys() & {"finish_reason", "finishReason", "stop_reason", "stopReason"}:
                part[key] = self._reason
        return response


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (hosted.anthropic, "refusal"),
        (hosted.anthropic, "schema_enforcement_failed"),
        (hosted.anthropic, "pause_turn"),
        (hosted.bedrock, "guardrail_intervened"),
        (hosted.bedrock, "malformed_model_output"),
        (hosted.bedrock_invoke, "refusal"),
        (hosted.gemini, "PROHIBITED_CONTENT"),
        (hosted.gemini, "BLOCKLIST"),
        (hosted.gemini, "SPII"),
        (hosted.gemini, "OTHER"),
        (hosted.mistral, "model_length"),
        (hosted.mistral, "error"),
        (chat, "insufficient_system_resource"),
        (chat, "a_reason_not_yet_invented"),
    ],
)
def test_a_sample_that_was_cut_or_blocked_is_no_agreement(build, reason):
    with Ending(reason) as server:
        verdict = harness.check(build(server))
    assert (verdict.status, verdict.samples) == ("unverified", ())
    assert "cut off" in verdict.reason


@pytest.mark.parametrize(
    ("build", "reason"),
    [(hosted.anthropic, "stop_sequence"), (chat, "eos"), (chat, "eos_token"), (chat, None)],
)
def test_other_names_for_a_normal_end_count(build, reason):
    with Ending(reason) as server:
        assert harness.check(build(server)).status == "passed"


@pytest.mark.parametrize(
    ("details", "cut_off"),
    [
        ({"finish_reason": "done", "normalized_finish_reason": "stop"}, False),
        ({"finish_reason": "stop", "normalized_finish_reason": "refusal"}, True),
        ({"finish_reason": "stop", "stop_reason": "\nQuestion:"}, False),  # vLLM
        ({"finish_reason": FinishReason.STOP}, False),  # LlamaIndex keeps the SDK's own type
        ({"finish_reason": FinishReason.SPII}, True),
        ({"status": "failed"}, True),
        ({"status": 200}, False),
    ],
    ids=str,
)
def test_which_field_decides(details, cut_off):
    assert described("30 days", details).cut_off == cut_off
