"""Attention mass on the evidence: a proxy for its use, which only a local model can give."""

import logging
from collections.abc import Sequence
from statistics import fmean

from semantic_entropy_guard.capture.prompts import as_written
from semantic_entropy_guard.case import Case
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.rag.estimates import groups_of, mean_of
from semantic_entropy_guard.rag.figures import Attention
from semantic_entropy_guard.rag.observations import Attended, Observation
from semantic_entropy_guard.sampling.resampler import Replayable

logger = logging.getLogger(__name__)

NOT_LOCAL = "it is read only from a local Hugging Face model in a LangChain pipeline"
_NO_EVIDENCE = "no evidence was in the prompt"


def attended(case: Case, call: Replayable, answer: str) -> Attended | str:
    """One answer's figures, or why there are none."""
    if (read := getattr(call, "attention_on", None)) is None:
        return NOT_LOCAL
    if not (evidence := [text for _, text in as_written(call.prompt, case.evidence).values()]):
        return _NO_EVIDENCE
    try:
        shares = read(evidence, answer)
    except SetupError as error:
        return str(error)
    except Exception as error:  # a proxy is not worth the question's samples
        logger.debug("Attention could not be read", exc_info=error)
        return f"reading the model's attention maps failed with {type(error).__name__}"
    return NOT_LOCAL if shares is None else Attended(mass=shares[0], token_share=shares[1])


def attention_of(observations: Sequence[Observation]) -> Attention | None:
    seen = [(o.attention, o.gold_ids) for o in observations if isinstance(o.attention, Attended)]
    if not seen:
        return None
    return Attention(
        mass=mean_of([[one.mass for one, _ in seen]], groups_of([ids for _, ids in seen])),
        token_share=fmean(one.token_share for one, _ in seen),
        questions=len(seen),
    )


def why_no_attention(observations: Sequence[Observation]) -> dict[str, str]:
    """An entry for `Findings.absent`, where there is no figure."""
    causes = [one.attention for one in observations]
    if any(isinstance(cause, Attended) for cause in causes):
        return {}
    return {"attention": str(min(causes, key=lambda cause: cause == _NO_EVIDENCE))}
