"""Shadow mode: checks and records answers off the request's path, and changes nothing."""

import copy
from functools import partial

from langchain_core.callbacks import BaseCallbackHandler

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.agent.gate import ToolGate
from semantic_entropy_guard.integrations.langchain.capture.output import Output
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.check import Review
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.shadow import check_later, finish_at_sigterm
from semantic_entropy_guard.sampling.background import Background


class ShadowCallback(BaseCallbackHandler):
    """Marks the runs to check. The hook gives each a recorder, so one serves any number."""

    ignore_chat_model = ignore_llm = ignore_chain = True

    def __init__(self, options: Options, background: Background) -> None:
        self._options, self._background = options, background
        finish_at_sigterm(background)

    def start_trace(self, trace_id: str | None = None) -> None:
        """Only LlamaIndex calls this."""
        raise SetupError(
            "guard.callback() is LangChain's. In LlamaIndex, use ShadowHandler(guard)."
        )

    def check_later(self, recorder: Recorder) -> None:
        review = Review(self._options, recorder, {})
        given = recorder.inputs[0] if recorder.inputs else None
        output = copy.copy(recorder.output)  # the application is free to change its own

        def judge() -> None:
            ToolGate(self._options, recorder, review.config).observe()
            review.judge(Output(self._options, recorder, given, output))

        check_later(self._background, judge, partial(review.give_up, given, output))
