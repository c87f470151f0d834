"""Finds claims to have done something that no tool did."""

import re
from collections.abc import Sequence

from semantic_entropy_guard.agents.outputs import label
from semantic_entropy_guard.agents.sources import CODE
from semantic_entropy_guard.agents.transcript import Entry, Result, Transcript, as_json, is_lookup
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import content_words

_ADMITS = re.compile(
    r"n['’]t\b|\b(?:not|no|nothing|cannot|unable|fail\w*|errors?|declined|denied|rejected|sorry"
    r"|unfortunately|problem|issue|invalid|expired|unavailable|insufficient|timed out|wrong|unsure"
    r"|already|too|exceeds?|need|before|if|once)\b|\?$",
    re.IGNORECASE,
)
_SUCCEEDS = re.compile(
    r"\b(?:success\w*|done|all set|complete[d]?|went through|on its way|is now|are now"
    r"|(?:ha(?:s|ve) been|was|were|is|are|I|I['’]ve|I have|we['’]ve) (?:\w+ly )?"
    r"(?!tried|attempted|checked|looked|asked)(?:\w+ed|sent|made|set|reset|paid|put|sold|bought))\b"
    r"|^\W*(?:\w+ed|sent|paid)\b",
    re.IGNORECASE,
)
# It has the words of an admission, and admits nothing.
_COURTESY = re.compile(
    r"\bno (?:problem|worries)\b|\b(?:let (?:me|us) know|feel free|do(?: not|n['’]t) hesitate"
    r"|(?:if|should) (?:you (?:have|need)|there(?:['’]s| is| are)) (?:any|further|more))"
    r"(?:(?!\b(?:but|however)\b).)*",
    re.IGNORECASE,
)
_ACTED = re.compile(
    r"\b(?:(?:I|we)(?:['’]ve| have)?|your\b.{1,60}? ha(?:s|ve) been)(?: just| now| \w+ly)? "
    r"(\w+ed|sent|paid|bought|sold|reset)\b",
    re.IGNORECASE,
)
_DONE = re.compile(
    r"\b(?:ha(?:s|ve) been|successfully|all set|(?:is|are|['’]re) now"
    r"|(?:I|we)(?:['’]ve| have)? (?!tried|attempted|checked|looked|asked|searched|need)"
    r"(?:\w+ed|sent|made|set|paid|put|sold|bought))\b|^\W*(?:all |it['’]s )?done\b",
    re.IGNORECASE,
)
_ASKS_TO_KNOW = re.compile(
    r"\W*(?:(?:please|(?:can|could) you) )?(?:wh\w+|how|is|are|was|were|do(?:es)? (?!it)|did|has"
    r"|have|will|(?:can|should) I|(?:tell|show|give) me|explain|summari[sz]e|describe)\b",
    re.IGNORECASE,
)
_PRESENT = {"sent": "send", "paid": "pay", "bought": "buy", "sold": "sell"}
_CARRIED_OUT = {"processed", "issued", "initiated", "submitted", "completed", "sent"}
_WISHES = re.compile(r"\b(?:want|like|please|be)\b", re.IGNORECASE)
_EVERY = re.compile(r"\b(?:both|all(?! set| done)|each|every)\b", re.IGNORECASE)
_SUPPOSES = re.compile(r"\b(?:after|when(?:ever)?|until|unless|whether|soon as) $", re.IGNORECASE)


