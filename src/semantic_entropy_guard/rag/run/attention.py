"""Attention mass on the evidence: a proxy for its use, which only a local model can give."""

import logging

from semantic_entropy_guard.capture.prompts import as_written
from semantic_entropy_guard.case import Case
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.rag.observations import NO_EVIDENCE, Attended
from semantic_entropy_guard.sampling.resampler import Replayable

logger = logging.getLogger(__name__)

NOT_LOCAL = "it is read only from a local Hugging Face model in a LangChain pipeline"


def attended(case: Case, call: Replayable, answer: str) -> Attended | str:
    """One answer's figures, or why there are none."""
    if (read := getattr(call, "attention_on", None)) is None:
        return NOT_LOCAL
    if not (evidence := [text for _, text in as_written(call.prompt, case.evidence).values()]):
        return NO_EVIDENCE
    try:
        shares = read(evidence, answer)
    except SetupError as error:
        return str(error)
    except Exception as error:  # a proxy is not worth the question's samples
        logger.debug("Attention could not be read", exc_info=error)
        return f"reading the model's attention maps failed with {type(error).__name__}"
    return NOT_LOCAL if shares is None else Attended(mass=shares[0], token_share=shares[1])
