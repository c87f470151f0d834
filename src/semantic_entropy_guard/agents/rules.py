"""What users can say about one tool."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.scoring.fields.place import Schema


@dataclass(frozen=True, kw_only=True)
class ToolRule:
    """How one tool's calls are checked.

    Args:
        skip: Runs its calls unchecked.
        ignore: Arguments that the model is meant to make up, such as an idempotency key.
        from_tool: Arguments whose value must be in an earlier tool result.
    """

    skip: bool = False
    ignore: Collection[str] = ()
    from_tool: Collection[str] = ()

    def __post_init__(self) -> None:
        for setting in ("ignore", "from_tool"):
            names = getattr(self, setting)
            if isinstance(names, str) or not isinstance(names, Collection):
                raise SetupError(f"{setting} must be a list of argument names, not {names!r}.")
        if self.from_tool and (self.skip or set(self.from_tool) & set(self.ignore)):
            raise SetupError("from_tool can't hold for an argument that is skipped or ignored.")


def checked_rules(rules: object) -> dict[str, ToolRule]:
    rules = {} if rules is None else rules
    if not isinstance(rules, Mapping) or not all(isinstance(r, ToolRule) for r in rules.values()):
        raise SetupError(f"tools must map each tool's name to a ToolRule(...), not {rules!r:.80}.")
    return dict(rules)


def require_known(rules: Mapping[str, ToolRule], schemas: Mapping[str, Schema]) -> None:
    """A misspelt name would turn a rule off unseen. A tool may be absent from one step, though."""
    for name, rule in rules.items():
        if name in schemas:
            known = schemas[name].get("properties") or {}
            if known and (unknown := {*rule.ignore, *rule.from_tool} - set(known)):
                raise SetupError(
                    f"The tool {name!r} has no argument {min(unknown)!r}, only {', '.join(known)}."
                )
        elif rule.from_tool and (near := get_close_matches(name, schemas.keys() - rules, 1, 0.8)):
            raise SetupError(f"There is a rule for {name!r}, but the tool is named {near[0]!r}.")
