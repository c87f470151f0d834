"""Which model runs built on which, and what real evidence stands behind each.

A model that is handed a guess repeats, rewords or translates it alike every time, so its own
samples prove nothing. The draft has to be checked, and the result held to the draft's evidence.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from semantic_entropy_guard.capture.prompts import take_passages
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.trace.events import ModelRun, Trace
from semantic_entropy_guard.trace.wording import Wording, is_telling, spaced, split, words

_MIN_QUESTION_WORDS = 3  # a shorter input may only be a setting, such as a language


class Lineage[Run: ModelRun]:
    """Reads a finished trace.

    Args:
        inputs: Gives the texts that the request began with.
        own_text: Gives the other strings that the application has without any model, such as
            those in its code. It is slow, and is called only where a text is in doubt.
    """

    def __init__(
        self,
        trace: Trace[Run],
        inputs: Callable[[], Iterable[str]] = tuple,
        own_text: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self.trace, self._inputs, self._own_text = trace, inputs, own_text
        self.runs = [run for run in trace.all_runs if run.is_finished]
        self._wordings: dict[Run, Wording] = {}
        self._shown: dict[Run, list[str]] = {}
        self._drafts: dict[Run, list[Run]] = {}

    def wording(self, run: Run) -> Wording:
        return self._wordings.get(run) or self._wordings.setdefault(run, Wording(run))

    def earlier(self, run: Run) -> list[Run]:
        return [other for other in self.runs if other.started < run.started]

    def drafts(self, run: Run) -> list[Run]:
        """The earlier runs whose claims this one may be passing on, however indirectly."""
        if run not in self._drafts:
            direct = [other for other in self.earlier(run) if self._builds_on(run, other)]
            found = {*direct, *(draft for other in direct for draft in self.drafts(other))}
            self._drafts[run] = [other for other in self.runs if other in found]
        return self._drafts[run]

    def evidence(self, run: Run, shown: Sequence[str] | None = None) -> list[str]:
        """The real passages behind a run: those it was `shown`, or else those of its drafts."""
        shown = self.shown_to(run) if shown is None else shown
        earlier = self.earlier(run)
        own = [p for p in shown if p.strip() and not any(self.quotes(p, r) for r in earlier)]
        if len(own) == len(shown) and (own or not self._restates(run)):
            return list(dict.fromkeys(own))
        behind = (d.verdict.evidence if d.verdict else self.evidence(d) for d in self.drafts(run))
        return list(dict.fromkeys([*(passage for some in behind for passage in some), *own]))

    def retrieved(
        self, run: Run, own_evidence: Sequence[str] | None = None
    ) -> tuple[Passage, ...] | None:
        """What the request retrieved, and what this run and its drafts were shown of it."""
        prompt = [text for each in (*self.drafts(run), run) for text in each.supplied]
        return self.trace.retrieved(prompt, own_evidence)

    def without_drafts(self, texts: Iterable[str], run: Run) -> list[str]:
        """A model's words are no evidence. Words that a text repeats aren't only the model's."""
        rest = list(texts)
        for draft in (self.wording(r).text for r in self.earlier(run) if self.feeds(r, run)):
            rest = [text.replace(draft, "\n") if text.count(draft) == 1 else text for text in rest]
        return rest

    def shown_to(self, run: Run) -> list[str]:
        if run not in self._shown:
            self._shown[run] = list(run.passages or take_passages(run.supplied, self.passages)[0])
        return self._shown[run]

    def feeds(self, run: Run, later: Run) -> bool:
        """Whether its text is in the later prompt, and not just in context that both were given."""
        text, prompt = self.wording(run).text, self.wording(later).prompt_text
        if not text or text not in prompt:
            return False
        lines = prompt.splitlines()
        shared = {*lines} & {*self.wording(run).prompt_text.splitlines()}
        return text in "\n".join(line for line in lines if line in text or line not in shared)

    def is_query(self, run: Run) -> bool:
        """Whether most of it went to a retriever."""
        if not (later := [query for query, n in self.queries.items() if n > run.started]):
            return False
        wording = self.wording(run)
        asked = words(" ".join(query for query in later if spaced(query) in wording.phrase))
        return wording.text in later or 2 * asked.total() > wording.answer.total()

    def quotes(self, passage: str, run: Run) -> bool:
        """Whether the passage was made from the run's text, and doesn't merely say the same."""
        wording, seen = self.wording(run), self.passages.get(passage)
        if not wording.text or wording.text not in passage or passage in run.passages:
            return False
        is_copy = seen is None and passage.strip() == wording.text
        if (seen is not None and seen < run.started) or (
            not is_copy and passage in wording.prompt_text
        ):
            return False
        if seen is None:
            return bool(run.passages) or not self.is_query(run)
        # A retriever may hand on a model's answer, alone or beside the query that it answers.
        return 2 * len(wording.text) >= len(passage) or bool(run.passages and run.query in passage)

    def is_real(self, passage: str) -> bool:
        """Whether it is a passage that no model can have written."""
        if (seen := self.passages.get(passage)) is None:
            return False
        before = [run for run in self.trace.runs if run.started < seen and run.is_finished]
        readers = [run for run in self.runs if run not in before[1:]]  # none can have written it
        is_known = (
            not before
            or any(passage in trace.results for trace in (*self.trace.around, self.trace))
            or any(passage in self.wording(run).prompt_text for run in readers)
        )
        return is_known and not any(self.quotes(passage, run) for run in before)

    def takes_from(self, run: Run, other: Run) -> set[str]:
        """The words of a run's answer that only the other run's text can have told it."""
        wording, theirs = self.wording(run), self.wording(other)
        if not self.feeds(other, run):  # the application may have edited it, or cut a part out
            taken = wording.answer.keys() & wording.prompt & theirs.novel
            return taken and taken - self.own_words - {*split(" ".join(self.shown_to(run)))}
        rest = wording.prompt_text.replace(theirs.text, "\n", 1)
        return (wording.answer.keys() & theirs.everything.keys()) - {*split(rest)}

    @cached_property
    def passages(self) -> dict[str, int]:
        return self.trace.all_passages

    @cached_property
    def queries(self) -> dict[str, int]:
        return self.trace.all_queries

    @cached_property
    def own_strings(self) -> list[str]:
        """In `spaced` form, and less any that a model wrote too: a variable may hold its text."""
        strings = {spaced(text) for text in (*self._inputs(), *self._own_text())} - {spaced("")}
        for wording in map(self.wording, self.runs):
            written = spaced(f"{wording.run.reasoning} {wording.run.text} {wording.said}")
            telling = set(filter(is_telling, wording.novel))
            enough = min(2, len(telling)) or 2
            strings = {
                string
                for string in strings
                if string not in written and len(telling.intersection(string.split())) < enough
            }
        return list(strings)

    @cached_property
    def own_words(self) -> set[str]:
        return {word for string in self.own_strings for word in string.split()}

    def _builds_on(self, run: Run, other: Run) -> bool:
        """Whether the other's text is a draft, as against a plan, a label or a search query."""
        wording, theirs = self.wording(run), self.wording(other)
        if not theirs.answer:
            return False
        shown = self.shown_to(run)
        if any(self.quotes(passage, other) for passage in shown):
            return True
        if theirs.only_asks or (not other.passages and self.is_query(other)):
            return False
        taken = self.takes_from(run, other)
        if shown:  # it is held to its own evidence, so only much copying counts
            new = (wording.answer.keys() - wording.prompt) | taken
            has_figure = any(word.isdigit() and is_telling(word) for word in taken)
            return has_figure or 0 < len(new) <= 2 * len(taken)
        if any(map(is_telling, taken)):
            return True
        is_edited_in = theirs.novel and theirs.phrase in spaced(wording.prompt_text)
        if not (is_edited_in or self.feeds(other, run)):
            return False
        # A translation may share no word with its draft, so look at what else it had to go on.
        shared = (t for t in self._inputs() if t in wording.prompt_text and t in theirs.prompt_text)
        question = spaced(max(shared, key=len, default=""))
        letters = set(filter(str.isalpha, wording.phrase))
        return (
            wording.text == theirs.text
            or len(question.split()) < _MIN_QUESTION_WORDS
            or bool(self.shown_to(other))
            or 2 * len(letters & {*theirs.phrase, *question}) < len(letters)
        )

    def _restates(self, run: Run) -> bool:
        """Whether it says its drafts again, and doesn't just grade or classify them."""
        if not (drafts := self.drafts(run)):
            return False
        is_prose = run.data is None and not self.wording(run).is_label
        return is_prose or any(self.takes_from(run, draft) for draft in drafts)
