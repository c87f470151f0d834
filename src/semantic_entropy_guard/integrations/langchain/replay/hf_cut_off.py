"""Gives a Hugging Face pipeline's sample the finish reason that it lacks."""

from typing import Any


def report_cut_off(pipeline: Any, arguments: dict[str, Any], details: dict[str, Any]) -> None:
    """Add a stopping rule to `arguments` that stops nothing, and writes how the text ended."""
    built_with = pipeline._forward_params | getattr(pipeline, "_generate_kwargs", {})
    given = pipeline.model.generation_config.to_dict() | built_with | arguments
    own_rules = given.get("stopping_criteria") or []
    ends = given.get("eos_token_id")
    ends = ends if isinstance(ends, list) else [ends]
    # The user's own rules end a text on any token, so then only its length tells.
    has_own_rules = own_rules or given.get("stop_strings")
    tokens_left = (given.get("max_new_tokens") or 0) if has_own_rules else 0

    def watch(tokens: Any, scores: Any, **_: Any) -> bool:
        nonlocal tokens_left
        tokens_left -= 1
        is_whole = tokens_left > 0 or tokens[0, -1].item() in ends
        details["finish_reason"] = "stop" if is_whole else "length"
        return False

    arguments["stopping_criteria"] = [*own_rules, watch]
