"""Shadow mode: checks and records answers off the request's path, and changes nothing."""

import copy
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.check import Review
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.sampling.background import Background


class ShadowCallback(BaseCallbackHandler):
    """Marks the runs to check. The hook gives each a recorder, so one serves any number."""

    ignore_chat_model = ignore_llm = ignore_chain = True

    def __init__(self, options: Options, background: Background) -> None:
        self._options, self._background = options, background

    def check_later(self, recorder: Recorder) -> None:
        review = Review(self._options, recorder, {})
        given = recorder.inputs[0] if recorder.inputs else None
        output = copy.copy(recorder.output)  # the application is free to change its own
        if not self._background.submit(partial(_check, review, given, output)):
            review.give_up(given, output, "too many checks were already waiting")


def _check(review: Review, given: Any, output: Any) -> None:
    try:
        review.judge(given, output)
    except Exception as error:  # there is no caller to raise to
        review.give_up(given, output, f"{type(error).__name__}: {str(error).rstrip('.')}")
