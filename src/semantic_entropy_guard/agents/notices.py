"""What the guard tells the model and the user. No notice holds an argument's value."""

from collections.abc import Iterable

# The history is the only state, so later steps know the guard's notices by these openings.
NOT_RUN = "[Not run]"
UNRELIABLE = "[Unreliable]"

_ASK = "Don't call it again until you know more: ask the user, or look it up with another tool."
UNCHECKED = f"{NOT_RUN} This call could not be checked. Tell the user that it was not made."
REJECTED = f"{NOT_RUN} A person rejected this call. Ask the user how to go on."
WITHHELD = f"{UNRELIABLE} This result was withheld, because it may be made up."
WHOLE_OUTPUT = "A tool's output goes to the agent as it is: leave out stream and include_verdict."


def is_notice(output: str) -> bool:
    """Whether a tool's output is the guard's own, or marked by it, and so is no evidence."""
    return output.startswith((NOT_RUN, UNRELIABLE))


def unsure(arguments: Iterable[str]) -> str:
    names = ", ".join(f"`{name}`" for name in dict.fromkeys(arguments))
    return f"{NOT_RUN} You seem unsure of {names or 'whether to use this tool'}. {_ASK}"


def unbacked(arguments: Iterable[str]) -> str:
    names = ", ".join(f"`{name}`" for name in dict.fromkeys(arguments))
    return (
        f"{NOT_RUN} The user's words and the tool results don't back {names or 'this call'}. {_ASK}"
    )


def unsourced(faults: Iterable[str]) -> str:
    return f"{NOT_RUN} {' '.join(dict.fromkeys(faults))} {_ASK}"


def gist(notice: str) -> str:
    """What a notice says is wrong, for a person."""
    reason = notice.removeprefix(NOT_RUN).removesuffix(_ASK).strip()
    return reason.replace("You seem", "The model seems")


def marked(output: str) -> str:
    return f"{UNRELIABLE} This result may be made up. Don't act on it or repeat it.\n\n{output}"


def with_tools(reply: str, ran: Iterable[tuple[str, bool]]) -> str:
    """The reply, and each tool that has run, with whether it raised an error."""
    names = dict.fromkeys(name + " (reported an error)" * failed for name, failed in ran)
    return f"{reply} These tools have already run: {', '.join(names)}." if names else reply
