"""What happens to a withheld answer: `on_flag` and `on_unverified`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from semantic_entropy_guard.errors import HallucinationError, SetupError, is_plain_function
from semantic_entropy_guard.verdict import Status, Verdict

Action = Literal["replace", "raise", "pass"] | Callable[[Verdict], Any]
DEFAULT_REPLY = "I'm not sure, so I'd rather not guess."
SUMMARY_KEY = "semantic_entropy"  # where in an output's metadata its verdict is summed up


@dataclass(frozen=True)
class Actions:
    """The arguments are those of `SemanticEntropyGuard`."""

    on_flag: Action = "replace"
    on_unverified: Action | None = None
    reply: str = DEFAULT_REPLY

    def __post_init__(self) -> None:
        _require_action("on_flag", self.on_flag)
        if self.on_unverified is not None:
            _require_action("on_unverified", self.on_unverified)
        if not isinstance(self.reply, str):
            raise SetupError(f"reply must be text, not {self.reply!r}.")

    def delivers(self, verdict: Verdict) -> bool:
        """Whether the user gets the model's own answer."""
        return not verdict.withheld or self._action(verdict) == "pass"

    def raises(self, verdict: Verdict) -> bool:
        return verdict.withheld and self._action(verdict) == "raise"

    def substitute(
        self, verdict: Verdict, *, text_fits: bool = True, may_raise: bool = True
    ) -> Any:
        """What the user gets in place of an answer that is not delivered.

        Args:
            text_fits: Whether a text can stand in for the answer. It can't for a Pydantic object.
            may_raise: False where the caller gets the verdict as well. The reply, or `None` where
                it doesn't fit, then stands in for `HallucinationError`.
        """
        action = self._action(verdict)
        if callable(action):
            return action(verdict)
        if may_raise and (action == "raise" or not text_fits):
            raise HallucinationError(verdict)
        return self.reply if text_fits else None

    def _action(self, verdict: Verdict) -> Action:
        if verdict.status != Status.UNVERIFIED:
            return self.on_flag
        if self.on_unverified is not None:
            return self.on_unverified
        return "replace" if self.on_flag == "pass" else self.on_flag


def _require_action(name: str, action: object) -> None:
    if not is_plain_function(action) and action not in ("replace", "raise", "pass"):
        raise SetupError(
            f'{name} must be "replace", "raise", "pass" or a plain function of a verdict, '
            f"not {action!r}."
        )
