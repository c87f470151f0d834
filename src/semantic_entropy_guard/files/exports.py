"""The shapes in which LangSmith, deepeval, ragas and the frameworks save their data."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from semantic_entropy_guard.files.row import DECODER, column_name

# LangSmith nests a run's fields in these. Its tables join the names with a dot or an underscore.
ENVELOPES = ("inputs", "input", "outputs", "output")
_PREFIXES = re.compile(rf"^(?:(?:{'|'.join(ENVELOPES)})[._])+")
PROMPT_TEXT = "messages.prompt_text"
_ROW_LISTS = ("examples", "predictions", "testCases")  # LlamaIndex's datasets; deepeval's runs
_SPEAKERS = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


def rows_inside(document: object) -> list[Any] | None:
    """The rows of a JSON document that is an object around them."""
    if isinstance(document, dict):
        document = document.get("testRunData", document)
    if not isinstance(document, dict):
        return None
    # A row of answers may have examples too, and is then more than their wrapper.
    names = _ROW_LISTS if len(document) == 1 else _ROW_LISTS[-1:]
    return next((document[n] for n in names if isinstance(document.get(n), list)), None)


def short_name(name: str) -> str:
    """`answer`, for `outputs.answer` or `output_answer`."""
    return _PREFIXES.sub("", name)


def flattened(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The fields, and beside them those in their envelopes, as `outputs.answer`."""
    flat = {}
    for name, value in fields.items():
        flat[prefix + name] = value
        if name in ENVELOPES and prefix.count(".") < 2 and (inner := as_object(value)):
            flat |= flattened(inner, f"{prefix}{name}.")
    return flat


def as_object(value: object) -> dict[str, Any]:
    """Its fields, if it is an object or a table's cell that holds one."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = DECODER.decode(value)
    return {column_name(str(k)): v for k, v in value.items()} if isinstance(value, Mapping) else {}


def text_in(value: Any) -> Any:
    """The text of a saved message, document or node. Any other value stays as it is."""
    if not isinstance(value, Mapping):
        return value
    saved = _unwrapped(value)
    if isinstance(node := saved.get("node"), Mapping):
        return node.get("text") or value
    if "page_content" in saved:
        return saved["page_content"]
    if "content" not in saved or _speaker(saved) not in ("user", "assistant", "system", "tool"):
        return value
    if not isinstance(content := saved["content"], list):
        return content
    blocks = (block.get("text") if isinstance(block, Mapping) else block for block in content)
    return "".join(block for block in blocks if isinstance(block, str))


def conversation(messages: object) -> dict[str, Any]:
    """The last question and answer of a list of messages, and what the answer could draw on."""
    if not isinstance(messages, list) or not all(isinstance(one, Mapping) for one in messages):
        return {}
    said = [(_speaker(_unwrapped(one)), text_in(one)) for one in messages]
    found: dict[str, Any] = {}
    if said and said[-1][0] == "assistant":
        found["answer"] = said.pop()[1]
    if asked := [place for place, (speaker, _) in enumerate(said) if speaker == "user"]:
        found["question"] = said.pop(asked[-1])[1]
    if results := [text for speaker, text in said if speaker == "tool"]:
        found["evidence"] = results
    found[PROMPT_TEXT] = [text for speaker, text in said if speaker in ("system", "user") and text]
    return found


def deepeval_passages(cell: str) -> list[str]:
    """deepeval joins passages with bars, which a Markdown table has too."""
    has_table = any(line.lstrip().startswith("|") for line in cell.splitlines())
    return [cell] if has_table else cell.split("|")


def _unwrapped(saved: Mapping[str, Any]) -> Mapping[str, Any]:
    """LangChain's `dumpd` puts an object's fields under `kwargs`."""
    inner = saved.get("kwargs") if "lc" in saved else None
    return inner if isinstance(inner, Mapping) else saved


def _speaker(message: Mapping[str, Any]) -> str:
    speaker = str(message.get("role") or message.get("type"))
    return _SPEAKERS.get(speaker, speaker)
