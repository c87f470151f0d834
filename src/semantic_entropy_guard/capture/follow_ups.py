"""Keeps the evidence of a chat's earlier turns, which its history alone has lost."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import replace

from semantic_entropy_guard.case import Case, Turn
from semantic_entropy_guard.text.reasoning import without_reasoning

_MAX_CHARACTERS, _MAX_ANSWERS = 10_000_000, 10_000  # after which the oldest are forgotten
_TURNS_RECALLED = 5
_SESSION_KEYS = ("thread_id", "session_id")  # LangGraph's and LangChain's


class EarlierTurns:
    """The passages behind the answers that have passed in this process. Safe across threads."""

    def __init__(self) -> None:
        self._turns: OrderedDict[bytes, Turn] = OrderedDict()
        self._characters, self._lock = 0, threading.Lock()

    def __reduce__(self) -> tuple[type[EarlierTurns], tuple[()]]:
        """A copy in another process starts empty."""
        return EarlierTurns, ()

    def continued(self, case: Case, asked: str, prompt: str, replies: Iterable[str]) -> Case:
        """The case with the evidence of the earlier turns that its prompt holds.

        Args:
            asked: The user's own words, however a model rewrote them.
            replies: The prompt's messages from the assistant.
        """
        # A history that was written out as text has its replies after a label: "AI: ...".
        labelled = (line.partition(": ")[2] for line in prompt.splitlines())
        texts = filter(None, [*labelled, *replies]) if self._turns else ()
        found = (self._turns.get(_key(case, text)) for text in dict.fromkeys(texts))
        turns = [turn for turn in found if turn and f"{turn.asked}\n" in prompt]
        # A question that is asked anew has to be answered from what is retrieved now.
        turns = [turn for turn in turns if turn.asked != asked]
        earlier = (passage for turn in turns[-_TURNS_RECALLED:] for passage in turn.evidence)
        case = replace(case, turn=Turn(asked, case.evidence))
        if case.evidence:
            return replace(case, evidence=tuple(dict.fromkeys([*case.evidence, *earlier])))
        # The user may have moved on, so they count only where they are on topic.
        return replace(case, prompt_text=tuple(dict.fromkeys([*case.prompt_text, *earlier])))

    def remember(self, case: Case) -> None:
        if (turn := case.turn) is None or not (turn.asked and turn.evidence):
            return
        key = _key(case, case.answer.text)
        with self._lock:
            if other := self._turns.pop(key, None):
                self._characters -= _length(other)
            if other and other.asked == turn.asked:  # perhaps another user's, with other documents
                turn = Turn(turn.asked, tuple(p for p in turn.evidence if p in other.evidence))
            self._turns[key] = turn
            self._characters += _length(turn)
            while self._characters > _MAX_CHARACTERS or len(self._turns) > _MAX_ANSWERS:
                self._characters -= _length(self._turns.popitem(last=False)[1])


def _key(case: Case, reply: str) -> bytes:
    session = [str(case.metadata.get(name)) for name in _SESSION_KEYS]
    return hashlib.sha256(ascii([session, without_reasoning(reply).split()]).encode()).digest()


def _length(turn: Turn) -> int:
    return len(turn.asked) + sum(map(len, turn.evidence))
