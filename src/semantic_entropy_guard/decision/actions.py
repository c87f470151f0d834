"""What happens to a withheld answer: `on_flag` and `on_unverified`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from semantic_entropy_guard.decision.edits import marked, redacted
from semantic_entropy_guard.errors import HallucinationError, SetupError
from semantic_entropy_guard.sampling.threads import wait_for
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Status, Verdict

Action = Literal["replace", "raise", "pass", "redact", "mark", "repair"] | Callable[[Verdict], Any]
type Repair = Callable[[Verdict], str | None]  # gives a second answer that has passed
DEFAULT_REPLY = "I'm not sure, so I'd rather not guess."
SUMMARY_KEY = "semantic_entropy"  # where in an output's metadata its verdict is summed up

_PLAIN = ("replace", "raise", "pass")
_EDITS = ("redact", "mark", "repair")  # they need a check's findings


@dataclass(frozen=True)
class Actions:
    """The arguments are those of `SemanticEntropyGuard`."""

    on_flag: Action = "replace"
    on_unverified: Action | None = None
    reply: str = DEFAULT_REPLY

    def __post_init__(self) -> None:
        _require_action("on_flag", self.on_flag, _PLAIN + _EDITS)
        if self.on_unverified is not None:
            _require_action("on_unverified", self.on_unverified, _PLAIN)
        if not isinstance(self.reply, str):
            raise SetupError(f"reply must be text, not {self.reply!r}.")

    def delivers(self, verdict: Verdict) -> bool:
        """Whether the user gets the model's own answer, as it is."""
        return not verdict.withheld or self._action(verdict) == "pass"

    def raises(self, verdict: Verdict) -> bool:
        return verdict.withheld and self._action(verdict) == "raise"

    def substitute(
        self,
        verdict: Verdict,
        *,
        text_fits: bool = True,
        may_raise: bool = True,
        text: str | None = None,
        repair: Repair | None = None,
    ) -> Any:
        """What the user gets in place of an answer that is not delivered. It may block.

        Args:
            text_fits: Whether a text can stand in for the answer. It can't for a Pydantic object.
            may_raise: False where the caller gets the verdict as well. The reply, or `None` where
                it doesn't fit, then stands in for `HallucinationError`.
            text: What was about to be delivered, if no other model had a part in it.
        """
        action = self._action(verdict)
        if callable(action):
            result = action(verdict)
            return wait_for(result) if inspect.isawaitable(result) else result
        if may_raise and (action == "raise" or not text_fits):
            raise HallucinationError(verdict)
        if not text_fits:
            return None
        return (text and action in _EDITS and _edited(action, verdict, text, repair)) or self.reply

    def _action(self, verdict: Verdict) -> Action:
        if verdict.status != Status.UNVERIFIED:
            return self.on_flag
        if self.on_unverified is not None:
            return self.on_unverified
        return "replace" if self.on_flag in ("pass", *_EDITS) else self.on_flag


def _edited(action: str, verdict: Verdict, text: str, repair: Repair | None) -> str | None:
    """Only where the answer stands in the text as written: the application may have had reason to
    change it, as to take out personal data. The rest of the text, such as a footer, stays.
    """
    answer, text = without_reasoning(verdict.answer), without_reasoning(text)
    if not answer or text.count(answer) != 1:
        return None
    if action == "repair":
        edited = repair and repair(verdict)
    elif any(claim.path is not None for claim in verdict.claims):
        edited = None  # data has no sentences
    else:
        edited = redacted(verdict) if action == "redact" else marked(verdict)
    return text.replace(answer, edited) if edited else None


def _require_action(name: str, action: object, names: tuple[str, ...]) -> None:
    if not callable(action) and action not in names:
        listed = ", ".join(f'"{one}"' for one in names)
        raise SetupError(
            f"{name} must be {listed}, a function of a verdict or a Runnable, not {action!r}."
        )