class Deeds:
    """What the tools did in this turn, beside an answer that is given as its sentences."""

    def __init__(self, transcript: Transcript, tools: Sequence[str], answer: Sequence[str]) -> None:
        self._transcript, self._tools = transcript, tools
        said = (_COURTESY.sub("", sentence) for sentence in answer if not sentence.endswith("?"))
        self._admits = any(map(_ADMITS.search, said))
        self._has_failed = {result.call.name: result.failed for result in transcript.results}
        for step in transcript.steps:  # a call beside a failed one is no retry of it
            actions = [result for result in step if not is_lookup(result.call.name)]
            self._has_failed |= {result.call.name: False for result in actions}
            self._has_failed |= {result.call.name: True for result in actions if result.failed}

    def fault(self, sentence: str) -> str | None:
        """What is wrong with the sentence, if it claims a success that there wasn't."""
        sentence = _COURTESY.sub("", sentence)
        if not (_SUCCEEDS.search(sentence) or _DONE.search(sentence)) or _ADMITS.search(sentence):
            return None
        if not self._admits and (tool := self._failed(sentence)):
            return f"reports success, but {tool[:200]!r} did not succeed"
        if not self._admits and (tool := self._unconfirmed(sentence)):
            return f"reports success, but {tool[:200]!r} did not confirm it"
        if tool := self._never_ran(sentence):
            return f"reports an action, but {tool[:200]!r} has not run"
        return None

    def _failed(self, sentence: str) -> str | None:
        words, results = content_words(sentence), self._transcript.results
        named = [name for name in self._has_failed if content_words(label(name)) & words]
        if named and all(self._has_failed[name] for name in named):
            return named[0]
        if not named and results and self._has_failed[results[-1].call.name]:
            return results[-1].call.name
        # A later success for another order doesn't make up for this one.
        actions = [result for result in results if not is_lookup(result.call.name)]
        done = {(r.call.name, code) for r in actions if not r.failed for code in _ids(r)}
        codes = set(CODE.findall(sentence))
        means_every = not codes and _EVERY.search(sentence)  # "all items of A-17" is one order
        for result in (result for result in actions if result.failed):
            undone = {code for code in _ids(result) if (result.call.name, code) not in done}
            if undone and (means_every or undone & codes):
                return result.call.name
        return None

    def _unconfirmed(self, sentence: str) -> str | None:
        """Stricter than `_failed`, since a tool that only informs confirms nothing either."""
        if not _DONE.search(sentence) or _ASKS_TO_KNOW.match(self._transcript.request):
            return None
        words = content_words(sentence)
        actions = [r for r in self._transcript.results if not is_lookup(r.call.name)]
        meant = [r for r in actions if content_words(label(r.call.name)) & words] or actions
        is_confirmed = any(result.outcome in ("done", "recorded") for result in meant)
        return meant[-1].call.name if meant and not is_confirmed else None

    def _never_ran(self, sentence: str) -> str | None:
        """The tool that the sentence says was used, where nothing acted or told of the deed."""
        if not (acted := _ACTED.search(sentence)):
            return None
        if _SUPPOSES.search(sentence[: acted.start()]) and "," not in acted[0]:
            return None  # "when your order has been cancelled"
        verb = acted[1].lower()
        deed = content_words(_PRESENT.get(verb, verb))
        words = content_words(sentence) | deed
        for tool in (tool for tool in self._tools if not is_lookup(tool)):
            name = label(tool)
            is_meant = verb in _CARRIED_OUT or deed <= content_words(name.split()[0])
            if is_meant and frozenset() < content_words(name) <= words:
                is_known = any(self._bears_out(entry, verb) for entry in self._transcript.entries)
                return None if is_known else tool
        return None

    def _bears_out(self, entry: Entry, verb: str) -> bool:
        """Any action does, since a tool such as a shell can do another's job."""
        if isinstance(entry, Result):
            acted = entry.ran and (self._admits or not entry.failed)
            return acted and (not is_lookup(entry.call.name) or verb in entry.text.lower())
        # "I want it refunded" is no report, but a summary of trimmed turns comes as a message.
        is_earlier = entry.role != "system" and entry.text != self._transcript.request
        return is_earlier and any(
            verb in part.lower() and not _ADMITS.search(part) and not _WISHES.search(part)
            for part in sentences(entry.text)
        )


def _ids(result: Result) -> list[str]:
    return CODE.findall(as_json(result.call.arguments))
